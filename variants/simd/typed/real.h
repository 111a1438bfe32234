/* The basic operations on a vector of f32 or f64. */
#ifndef WN_VARIANTS_SIMD_TYPED_REAL_H
#define WN_VARIANTS_SIMD_TYPED_REAL_H

#include <math.h>

#include "variants/simd/typed/vec.h"

#define VEC_FRACTION_BITS VEC_BY_WIDTH(23, 52)
#define VEC_BIAS VEC_BY_WIDTH(127, 1023)

/* From here on, every number is whole. */
#define VEC_WHOLE VEC_BY_WIDTH(0x1p23F, 0x1p52)

/* A constant in every lane, rounded to the type. */
#define VEC(constant) vec_splat((vec_lane)(constant))

/* For the terms of a series. */
#define VEC_RATIO(numerator, denominator) ((vec_lane)((double)(numerator) / (denominator)))

WN_INLINE vec vec_fma(vec a, vec b, vec c) {
    return VEC_BY_WIDTH(vf32_fma, vf64_fma)(a, b, c);
}

WN_INLINE vec vec_sqrt(vec x) {
    return VEC_BY_WIDTH(vf32_sqrt, vf64_sqrt)(x);
}

/* These keep a NaN in x; the bound must be a number. */
WN_INLINE vec vec_at_least(vec x, vec low) {
    return VEC_BY_WIDTH(vf32_at_least(x, low), vec_select(x < low, low, x));
}

WN_INLINE vec vec_at_most(vec x, vec high) {
    return VEC_BY_WIDTH(vf32_at_most(x, high), vec_select(x > high, high, x));
}

WN_INLINE vec vec_clamp(vec x, vec_lane low, vec_lane high) {
    return vec_at_most(vec_at_least(x, vec_splat(low)), vec_splat(high));
}

/* All bits set, which is itself a NaN, where x is one. */
WN_INLINE vec_mask vec_is_nan(vec x) {
    return x != x; /* NOLINT(misc-redundant-expression) */
}

WN_INLINE vec vec_nan_where(vec_mask mask, vec x) {
    return (vec)((vec_mask)x | mask);
}

WN_INLINE vec vec_abs(vec x) {
    return (vec)((vec_mask)x & VEC_BY_WIDTH(INT32_MAX, INT64_MAX));
}

/* Turns the sign of x where the top bit of `sign` is set. */
WN_INLINE vec vec_turned(vec x, vec sign) {
    return (vec)((vec_mask)x ^ ((vec_mask)sign & VEC_BY_WIDTH(INT32_MIN, INT64_MIN)));
}

/* Coefficients go from the lowest power up. */
WN_INLINE vec vec_polynomial(vec x, const vec_lane *coefficients, int64_t count) {
    vec sum = vec_splat(coefficients[count - 1]);
    WN_FOR_UNROLLED (i, count - 1)
        sum = vec_fma(sum, x, vec_splat(coefficients[count - 2 - i]));
    return sum;
}

/* Whole numbers. Adding VEC_WHOLE rounds to one, with halves going to the even side. */

WN_INLINE vec vec_round(vec x) {
    const vec size = vec_abs(x);
    return vec_select(size < VEC_WHOLE, vec_turned(size + VEC_WHOLE - VEC_WHOLE, x), x);
}

WN_INLINE vec vec_floor(vec x) {
    const vec nearest = vec_round(x);
    return nearest - vec_where(nearest > x, VEC(1));
}

WN_INLINE vec vec_ceil(vec x) {
    return -vec_floor(-x);
}

WN_INLINE vec vec_trunc(vec x) {
    return vec_turned(vec_floor(vec_abs(x)), x);
}

#endif
