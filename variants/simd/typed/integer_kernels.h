/* The elementwise kernels of an integer type: each has its count of inputs, its cycles per vector, and its formula.
 * A narrower dtype arrives extended, and wraps when it is stored. */
#ifndef WN_VARIANTS_SIMD_TYPED_INTEGER_KERNELS_H
#define WN_VARIANTS_SIMD_TYPED_INTEGER_KERNELS_H

#include "variants/simd/typed/condition_kernels.h"

/* Unsigned arithmetic wraps. */

WN_INLINE vec plus(vec a, vec b) {
    return (vec)((vec_bits)a + (vec_bits)b);
}

WN_INLINE vec minus(vec a, vec b) {
    return (vec)((vec_bits)a - (vec_bits)b);
}

WN_INLINE vec times(vec a, vec b) {
    return (vec)((vec_bits)a * (vec_bits)b);
}

WN_INLINE vec negated(vec x) {
    return minus(vec_splat(0), x);
}

WN_INLINE vec_mask is_negative(vec x) {
    return x < vec_splat(0);
}

WN_INLINE vec larger(vec a, vec b) {
    return vec_select(a > b, a, b);
}

WN_INLINE vec smaller(vec a, vec b) {
    return vec_select(a < b, a, b);
}

WN_INLINE vec clamped(vec x, vec_lane low, vec_lane high) {
    return smaller(larger(x, vec_splat(low)), vec_splat(high));
}

/* A negative power is 0, unless the base is 1 or -1. */
WN_INLINE vec power(vec base, vec exponent) {
    const vec_mask negative = is_negative(exponent);
    vec result = vec_where(~negative | (base == 1) | (negated(base) == 1), vec_splat(1));
    for (vec_bits bits = (vec_bits)vec_select(negative, exponent & 1, exponent); vec_any((vec_mask)bits); bits >>= 1) {
        result = vec_select((bits & 1) != 0, times(result, base), result);
        base = times(base, base);
    }
    return result;
}

QUICK_KERNEL(add, 2, 2.5, plus(a, b));
QUICK_KERNEL(sub, 2, 2.5, minus(a, b));
QUICK_KERNEL(mul, 2, VEC_BY_WIDTH(2.5, 4), times(a, b));
QUICK_KERNEL(maximum, 2, 3, larger(a, b));
QUICK_KERNEL(minimum, 2, 3, smaller(a, b));
KERNEL(abs, 1, 2.5, vec_select(is_negative(a), negated(a), a));
KERNEL(sign, 1, 2.5, (vec)is_negative(a) | vec_where(a != 0, vec_splat(1)));
KERNEL(square, 1, 3, times(a, a));
KERNEL(relu, 1, 2.5, vec_where(~is_negative(a), a));
KERNEL(clamp, 1, 3, clamped(a, p, q));
KERNEL(neg, 1, 3, minus(vec_splat(r), clamped(a, p, q)));
KERNEL(add_scaled, 2, 4, plus(a, times(b, vec_splat(p))));
KERNEL(mul_add, 3, 4, plus(times(a, b), c));
KERNEL(squared_difference, 2, 4, times(minus(a, b), minus(a, b)));
KERNEL(prelu, 2, 4, vec_select(is_negative(a), times(a, b), a));
KERNEL(pow, 2, 30, power(a, b));

/* Whole numbers round to themselves. */
BLOCK_FUNCTION(keep, map_compactly, 1, a)
KERNEL_OF(floor, keep_block, 2, VEC_DTYPE);
KERNEL_OF(ceil, keep_block, 2, VEC_DTYPE);
KERNEL_OF(trunc, keep_block, 2, VEC_DTYPE);
KERNEL_OF(round, keep_block, 2, VEC_DTYPE);

/* Bits */

/* Finds the highest bit by halving the range. */
WN_INLINE vec significant_bits(vec x) {
    vec_bits bits = (vec_bits)x, count = {0};
    WN_FOR_UNROLLED (i, VEC_BY_WIDTH(5, 6)) {
        const unsigned half = VEC_BITS / 2 >> i;
        const vec_mask above = bits >> half != 0;
        count += (vec_bits)above & half;
        bits = (vec_bits)vec_select(above, (vec)(bits >> half), (vec)bits);
    }
    return (vec)(count + bits);
}

WN_INLINE vec_mask within_width(vec count) {
    return (count & ~(vec_lane)(VEC_BITS - 1)) == 0;
}

WN_INLINE vec shifted_with_zeros(vec x, vec count, bool left) {
    const vec_bits places = (vec_bits)count & (VEC_BITS - 1);
    return vec_where(within_width(count), (vec)(left ? (vec_bits)x << places : (vec_bits)x >> places));
}

WN_INLINE vec shifted_with_sign(vec x, vec count) {
    const vec fill = (vec)is_negative(x);
    return shifted_with_zeros(x ^ fill, count, false) ^ fill;
}

WN_INLINE vec shifted_with_rounding(vec x, vec count) {
    const vec doubled = shifted_with_sign(x, minus(count, vec_splat(1)));
    return vec_select(count == 0, x, (doubled >> 1) + (doubled & 1));
}

/* p has the dtype's own bits set, and q is their count. */
KERNEL(clz, 1, 10, q - significant_bits((a & p)));
KERNEL(shift_right_logical, 2, 4, shifted_with_zeros((a & p), b, false));
KERNEL(shift_right_arithmetic, 2, 4, shifted_with_sign(a, b));
KERNEL(shift_right_rounding, 2, 6, shifted_with_rounding(a, b));
KERNEL(shift_left, 2, 4, shifted_with_zeros(a, b, true));
KERNEL(mul_shifted, 2, 8, shifted_with_rounding(times(a, b), vec_splat(p)));
KERNEL(bitwise_not, 1, 2, ~a);
KERNEL(bitwise_and, 2, 3, (a & b));
KERNEL(bitwise_or, 2, 3, a | b);
KERNEL(bitwise_xor, 2, 3, a ^ b);

/* Division */

/* Lanes past a row's end hold 0, and the lowest value over -1 would trap, so both divide by 1. An f64 quotient of
 * 32-bit integers is never rounded across a whole number. */
WN_INLINE vec truncated_quotient(vec a, vec b) {
    const vec_mask turns = is_negative(b) & (negated(b) == 1);
    const vec divisor = vec_select(turns | (b == 0), vec_splat(1), b);
#if VEC_BITS == 32
    typedef double doubles __attribute__((vector_size(2 * sizeof(vec))));
    const vec quotient =
        __builtin_convertvector(__builtin_convertvector(a, doubles) / __builtin_convertvector(divisor, doubles), vec);
#else
    const vec quotient = a / divisor;
#endif
    return vec_select(turns, negated(a), quotient);
}

WN_INLINE vec floored_quotient(vec a, vec b) {
    const vec quotient = truncated_quotient(a, b);
    return plus(quotient, (vec)(is_negative(a ^ b) & (times(quotient, b) != a)));
}

static bool has_zero_divisor(const wn_block *block) {
    const int64_t rows = block->row_step[2] ? block->rows : 1, columns = block->step[2] ? block->columns : 1;
    int found = 0;
    for (int64_t row = 0; row < rows; row++) {
        const vec_lane *b = ROW_OF(vec_lane, 2);
#pragma omp simd reduction(| : found)
        for (int64_t i = 0; i < columns; i++)
            found |= b[i] == 0;
    }
    return found;
}

WN_INLINE void map_dividing(vec_formula *formula, int inputs, const wn_block *block) {
    if (has_zero_divisor(block))
        *block->status = WN_ERROR_DATA;
    map_compactly(formula, inputs, block);
}

#define DIVIDING_KERNEL(id, result)                                                                                    \
    BLOCK_FUNCTION(id, map_dividing, 2, result)                                                                        \
    KERNEL_OF(id, id##_block, VEC_BY_WIDTH(20, 10 + 12 * VEC_LANES), VEC_DTYPE)

DIVIDING_KERNEL(div_trunc, truncated_quotient(a, b));
DIVIDING_KERNEL(div_floor, floored_quotient(a, b));
DIVIDING_KERNEL(mod_trunc, minus(a, times(truncated_quotient(a, b), b)));
DIVIDING_KERNEL(mod_floor, minus(a, times(floored_quotient(a, b), b)));

#endif
