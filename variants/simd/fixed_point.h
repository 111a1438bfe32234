/* wn_fixed_point_multiply on lanes of 32 bits. */
#ifndef WN_VARIANTS_SIMD_FIXED_POINT_H
#define WN_VARIANTS_SIMD_FIXED_POINT_H

#include "variants/simd/integers.h"

/* A shift below 32 is made 32 by shifting x left first. */
typedef struct wn_fixed_point {
    vi32 multiplier, left, right;
    vi32 twice; /* all bits set where it rounds twice */
} wn_fixed_point;

/* No multiplier may be negative, and the shifts are from 1 to 63. */
WN_INLINE wn_fixed_point wn_fixed_point_of(vi32 multiplier, vi32 shift, bool twice) {
    const vi32 long_shift = shift > 31;
    return (wn_fixed_point){multiplier, (32 - shift) & ~long_shift, (shift - 32) & long_shift,
                            twice ? long_shift : vi32_splat(0)};
}

/* All bits set where x is too large for vi32_fixed_point_multiply, which takes sizes below 2^(shift - 1). */
WN_INLINE vi32 vi32_exceeds_fixed_point(vi32 x, const wn_fixed_point *f) {
    return (vi32)((vu32)x << (vu32)f->left) >> f->left != x;
}

WN_INLINE vi32 vi32_fixed_point_multiply(vi32 x, const wn_fixed_point *f) {
    const vi32 halves = vi32_mul_high((vi32)((vu32)x << (vu32)f->left), f->multiplier, f->twice & 1 << 30);
    return (((halves + (x >> 31 & f->twice)) >> f->right) + 1) >> 1;
}

#endif
