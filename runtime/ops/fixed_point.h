/* The fixed-point arithmetic of TFLite's integer kernels. Each function has their roundings, so results have their
 * bits. A Qm number is an i32 with m whole bits and 31 - m fraction bits. */
#ifndef WN_OPS_FIXED_POINT_H
#define WN_OPS_FIXED_POINT_H

#include "core/common.h"

/* The number value / 2^shift. The value is 0 or at least 2^30, and the shift is from 1 to 62. */
typedef struct wn_multiplier {
    int32_t value;
    int shift;
} wn_multiplier;

/* The nearest one. What is below 2^-32 or not a number gives 0, and what is too large gives the largest. */
wn_multiplier wn_multiplier_of(double real);

/* x / 2^bits, with ties away from 0. */
static inline int64_t wn_shift_rounded(int64_t x, int bits) {
    return bits == 0 ? x : (x + (INT64_C(1) << (bits - 1)) - (x < 0)) >> bits;
}

/* The product of a Qm and a Qn number as a Q(m + n) number, with ties up. */
static inline int64_t wn_fixed_product(int64_t a, int64_t b) {
    return (a * b + (INT64_C(1) << 30)) >> 31;
}

/* An i32 times a multiplier. This rounds twice where the shift is above 31. */
static inline int64_t wn_multiplied(int64_t x, wn_multiplier by) {
    if (by.shift > 31)
        return wn_shift_rounded(wn_fixed_product(x, by.value), by.shift - 31);
    return (x * by.value + (INT64_C(1) << (by.shift - 1))) >> by.shift;
}

/* exp(x) in Q0, for a Q5 x that is at most 0. */
int32_t wn_fixed_exp(int32_t x);

/* 1 / x and 1 / sqrt(x) for an integer of at least 1. Their values may be below 2^30. */
wn_multiplier wn_fixed_reciprocal(int32_t x);
wn_multiplier wn_fixed_rsqrt(int32_t x);

#endif
