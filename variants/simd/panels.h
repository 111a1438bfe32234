/* The packing of the right-hand side of products. Each matrix [K,N] is cut into panels of `width` columns, stored one
 * after another as [K,width]. The last panel is only as wide as it must be, in multiples of `granule`, with zeros. */
#ifndef WN_VARIANTS_SIMD_PANELS_H
#define WN_VARIANTS_SIMD_PANELS_H

#include "variants/simd/vector.h"

/* Packs the weights, seen as `matrices` [...,K,N]. `packed` gets the leading dimensions, with the strides that they
 * have in the result. */
#define wn_pack_panels WN_PER_ISA(wn_pack_panels)
wn_buffer wn_pack_panels(wn_plan_builder *plan, const wn_operand *matrices, int64_t width, int64_t granule,
                         wn_operand *packed);

#endif
