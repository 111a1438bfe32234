/* The fixed-point arithmetic of TFLite's integer kernels. Each function has their roundings, so results have their
 * bits. A Qm number is an i32 with m whole bits and 31 - m fraction bits. */
#ifndef WN_OPS_FIXED_POINT_H
#define WN_OPS_FIXED_POINT_H

#include "ops/rescale.h"

/* The number value / 2^shift. The value is not negative, and the shift is at least 1. */
typedef struct wn_multiplier {
    int32_t value;
    int shift;
} wn_multiplier;

/* The nearest one whose value is at least 2^30. What is below 2^-32 or not a number gives 0, and what is too large
 * gives the largest. */
wn_multiplier wn_multiplier_of(double real);

/* x / 2^bits, with ties away from 0. */
static inline int64_t wn_shift_rounded(int64_t x, int bits) {
    return bits == 0 ? x : (x + (INT64_C(1) << (bits - 1)) - (x < 0)) >> bits;
}

/* An i32 times a multiplier. This rounds twice where the shift is above 31. */
static inline int64_t wn_multiplied(int64_t x, wn_multiplier by) {
    return by.shift > WN_MAX_SHIFT ? 0 : wn_fixed_point_multiply(x, by.value, by.shift, true);
}

/* exp(x) in Q0, for a Q5 x that is at most 0. */
int32_t wn_fixed_exp(int32_t x);

/* 1 / x and 1 / sqrt(x) for an integer of at least 1. */
wn_multiplier wn_fixed_reciprocal(int32_t x);
wn_multiplier wn_fixed_rsqrt(int32_t x);

#endif
