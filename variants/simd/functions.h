/* The vector math functions. Polynomials are weighted minimax fits, lowest power first; u is 2^-23. The tests measure
 * each function's error over the whole range of f32. */
#ifndef WN_VARIANTS_SIMD_FUNCTIONS_H
#define WN_VARIANTS_SIMD_FUNCTIONS_H

#include <math.h>

#include "variants/simd/vector.h"

WN_INLINE vf32 vf32_polynomial(vf32 x, const float *coefficients, int64_t count) {
    vf32 sum = vf32_splat(coefficients[count - 1]);
    WN_FOR_UNROLLED (i, count - 1)
        sum = vf32_fma(sum, x, vf32_splat(coefficients[count - 2 - i]));
    return sum;
}

/* e^x = 2^n * (1 + fraction). */
typedef struct exp_parts {
    vu32 biased; /* n + 127 in its low bits */
    vf32 fraction;
} exp_parts;

/* For |x| under 170. Adding 1.5 * 2^23 rounds to an integer; ln 2 is split so that n times its head is exact. `fine`
 * spends one more term, for callers that need the fraction itself to be precise. */
WN_INLINE exp_parts vf32_exp_parts(vf32 x, bool fine) {
    static const float coarse_tail[] = {0.499992281F, 0.166671172F, 0.0418906696F, 0.0083124768F}; /* 0.9u */
    static const float fine_tail[] = {0.49999994F, 0.166665196F, 0.0416683964F, 0.00836879853F,
                                      0.00138144405F}; /* 0.03u */
    const vf32 rounder = vf32_splat(0x1.8p23F + 127);
    const vf32 shifted = vf32_fma(x, vf32_splat(1.44269504F), rounder), n = shifted - rounder;
    const vf32 r = vf32_fma(n, vf32_splat(2.12194440e-4F), vf32_fma(n, vf32_splat(-0.693359375F), x));
    const vf32 tail = fine ? vf32_polynomial(r, WN_LIST(fine_tail)) : vf32_polynomial(r, WN_LIST(coarse_tail));
    return (exp_parts){(vu32)shifted, vf32_fma(tail, r * r, r)};
}

/* For x at most 0. At -88 the power's bits are all 0, so lower values give exactly 0. */
WN_INLINE vf32 vf32_exp_of_negative(vf32 x) {
    const exp_parts parts = vf32_exp_parts(vf32_at_least(x, vf32_splat(-88)), false);
    const vf32 power = (vf32)(parts.biased << 23);
    return vf32_fma(power, parts.fraction, power);
}

/* 2^n is applied in two halves, so that results overflow and fade as they should. */
WN_INLINE vf32 vf32_exp(vf32 x) {
    const exp_parts parts = vf32_exp_parts(vf32_clamp(x, -104, 89), true);
    const vu32 doubled_bias = (parts.biased + 127) & 0x3ff, half = doubled_bias >> 1;
    const vf32 power = (vf32)(half << 23);
    return vf32_fma(power, parts.fraction, power) * (vf32)((doubled_bias - half) << 23);
}

WN_INLINE vf32 vf32_sigmoid(vf32 x) {
    const vf32 small = vf32_exp_of_negative(-vf32_abs(x));
    return vf32_select(x < 0, small, vf32_splat(1)) / (1 + small);
}

/* Through e^-2|x| - 1, which keeps its precision near 0. */
WN_INLINE vf32 vf32_tanh(vf32 x) {
    const exp_parts parts = vf32_exp_parts(vf32_at_least(-2 * vf32_abs(x), vf32_splat(-40)), true);
    const vf32 power = (vf32)(parts.biased << 23), less_one = vf32_fma(power, parts.fraction, power - 1);
    return vf32_with_sign(vf32_abs(less_one) / (2 + less_one), x);
}

/* With x = 2^n * m and m from 1/sqrt(2) to sqrt(2), log m = 2 atanh((m - 1) / (m + 1)), by its series. */
WN_INLINE vf32 vf32_log(vf32 x) {
    static const float series[] = {2.0F / 3, 2.0F / 5, 2.0F / 7, 2.0F / 9};
    const uint32_t root_half = 0x3f3504f3;
    const vi32 subnormal = x < 0x1p-126F;
    const vu32 bits = (vu32)vf32_select(subnormal, x * 0x1p23F, x) - root_half;
    const vf32 n = __builtin_convertvector(((vi32)bits >> 23) - (subnormal & 23), vf32);
    const vf32 m = (vf32)((bits & 0x7fffff) + root_half), s = (m - 1) / (m + 1), square = s * s;
    const vf32 log_m = vf32_fma(s * square, vf32_polynomial(square, WN_LIST(series)), 2 * s);
    const vf32 result = vf32_fma(n, vf32_splat(0.693147181F), log_m);
    const vf32 special = vf32_select(x == 0, vf32_splat(-INFINITY), vf32_select(x < 0, vf32_splat(NAN), x));
    return vf32_select((x > 0) & (x < INFINITY), result, special);
}

/* Below 1, x + x P(x^2); above, 1 - e^Q(|x|). */
WN_INLINE vf32 vf32_erf(vf32 x) {
    static const float inner[] = {0.128379121F,   -0.37612325F,   0.112801798F,
                                  -0.0267113019F, 0.00491754105F, -0.000563137757F}; /* 0.34u */
    static const float outer[] = {-0.00261905929F, -1.11762166F,  -0.654239535F,
                                  -0.0888000429F,  0.0148319472F, -0.00115723349F}; /* 0.14u */
    const vf32 size = vf32_at_most(vf32_abs(x), vf32_splat(4));
    const vf32 near = vf32_fma(size, vf32_polynomial(size * size, WN_LIST(inner)), size);
    const vf32 far = 1 - vf32_exp_of_negative(vf32_polynomial(size, WN_LIST(outer)));
    return vf32_with_sign(vf32_select(size >= 1, far, near), x);
}

/* The normal distribution's tail is e^Q(|x|), to 0.9u in absolute terms. At 14, Q is below -88. */
WN_INLINE vf32 vf32_gelu(vf32 x) {
    static const float log_tail[] = {-0.693146944F,  -0.797896981F,    -0.318196326F,  -0.0367128067F,
                                     0.00537494617F, -0.000456510897F, 1.32911664e-05F};
    const vf32 size = vf32_at_most(vf32_abs(x), vf32_splat(14));
    const vf32 tail = vf32_exp_of_negative(vf32_polynomial(size, WN_LIST(log_tail)));
    return x * vf32_select(x < 0, tail, 1 - tail);
}

/* (1 + tanh y) / 2 is sigmoid(2y). */
WN_INLINE vf32 vf32_gelu_tanh(vf32 x) {
    return x * vf32_sigmoid(x * vf32_fma(x * x, vf32_splat(1.59576912F * 0.044715F), vf32_splat(1.59576912F)));
}

/* From 2^23 on every f32 is an integer; below, adding that rounds to one. */
WN_INLINE vf32 vf32_floor(vf32 x) {
    const vf32 size = vf32_abs(x);
    const vf32 nearest = vf32_select(size < 0x1p23F, vf32_with_sign(size + 0x1p23F - 0x1p23F, x), x);
    return vf32_select(nearest > x, nearest - 1, nearest);
}

#endif
