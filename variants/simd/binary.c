/* The variants of the binary and ternary ops: which kernels each has, and what its attributes make of them. */
#include "variants/simd/kernels.h"

NUMBER_VARIANT(mul_add);
NUMBER_VARIANT(squared_difference);
NUMBER_VARIANT(prelu);
NUMBER_VARIANT(pow);
FLOAT_VARIANT(atan2);
INTEGER_VARIANT(bitwise_and);
INTEGER_VARIANT(bitwise_or);
INTEGER_VARIANT(bitwise_xor);
INTEGER_VARIANT(shift_left);
NUMBER_VARIANT(equal);
NUMBER_VARIANT(not_equal);
NUMBER_VARIANT(less);
NUMBER_VARIANT(less_equal);
NUMBER_VARIANT(greater);
NUMBER_VARIANT(greater_equal);

NUMBER_KERNELS(add);
NUMBER_KERNELS(sub);
NUMBER_KERNELS(add_scaled);

static wn_formula sum_formula(const wn_problem *problem, const wn_kernels *unscaled, double sign) {
    wn_formula formula = wn_formula_of(problem, unscaled);
    if (formula.args[0] != 1)
        formula.kernels = &add_scaled_kernels;
    formula.args[0] *= sign;
    formula.ints[0] = wn_integer_bound(WN_I32, formula.args[0]);
    return formula;
}

FORMULA_VARIANT(add, sum_formula(problem, &add_kernels, 1));
FORMULA_VARIANT(sub, sum_formula(problem, &sub_kernels, -1));

NUMBER_KERNELS(mul);
INTEGER_KERNELS(mul_shifted);

static wn_formula product_formula(const wn_problem *problem) {
    const int64_t shift = wn_option(problem, "shift");
    wn_formula formula = wn_formula_of(problem, shift ? &mul_shifted_kernels : &mul_kernels);
    formula.ints[0] = shift;
    return formula;
}

FORMULA_VARIANT(mul, product_formula(problem));

NUMBER_KERNELS(maximum);
NUMBER_KERNELS(minimum);
FLOAT_KERNELS(maximum_number);
FLOAT_KERNELS(minimum_number);

static bool ignores_nan(const wn_problem *problem) {
    return wn_option(problem, "nan") && wn_dtype_is_float(wn_promoted_dtype(problem));
}

FORMULA_VARIANT(maximum, wn_formula_of(problem, ignores_nan(problem) ? &maximum_number_kernels : &maximum_kernels));
FORMULA_VARIANT(minimum, wn_formula_of(problem, ignores_nan(problem) ? &minimum_number_kernels : &minimum_kernels));

FLOAT_KERNELS(div);
NUMBER_KERNELS(div_trunc);
NUMBER_KERNELS(div_floor);
NUMBER_KERNELS(mod_trunc);
NUMBER_KERNELS(mod_floor);

static const wn_kernels *const quotients[] = {
    [WN_DIV_NONE] = &div_kernels, [WN_DIV_TRUNC] = &div_trunc_kernels, [WN_DIV_FLOOR] = &div_floor_kernels};
static const wn_kernels *const remainders[] = {
    [WN_MOD_FLOOR] = &mod_floor_kernels, [WN_MOD_TRUNC] = &mod_trunc_kernels};

FORMULA_VARIANT(div, wn_formula_of(problem, quotients[wn_option(problem, "rounding")]));
FORMULA_VARIANT(mod, wn_formula_of(problem, remainders[wn_option(problem, "rounding")]));

INTEGER_KERNELS(shift_right_arithmetic);
INTEGER_KERNELS(shift_right_logical);
INTEGER_KERNELS(shift_right_rounding);

static const wn_kernels *const right_shifts[] = {[WN_SHIFT_ARITHMETIC] = &shift_right_arithmetic_kernels,
                                                 [WN_SHIFT_LOGICAL] = &shift_right_logical_kernels,
                                                 [WN_SHIFT_ROUNDING] = &shift_right_rounding_kernels};

FORMULA_VARIANT(shift_right, wn_formula_on_bits(problem, right_shifts[wn_option(problem, "mode")]));
