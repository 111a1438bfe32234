/* Exponentials, logarithms and what is made of them, for f32 and f64. Polynomials are Taylor series, or weighted fits
 * where a comment gives their error; u is the spacing above 1. The tests measure each function over its whole range. */
#ifndef WN_VARIANTS_SIMD_TYPED_EXPONENTIALS_H
#define WN_VARIANTS_SIMD_TYPED_EXPONENTIALS_H

#include "variants/simd/typed/real.h"

#define VEC_LN2 0.69314718055994531
#define VEC_LOG2_E 1.4426950408889634

/* ln 2 in two parts, so that any exponent times the head is exact. */
#define VEC_LN2_HEAD VEC_BY_WIDTH(0.693359375F, 0x1.62e42ffp-1)
#define VEC_LN2_TAIL VEC_BY_WIDTH(-2.12194440e-4F, -0x1.718432a1b0e26p-35)

/* Beyond these, e^x is 0, and even half of it overflows. */
#define VEC_EXP_LOW VEC_BY_WIDTH(-104, -746)
#define VEC_EXP_HIGH VEC_BY_WIDTH(90, 711)

/* Below this, e^x is lost beside 1. */
#define VEC_EXP_NEGLIGIBLE (-40)

/* Exponentials */

/* The whole number n that is nearest to x / ln 2. */
typedef struct vec_octave {
    vec n;
    vec_bits biased; /* n + VEC_BIAS in its low bits */
} vec_octave;

WN_INLINE vec_octave vec_octave_of(vec x) {
    const vec rounder = VEC(1.5 * VEC_WHOLE + VEC_BIAS), shifted = vec_fma(x, VEC(VEC_LOG2_E), rounder);
    return (vec_octave){shifted - rounder, (vec_bits)shifted};
}

WN_INLINE vec vec_power_of_two(vec_bits biased) {
    return (vec)(biased << VEC_FRACTION_BITS);
}

/* 2^n as a product of two, so that results overflow and fade as they should. */
typedef struct vec_factors {
    vec first, second;
} vec_factors;

WN_INLINE vec_factors vec_factors_of(vec_bits biased) {
    const vec_bits doubled_bias = (biased + VEC_BIAS) & (8 * VEC_BIAS + 7), half = doubled_bias >> 1;
    return (vec_factors){vec_power_of_two(half), vec_power_of_two(doubled_bias - half)};
}

/* (e^r - 1 - r) / r^2, for |r| up to ln(2) / 2. In f32, `fine` spends one more term. */
WN_INLINE vec vec_exp_tail(vec r, bool fine) {
#ifdef VEC_F32
    static const float coarse_fit[] = {0.499992281F, 0.166671172F, 0.0418906696F, 0.0083124768F}; /* 0.9u */
    static const float fine_fit[] = {0.49999994F, 0.166665196F, 0.0416683964F, 0.00836879853F,
                                     0.00138144405F}; /* 0.03u */
    return fine ? vec_polynomial(r, WN_LIST(fine_fit)) : vec_polynomial(r, WN_LIST(coarse_fit));
#else
    static const double series[] = {1.0 / 2,       1.0 / 6,        1.0 / 24,        1.0 / 120,
                                    1.0 / 720,     1.0 / 5040,     1.0 / 40320,     1.0 / 362880,
                                    1.0 / 3628800, 1.0 / 39916800, 1.0 / 479001600, 1.0 / 6227020800};
    (void)fine;
    return vec_polynomial(r, WN_LIST(series));
#endif
}

/* e^x = 2^n * (1 + fraction). */
typedef struct vec_exp_parts {
    vec_bits biased;
    vec fraction;
} vec_exp_parts;

/* For x from VEC_EXP_LOW to VEC_EXP_HIGH. `fine` is for callers that need the fraction itself to be precise. */
WN_INLINE vec_exp_parts vec_exp_parts_of(vec x, bool fine) {
    const vec_octave octave = vec_octave_of(x);
    const vec r = vec_fma(octave.n, VEC(-VEC_LN2_TAIL), vec_fma(octave.n, VEC(-VEC_LN2_HEAD), x));
    return (vec_exp_parts){octave.biased, vec_fma(vec_exp_tail(r, fine), r * r, r)};
}

/* For x at most 0. At the lower bound the power's bits are all 0, so lower values give exactly 0. */
WN_INLINE vec vec_exp_of_negative(vec x) {
    const vec_exp_parts parts = vec_exp_parts_of(vec_at_least(x, VEC(VEC_BY_WIDTH(-88, -709))), false);
    const vec power = vec_power_of_two(parts.biased);
    return vec_fma(power, parts.fraction, power);
}

/* e^x, or half of it. */
WN_INLINE vec vec_exp_or_half(vec x, bool halved) {
    const vec_exp_parts parts = vec_exp_parts_of(vec_clamp(x, VEC_EXP_LOW, VEC_EXP_HIGH), true);
    const vec_factors power = vec_factors_of(halved ? parts.biased - 1 : parts.biased);
    return vec_fma(power.first, parts.fraction, power.first) * power.second;
}

WN_INLINE vec vec_exp(vec x) {
    return vec_exp_or_half(x, false);
}

/* Works on half the result, whose power of two does not overflow before the result does. */
WN_INLINE vec vec_expm1(vec x) {
    const vec_exp_parts parts = vec_exp_parts_of(vec_clamp(x, VEC_EXP_NEGLIGIBLE, VEC_EXP_HIGH - 1), true);
    const vec half = vec_power_of_two(parts.biased - 1);
    return vec_select(vec_abs(x) < 1 / VEC_WHOLE / 2, x, 2 * vec_fma(half, parts.fraction, half - VEC(0.5)));
}

WN_INLINE vec vec_sigmoid(vec x) {
    const vec small = vec_exp_of_negative(-vec_abs(x));
    return vec_select(x < 0, small, VEC(1)) / (1 + small);
}

/* Logarithms */

/* x = 2^n * m, with m from 1/sqrt(2) to sqrt(2). */
typedef struct vec_log_parts {
    vec n, m;
} vec_log_parts;

/* For a positive and finite x. */
WN_INLINE vec_log_parts vec_log_parts_of(vec x) {
    const vec_bits root_half = (vec_bits)VEC(0.70710678118654752), one = (vec_bits)VEC(1);
    const vec_bits fraction = (vec_bits)vec_power_of_two((vec_bits){0} + 1) - 1;
    const vec_mask subnormal = x < VEC_BY_WIDTH(0x1p-126F, 0x1p-1022);
    const vec_bits bits = (vec_bits)vec_select(subnormal, x * VEC_WHOLE, x) + (one - root_half);
    const vec n = (vec)(bits >> VEC_FRACTION_BITS | (vec_bits)VEC(VEC_WHOLE)) - (VEC_WHOLE + VEC_BIAS);
    return (vec_log_parts){n - vec_where(subnormal, VEC(VEC_FRACTION_BITS)), (vec)((bits & fraction) + root_half)};
}

/* log m = 2 atanh s = 2s + s^3 P(s^2), where s = (m - 1) / (m + 1). This gives part of P, from term `first` on. */
WN_INLINE vec vec_log_series(vec square, int first, int count) {
    static const vec_lane series[] = {VEC_RATIO(2, 3),  VEC_RATIO(2, 5),  VEC_RATIO(2, 7),  VEC_RATIO(2, 9),
                                      VEC_RATIO(2, 11), VEC_RATIO(2, 13), VEC_RATIO(2, 15), VEC_RATIO(2, 17),
                                      VEC_RATIO(2, 19), VEC_RATIO(2, 21), VEC_RATIO(2, 23), VEC_RATIO(2, 25)};
    return vec_polynomial(square, series + first, count);
}

/* per_octave * n + scale * log m. Since 2s = f - s f, the exact f = m - 1 carries most of the result. */
WN_INLINE vec vec_scaled_log(vec x, double per_octave, double scale) {
    const vec_log_parts parts = vec_log_parts_of(x);
    const vec f = parts.m - 1, s = f / (parts.m + 1), square = s * s;
    const vec log_m = vec_fma(s, vec_fma(square, vec_log_series(square, 0, VEC_BY_WIDTH(4, 10)), -f), f);
    const vec result = vec_fma(parts.n, VEC(per_octave), scale == 1 ? log_m : log_m * VEC(scale));
    const vec special = vec_select(x == 0, VEC(-INFINITY), vec_nan_where(x < 0, x));
    return vec_select((x > 0) & (x < INFINITY), result, special);
}

WN_INLINE vec vec_log(vec x) {
    return vec_scaled_log(x, VEC_LN2, 1);
}

WN_INLINE vec vec_log2(vec x) {
    return vec_scaled_log(x, 1, VEC_LOG2_E);
}

WN_INLINE vec vec_log10(vec x) {
    return vec_scaled_log(x, 0.30102999566398120, 0.43429448190325183);
}

/* The logarithm of the rounded sum, and its slope times what that rounding lost. */
WN_INLINE vec vec_log1p(vec x) {
    const vec sum = 1 + x, lost = vec_where((sum > 0) & (sum < INFINITY), (x - (sum - 1)) / sum);
    return vec_select(sum == 1, x, vec_log(sum) + lost);
}

/* Hyperbolic functions */

/* (sinh x - x) / x^3 from x^2. From -x^2 it is (x - sin x) / x^3. */
WN_INLINE vec vec_odd_series(vec square) {
    static const vec_lane series[] = {
        VEC_RATIO(1, 6),        VEC_RATIO(1, 120),        VEC_RATIO(1, 5040),          VEC_RATIO(1, 362880),
        VEC_RATIO(1, 39916800), VEC_RATIO(1, 6227020800), VEC_RATIO(1, 1307674368000), VEC_RATIO(1, 355687428096000)};
    return vec_polynomial(square, series, VEC_BY_WIDTH(4, 8));
}

WN_INLINE vec vec_sinh(vec x) {
    const vec size = vec_abs(x), square = x * x, half = vec_exp_or_half(size, true);
    const vec near = vec_fma(size * square, vec_odd_series(square), size);
    return vec_turned(vec_select(size < 1, near, half - VEC(0.25) / half), x);
}

WN_INLINE vec vec_cosh(vec x) {
    const vec half = vec_exp_or_half(vec_abs(x), true);
    return half + VEC(0.25) / half;
}

/* Through e^-2|x| - 1, which keeps its precision near 0. */
WN_INLINE vec vec_tanh(vec x) {
    const vec_exp_parts parts = vec_exp_parts_of(vec_at_least(-2 * vec_abs(x), VEC(VEC_EXP_NEGLIGIBLE)), true);
    const vec power = vec_power_of_two(parts.biased), less_one = vec_fma(power, parts.fraction, power - 1);
    return vec_turned(vec_abs(less_one) / (2 + less_one), x);
}

/* log(1 + t + rest), where rest tends to t but overflows on the way. */
WN_INLINE vec vec_log_of_doubled(vec t, vec rest) {
    const vec_mask large = t > 4 * VEC_WHOLE;
    return vec_log1p(t + vec_where(~large, rest)) + vec_where(large, VEC(VEC_LN2));
}

WN_INLINE vec vec_asinh(vec x) {
    const vec square = x * x;
    return vec_turned(vec_log_of_doubled(vec_abs(x), square / (1 + vec_sqrt(1 + square))), x);
}

WN_INLINE vec vec_acosh(vec x) {
    const vec t = x - 1;
    return vec_nan_where(x < 1, vec_log_of_doubled(t, vec_sqrt(vec_fma(t, t, 2 * t))));
}

WN_INLINE vec vec_atanh(vec x) {
    const vec size = vec_abs(x);
    return vec_turned(vec_log1p(2 * (size / (1 - size))) / 2, x);
}

/* The error function, and activations */

/* Below 1, x + x P(x^2); above, 1 - e^Q(|x|). */
WN_INLINE vec vec_erf(vec x) {
#ifdef VEC_F32
    static const float inner[] = {0.128379121F,   -0.37612325F,   0.112801798F,
                                  -0.0267113019F, 0.00491754105F, -0.000563137757F}; /* 0.34u */
    static const float outer[] = {-0.00261905929F, -1.11762166F,  -0.654239535F,
                                  -0.0888000429F,  0.0148319472F, -0.00115723349F}; /* 0.14u */
    const vec size = vec_at_most(vec_abs(x), VEC(4)), centred = size;
#else
    static const double inner[] = {0.1283791670955126,      -0.37612638903183754,    0.11283791670955126,
                                   -0.026866170645131252,   0.005223977625442188,    -0.0008548327023450853,
                                   0.00012055332981789664,  -1.492565035840625e-05,  1.6462114365889248e-06,
                                   -1.6365844691234924e-07, 1.4807192815879218e-08,  -1.2290555301717928e-09,
                                   9.422759064650411e-11,   -6.7113668551641105e-12, 4.4632242632864775e-13,
                                   -2.7835162072109215e-14, 1.6342614095367152e-15,  -9.063970842808673e-17};
    static const double outer[] = {
        -5.364941264616635,      -4.418160805994389,     -0.9237508418239688,     -0.016465118138371145,
        0.0035707563465149383,   -0.0007323993698609459, 0.00013530934662548587,  -2.0706493382451906e-05,
        1.9521288631679583e-06,  2.0375281862385262e-07, -1.730768158278011e-07,  5.768349147073353e-08,
        -1.4069328230141577e-08, 2.6155626716502432e-09, -2.2249469035322753e-10, -7.636402682089017e-11,
        3.029144615526271e-11,   -3.2048938010641645e-12}; /* 0.15u */
    const vec size = vec_at_most(vec_abs(x), VEC(6)), centred = size - 2;
#endif
    const vec near = vec_fma(size, vec_polynomial(size * size, WN_LIST(inner)), size);
    const vec far = 1 - vec_exp_of_negative(vec_polynomial(centred, WN_LIST(outer)));
    return vec_turned(vec_select(size >= 1, far, near), x);
}

WN_INLINE vec vec_gelu(vec x) {
#ifdef VEC_F32
    /* The normal distribution's tail is 2^Q(|x|), to 1.25u, and up to 4 also to 0.02%. At 14, Q is below -127, where
     * the power's bits are all 0. In base 2, taking the whole part off Q is exact, and needs no multiplication. */
    static const float log_tail[] = {-0.999999572F,  -1.15112726F,     -0.459022512F,  -0.0530576421F,
                                     0.00784977927F, -0.000701446189F, 2.60168477e-05F};
    static const float exp2_fit[] = {
        1, 0.693147181F, 0.240222798F, 0.0555056091F, 0.00966983685F, 0.00133001871F}; /* 0.9u */
    const vec size = vec_at_most(vec_abs(x), VEC(14)), rounder = VEC(1.5 * VEC_WHOLE + VEC_BIAS);
    const vec q = vec_at_least(vec_polynomial(size, WN_LIST(log_tail)), VEC(-VEC_BIAS)), shifted = q + rounder;
    const vec tail = vec_polynomial(q - (shifted - rounder), WN_LIST(exp2_fit)) * vec_power_of_two((vec_bits)shifted);
    return x * vec_select(x < 0, tail, 1 - tail);
#else
    return x * vec_fma(vec_erf(x * 0.70710678118654752), VEC(0.5), VEC(0.5));
#endif
}

/* (1 + tanh y) / 2 is sigmoid(2y). */
WN_INLINE vec vec_gelu_tanh(vec x) {
    const double slope = 1.5957691216057307;
    return x * vec_sigmoid(x * vec_fma(x * x, VEC(slope * 0.044715), VEC(slope)));
}

WN_INLINE vec vec_softplus(vec x) {
    return vec_at_least(x, VEC(0)) + vec_log1p(vec_exp(-vec_abs(x)));
}

/* With e = e^x, tanh(log(1 + e)) is e(e + 2) / (e(e + 2) + 2). */
WN_INLINE vec vec_mish(vec x) {
    const vec e = vec_exp(vec_at_most(x, VEC(-VEC_EXP_NEGLIGIBLE))), rise = e * (e + 2);
    return x * (rise / (rise + 2));
}

#endif
