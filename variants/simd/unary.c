/* The variants of the unary ops: which kernels each has, and what its attributes make of them. */
#include "variants/simd/unary.h"

NUMBER_VARIANT(abs);
NUMBER_VARIANT(sign);
NUMBER_VARIANT(square);
NUMBER_VARIANT(relu);
NUMBER_VARIANT(floor);
NUMBER_VARIANT(ceil);
NUMBER_VARIANT(trunc);
NUMBER_VARIANT(round);
INTEGER_VARIANT(bitwise_not);
FLOAT_VARIANT(isinf);
FLOAT_VARIANT(isnan);
FLOAT_VARIANT(sqrt);
FLOAT_VARIANT(rsqrt);
FLOAT_VARIANT(reciprocal);
FLOAT_VARIANT(exp);
FLOAT_VARIANT(expm1);
FLOAT_VARIANT(log);
FLOAT_VARIANT(log2);
FLOAT_VARIANT(log10);
FLOAT_VARIANT(log1p);
FLOAT_VARIANT(sin);
FLOAT_VARIANT(cos);
FLOAT_VARIANT(tan);
FLOAT_VARIANT(asin);
FLOAT_VARIANT(acos);
FLOAT_VARIANT(atan);
FLOAT_VARIANT(sinh);
FLOAT_VARIANT(cosh);
FLOAT_VARIANT(tanh);
FLOAT_VARIANT(asinh);
FLOAT_VARIANT(acosh);
FLOAT_VARIANT(atanh);
FLOAT_VARIANT(erf);
FLOAT_VARIANT(sigmoid);
FLOAT_VARIANT(silu);
FLOAT_VARIANT(hard_sigmoid);
FLOAT_VARIANT(hard_swish);
FLOAT_VARIANT(leaky_relu);
FLOAT_VARIANT(elu);
FLOAT_VARIANT(softplus);
FLOAT_VARIANT(mish);

FLOAT_KERNELS(gelu);
FLOAT_KERNELS(gelu_tanh);
FORMULA_VARIANT(gelu, wn_formula_of(problem, wn_option(problem, "approximate") ? &gelu_tanh_kernels : &gelu_kernels));

NUMBER_KERNELS(clamp);
FLOAT_KERNELS(clamp_number);

static wn_formula clamp_formula(const wn_problem *problem) {
    const wn_dtype dtype = wn_problem_dtype(problem);
    const bool floats = wn_dtype_is_float(dtype);
    wn_formula formula =
        wn_formula_of(problem, floats && wn_option(problem, "nan") ? &clamp_number_kernels : &clamp_kernels);
    for (int i = 0; i < 2 && !floats; i++)
        formula.ints[i] = wn_integer_bound(dtype, formula.args[i]);
    return formula;
}

FORMULA_VARIANT(clamp, clamp_formula(problem));

NUMBER_KERNELS(neg);

/* An integer is taken from the sum of the zero points. It saturates by being clamped first, so nothing overflows. */
static wn_formula neg_formula(const wn_problem *problem) {
    wn_formula formula = wn_formula_of(problem, &neg_kernels);
    const wn_dtype dtype = wn_problem_dtype(problem);
    if (wn_dtype_is_float(dtype))
        return formula;
    const int64_t lowest = wn_dtype_lowest(dtype), highest = wn_dtype_highest(dtype);
    const int64_t sum = wn_option(problem, "input_zero_point") + wn_option(problem, "output_zero_point");
    const bool saturates = wn_option(problem, "saturate");
    formula.ints[0] = saturates ? wn_max(sum - highest, lowest) : lowest;
    formula.ints[1] = saturates ? wn_min(sum - lowest, highest) : highest;
    formula.ints[2] = sum;
    return formula;
}

FORMULA_VARIANT(neg, neg_formula(problem));

INTEGER_KERNELS(clz);
FORMULA_VARIANT(clz, wn_formula_on_bits(problem, &clz_kernels));

const wn_kernel *const wn_activation_kernels[WN_ACT_COUNT] = {
    [WN_ACT_RELU] = &WN_KERNEL(relu, f32),
    [WN_ACT_CLAMP] = &WN_KERNEL(clamp, f32),
    [WN_ACT_LEAKY_RELU] = &WN_KERNEL(leaky_relu, f32),
    [WN_ACT_HARD_SIGMOID] = &WN_KERNEL(hard_sigmoid, f32),
    [WN_ACT_HARD_SWISH] = &WN_KERNEL(hard_swish, f32),
    [WN_ACT_SIGMOID] = &WN_KERNEL(sigmoid, f32),
    [WN_ACT_SILU] = &WN_KERNEL(silu, f32),
    [WN_ACT_TANH] = &WN_KERNEL(tanh, f32),
    [WN_ACT_GELU] = &WN_KERNEL(gelu, f32),
    [WN_ACT_GELU_TANH] = &WN_KERNEL(gelu_tanh, f32),
};
