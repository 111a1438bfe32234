/* Winograd's transforms along one line. */
#ifndef WN_VARIANTS_SIMD_WINOGRAD_LINES_H
#define WN_VARIANTS_SIMD_WINOGRAD_LINES_H

#include "ops/winograd.h"
#include "variants/simd/vector.h"

WN_INLINE vf32 wn_plus_times(vf32 a, double factor, vf32 b) {
    const float rounded = (float)factor;
    return rounded == 1 ? a + b : rounded == -1 ? a - b : vf32_fma(vf32_splat(rounded), b, a);
}

/* Every other input, weighted with the coefficients of wn_pair_product. */
WN_INLINE vf32 wn_alternate_sum(int span, int64_t without, const vf32 *d) {
    const int64_t degree = wn_pair_count(span) - (without >= 0);
    vf32 sum = d[2 * degree];
    WN_FOR_UNROLLED (i, degree)
        sum = wn_plus_times(sum, wn_pair_product(span, without, i), d[2 * i]);
    return sum;
}

/* Results lie `step` apart, here and below. */
WN_INLINE void wn_transform_line(int span, const vf32 *d, vf32 *v, int64_t step) {
    v[0] = wn_alternate_sum(span, -1, d);
    WN_FOR_UNROLLED (pair, wn_pair_count(span)) {
        const vf32 even = wn_alternate_sum(span, pair, d + 2), odd = wn_alternate_sum(span, pair, d + 1);
        v[(2 * pair + 1) * step] = wn_plus_times(even, wn_pair_point(span, pair), odd);
        v[(2 * pair + 2) * step] = wn_plus_times(even, -wn_pair_point(span, pair), odd);
    }
    if (span % 2 == 0)
        v[(span - 1) * step] = wn_alternate_sum(span, -1, d + 1);
}

WN_INLINE void wn_restore_line(int span, int tile, const vf32 *m, vf32 *y, int64_t step) {
    double powers[] = {1, 1, 1};
    WN_FOR_UNROLLED (j, tile) {
        const bool has_end = j == 0 || (j == tile - 1 && span % 2 == 0);
        vf32 sum = m[j ? span - 1 : 0];
        WN_FOR_UNROLLED (pair, wn_pair_count(span)) {
            const vf32 both = j % 2 ? m[2 * pair + 1] - m[2 * pair + 2] : m[2 * pair + 1] + m[2 * pair + 2];
            sum = has_end || pair ? wn_plus_times(sum, powers[pair], both) : both * (float)powers[pair];
            powers[pair] *= wn_pair_point(span, pair);
        }
        y[j * step] = sum;
    }
}

#endif
