/* The elementwise kernels of a float type: each has its count of inputs, its cycles per vector, and its formula. */
#ifndef WN_VARIANTS_SIMD_TYPED_FLOAT_KERNELS_H
#define WN_VARIANTS_SIMD_TYPED_FLOAT_KERNELS_H

#include "variants/simd/typed/condition_kernels.h"
#include "variants/simd/typed/pairs.h"
#include "variants/simd/typed/trigonometry.h"

/* The polynomials of f64 are about twice as long. */
#define SERIES(cycles) ((cycles)*VEC_BY_WIDTH(1, 2))

QUICK_KERNEL(abs, 1, 2, vec_abs(a));
QUICK_KERNEL(neg, 1, 2, -a);
QUICK_KERNEL(relu, 1, 2, vec_at_least(a, VEC(0)));
QUICK_KERNEL(clamp, 1, 2, vec_clamp(a, p, q));
KERNEL(clamp_number, 1, 3, vec_clamp(vec_select(vec_is_nan(a), VEC(-INFINITY), a), p, q));
KERNEL(sign, 1, 3, vec_select(vec_abs(a) > 0, vec_turned(VEC(1), a), a));
KERNEL(square, 1, 2.5, (a * a));
QUICK_KERNEL(floor, 1, 5, vec_floor(a));
QUICK_KERNEL(ceil, 1, 5, vec_ceil(a));
KERNEL(trunc, 1, 5, vec_trunc(a));
KERNEL(round, 1, 4, vec_round(a));
CONDITION_KERNEL(isinf, 1, (a == INFINITY) | (a == -INFINITY));
CONDITION_KERNEL(isnan, 1, isnan(a) != 0);

/* For a cast: r is a wn_cast_rounding. */
WN_INLINE vec vec_rounded(vec x, vec_lane rounding) {
    return rounding == WN_CAST_NEAREST ? vec_round(x) : rounding == WN_CAST_FLOOR ? vec_floor(x) : vec_ceil(x);
}

KERNEL(round_clamp, 1, 6, vec_clamp(vec_rounded(a, r), p, q));

QUICK_KERNEL(sqrt, 1, 6, vec_sqrt(a));
QUICK_KERNEL(rsqrt, 1, 10, 1 / vec_sqrt(a));
QUICK_KERNEL(reciprocal, 1, 5, 1 / a);
QUICK_KERNEL(exp, 1, SERIES(9), vec_exp(a));
KERNEL(expm1, 1, SERIES(11), vec_expm1(a));
QUICK_KERNEL(log, 1, SERIES(14), vec_log(a));
KERNEL(log2, 1, SERIES(15), vec_log2(a));
KERNEL(log10, 1, SERIES(15), vec_log10(a));
KERNEL(log1p, 1, SERIES(22), vec_log1p(a));
KERNEL(sin, 1, SERIES(14), vec_sin(a));
KERNEL(cos, 1, SERIES(14), vec_cos(a));
KERNEL(tan, 1, SERIES(17), vec_tan(a));
KERNEL(asin, 1, SERIES(26), vec_asin(a));
KERNEL(acos, 1, SERIES(26), vec_acos(a));
KERNEL(atan, 1, SERIES(16), vec_atan(a));
KERNEL(sinh, 1, SERIES(18), vec_sinh(a));
KERNEL(cosh, 1, SERIES(13), vec_cosh(a));
QUICK_KERNEL(tanh, 1, SERIES(10), vec_tanh(a));
KERNEL(asinh, 1, SERIES(36), vec_asinh(a));
KERNEL(acosh, 1, SERIES(32), vec_acosh(a));
KERNEL(atanh, 1, SERIES(28), vec_atanh(a));
QUICK_KERNEL(erf, 1, SERIES(17), vec_erf(a));

QUICK_KERNEL(leaky_relu, 1, 2.5, vec_select(a < 0, (a * p), a));
QUICK_KERNEL(hard_sigmoid, 1, 2.5, vec_clamp(vec_fma(a, vec_splat(p), vec_splat(q)), 0, 1));
QUICK_KERNEL(hard_swish, 1, 2.5, vec_clamp(vec_fma(a, VEC(1.0 / 6), VEC(0.5)), 0, 1) * a);
QUICK_KERNEL(sigmoid, 1, SERIES(10), vec_sigmoid(a));
QUICK_KERNEL(silu, 1, SERIES(11), vec_sigmoid(a) * a);
QUICK_KERNEL(gelu, 1, SERIES(14), vec_gelu(a));
QUICK_KERNEL(gelu_tanh, 1, SERIES(14), vec_gelu_tanh(a));
KERNEL(elu, 1, SERIES(13), vec_select(a > 0, (a * q), vec_expm1((a * r)) * (p * q)));
KERNEL(softplus, 1, SERIES(32), vec_softplus(a));
KERNEL(mish, 1, SERIES(15), vec_mish(a));

QUICK_KERNEL(add, 2, 2.5, a + b);
QUICK_KERNEL(sub, 2, 2.5, a - b);
QUICK_KERNEL(mul, 2, 2.5, (a * b));
QUICK_KERNEL(div, 2, 5, a / b);
QUICK_KERNEL(maximum, 2, 3, vec_nan_where(vec_is_nan(b), vec_at_least(a, b)));
QUICK_KERNEL(minimum, 2, 3, vec_nan_where(vec_is_nan(b), vec_at_most(a, b)));
QUICK_KERNEL(prelu, 2, 3, vec_select(a < 0, (a * b), a));
KERNEL(add_scaled, 2, 3, a + b * p);
KERNEL(mul_add, 3, 3.5, (a * b) + c);
KERNEL(squared_difference, 2, 3, (a - b) * (a - b));
KERNEL(maximum_number, 2, 3.5, vec_select(vec_is_nan(a) | (b > a), b, a));
KERNEL(minimum_number, 2, 3.5, vec_select(vec_is_nan(a) | (b < a), b, a));
KERNEL(div_trunc, 2, 8, vec_trunc(a / b));
KERNEL(div_floor, 2, 30, vec_floored_quotient(a, b));
KERNEL(mod_trunc, 2, 15, vec_fmod(a, b));
KERNEL(mod_floor, 2, 18, vec_floored_remainder(a, b));
KERNEL(pow, 2, SERIES(60), vec_pow(a, b));
KERNEL(atan2, 2, SERIES(24), vec_atan2(a, b));

#endif
