/* Powers and remainders of f32 and f64, which need twice the type's precision on the way. */
#ifndef WN_VARIANTS_SIMD_TYPED_PAIRS_H
#define WN_VARIANTS_SIMD_TYPED_PAIRS_H

#include "variants/simd/typed/exponentials.h"

/* The number head + tail, where the tail is about a rounding error of the head. */
typedef struct vec_pair {
    vec head, tail;
} vec_pair;

/* Exact, unless b has a higher exponent than an a that is not 0. */
WN_INLINE vec_pair vec_ordered_sum(vec a, vec b) {
    const vec sum = a + b;
    return (vec_pair){sum, b - (sum - a)};
}

/* Into halves whose products are exact. */
WN_INLINE vec_pair vec_halves(vec x) {
    const vec scaled = x * (VEC_BY_WIDTH(0x1p12F, 0x1p27) + 1), head = scaled - (scaled - x);
    return (vec_pair){head, x - head};
}

/* Exact, away from overflow and underflow. */
WN_INLINE vec_pair vec_exact_product(vec a, vec b) {
    const vec product = a * b;
    if (FMA_IS_FUSED)
        return (vec_pair){product, vec_fma(a, b, -product)};
    const vec_pair x = vec_halves(a), y = vec_halves(b);
    return (vec_pair){product, x.head * y.head - product + x.head * y.tail + x.tail * y.head + x.tail * y.tail};
}

WN_INLINE vec_pair vec_pair_product(vec_pair a, vec_pair b) {
    const vec_pair product = vec_exact_product(a.head, b.head);
    return (vec_pair){product.head, vec_fma(a.head, b.tail, vec_fma(a.tail, b.head, product.tail))};
}

/* Powers */

/* As vec_log, for a positive and finite x, but with about ten more bits. */
WN_INLINE vec_pair vec_precise_log(vec x) {
    const vec_log_parts parts = vec_log_parts_of(x);
    const vec_pair divisor = vec_ordered_sum(VEC(1), parts.m);
    const vec f = parts.m - 1, inverse = 1 / divisor.head, quotient = f * inverse;
    const vec_pair back = vec_exact_product(quotient, divisor.head);
    const vec_pair s = {quotient, (f - back.head - back.tail - quotient * divisor.tail) * inverse};

    const vec_pair square = vec_pair_product(s, s);
    vec_pair series = vec_ordered_sum(VEC(2.0 / 3), square.head * vec_log_series(square.head, 1, VEC_BY_WIDTH(5, 11)));
    series.tail += VEC_BY_WIDTH(-0x1p-24F / 3, 0x1p-53 / 3); /* lost in rounding 2/3 */
    const vec_pair cubic = vec_pair_product(vec_pair_product(square, s), series);

    const vec_pair log_m = vec_ordered_sum(2 * s.head, cubic.head);
    const vec_pair sum = vec_ordered_sum(parts.n * VEC_LN2_HEAD, log_m.head);
    return vec_ordered_sum(sum.head, 2 * s.tail + cubic.tail + log_m.tail + sum.tail + parts.n * VEC_LN2_TAIL);
}

/* Off by well under half a unit before it rounds, so a power that the type can hold comes out exact. */
WN_INLINE vec vec_precise_exp(vec_pair x) {
    const vec head = vec_clamp(x.head, VEC_EXP_LOW, VEC_EXP_HIGH), tail = vec_clamp(x.tail, -0x1p-10F, 0x1p-10F);
    const vec_octave octave = vec_octave_of(head);
    const vec_pair r =
        vec_ordered_sum(vec_fma(octave.n, VEC(-VEC_LN2_HEAD), head), vec_fma(octave.n, VEC(-VEC_LN2_TAIL), tail));
    const vec_pair linear = vec_ordered_sum(VEC(1), r.head);
    const vec rest = vec_fma(vec_exp_tail(r.head, true), r.head * r.head, vec_fma(r.tail, linear.head, linear.tail));
    const vec_factors power = vec_factors_of(octave.biased);
    return (linear.head + rest) * power.first * power.second;
}

/* With C's special cases. An exponent is limited to an even number that already takes every base but 1 out of range. */
WN_INLINE vec vec_pow(vec x, vec exponent) {
    const vec size = vec_abs(x), y = vec_clamp(exponent, -4096 * VEC_WHOLE, 4096 * VEC_WHOLE);
    const vec usual = vec_precise_exp(vec_pair_product(vec_precise_log(size), (vec_pair){y, VEC(0)}));
    const vec extreme = vec_nan_where(vec_is_nan(x) | vec_is_nan(y), vec_where((size == 0) ^ (y > 0), VEC(INFINITY)));
    const vec_mask finite = (size > 0) & (size < INFINITY), whole = vec_round(y) == y;
    const vec_mask odd = whole & (vec_round(y / 2) != y / 2);
    const vec result = vec_turned(vec_select(finite, usual, extreme), vec_where(odd, x));
    return vec_select((y == 0) | (x == 1), VEC(1), vec_nan_where(finite & (x < 0) & ~whole, result));
}

/* Remainders */

static inline __attribute__((cold)) vec vec_redo_remainders(vec result, vec_mask where, vec a, vec b) {
    for (int i = 0; i < VEC_LANES; i++)
        if (where[i])
            result[i] = (vec_lane)fmod(a[i], b[i]);
    return result;
}

/* Exact, with the sign of a. The rounded quotient is at most one too large. The C library takes huge quotients, and
 * divisors whose products could leave the range. */
WN_INLINE vec vec_fmod(vec a, vec b) {
    const vec_lane far = VEC_BY_WIDTH(0x1p60F, 0x1p500);
    const vec size = vec_abs(a), divisor = vec_abs(b), quotient = vec_floor(size / divisor);
    const vec_pair product = vec_exact_product(quotient, divisor);
    const vec rest = size - product.head - product.tail, result = vec_turned(rest + vec_where(rest < 0, divisor), a);
    const vec_mask hard = (divisor > 0) & ((quotient >= VEC_WHOLE) | (divisor > far) | (divisor < 1 / far));
    return vec_any(hard) ? vec_redo_remainders(result, hard, a, b) : result;
}

/* Whether rounding the quotient down differs from truncating it. */
WN_INLINE vec_mask vec_opposes(vec rest, vec b) {
    return (rest != 0) & ((rest < 0) ^ (b < 0));
}

WN_INLINE vec vec_floored_remainder(vec a, vec b) {
    const vec rest = vec_fmod(a, b);
    return vec_turned(vec_abs(rest + vec_where(vec_opposes(rest, b), b)), b);
}

WN_INLINE vec vec_floored_quotient(vec a, vec b) {
    const vec rest = vec_fmod(a, b), near = (a - rest) / b - vec_where(vec_opposes(rest, b), VEC(1));
    const vec below = vec_floor(near), nearest = below + vec_where(near - below > VEC(0.5), VEC(1));
    return vec_select(b == 0, a / b, vec_select(near == 0, vec_turned(VEC(0), a / b), nearest));
}

#endif
