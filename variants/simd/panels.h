/* The packing of the right-hand side of products. Each matrix [K,N] is cut into panels of `width` columns, stored one
 * after another as [K,width]. The last panel is only as wide as it must be, in multiples of `granule`, with zeros. */
#ifndef WN_VARIANTS_SIMD_PANELS_H
#define WN_VARIANTS_SIMD_PANELS_H

#include <math.h>

#include "variants/simd/vector.h"

/* Packs an input, seen as `matrices` [...,K,N]. `packed` gets the leading dimensions, with the strides that they
 * have in the result. */
#define wn_pack_panels WN_PER_ISA(wn_pack_panels)
wn_buffer wn_pack_panels(wn_plan_builder *plan, int input, const wn_operand *matrices, int64_t width, int64_t granule,
                         wn_operand *packed);

/* For estimates: adds the time that weights take to arrive if they are streamed or outgrow half the second cache, which
 * overlaps with the arithmetic in part. */
static inline double wn_with_fetching(const wn_plan_builder *plan, wn_buffer weights, const wn_operand *matrices,
                                      double cycles) {
    const int64_t bytes = weights.space == WN_SPACE_PACKED ? (int64_t)wn_dense_bytes(matrices) : 0;
    const bool far = plan->streamed || bytes > wn_max(plan->device->cache_bytes[1], 256 << 10) / 2;
    const double fetch = far ? 0.2 * (double)bytes : 0;
    return sqrt(cycles * cycles + fetch * fetch);
}

#endif
