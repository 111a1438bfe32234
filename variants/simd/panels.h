/* The packing of the right-hand side of products. Each matrix [K,N] is cut into panels of `width` columns, stored one
 * after another as [K,width]. The last panel is only as wide as it must be, in multiples of `granule`, with zeros. */
#ifndef WN_VARIANTS_SIMD_PANELS_H
#define WN_VARIANTS_SIMD_PANELS_H

#include <math.h>

#include "variants/simd/vector.h"

/* Packs the weights, seen as `matrices` [...,K,N]. `packed` gets the leading dimensions, with the strides that they
 * have in the result. */
#define wn_pack_panels WN_PER_ISA(wn_pack_panels)
wn_buffer wn_pack_panels(wn_plan_builder *plan, const wn_operand *matrices, int64_t width, int64_t granule,
                         wn_operand *packed);

/* For estimates: adds the time that streamed weights take to arrive, which overlaps with the arithmetic in part. */
static inline double wn_with_fetching(const wn_plan_builder *plan, wn_buffer weights, const wn_operand *matrices,
                                      double cycles) {
    const double fetch =
        plan->streamed && weights.space == WN_SPACE_PACKED ? 0.15 * (double)wn_dense_bytes(matrices) : 0;
    return sqrt(cycles * cycles + fetch * fetch);
}

#endif
