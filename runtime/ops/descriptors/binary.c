/* Elementwise ops of two and three inputs, which broadcast. */
#include <math.h>

#include "ops/elementwise.h"
#include "ops/testing.h"

static wn_status infer_comparison(wn_problem *problem, wn_error *error) {
    return wn_infer_broadcast(problem, WN_BOOL, error);
}

static void nonzero_divisor(const wn_problem *problem, int input, wn_round round, wn_random *random, void *data) {
    wn_elementwise_input(problem, input, round, random, data);
    const wn_operand *operand = &problem->inputs[input];
    const bool zero_is_fine = input == 0 || (wn_dtype_is_float(operand->dtype) && round == WN_ROUND_EXTREME);
    for (int64_t i = zero_is_fine ? 0 : wn_elements(operand); i-- > 0;)
        if (wn_load_float(operand->dtype, data, i) == 0)
            wn_store_int(operand->dtype, data, i, 1);
}

static int integer_zero(const wn_problem *problem, int64_t values[2]) {
    values[0] = 0;
    return !wn_dtype_is_float(wn_problem_dtype(problem));
}

/* As for exp, whose argument here is the logarithm of the result. */
static double pow_tolerance(const wn_problem *problem, wn_expectation expected) {
    (void)problem;
    const double size = fmax(fabs(expected.value), WN_F32_TINY);
    return (3 + 2 * fabs(log(size))) * WN_F32_EPSILON * size + WN_F32_TINY;
}

#define BINARY_OP(id, set, inference, ...)                                                                             \
    WN_OP(id, WN_ELEMENTWISE, .inputs = {{"a", set, .in_place = true}, {"b", .in_place = true}}, .infer = inference,   \
          .make_problem = wn_elementwise_problem, __VA_ARGS__)
#define ARITHMETIC_OP(id, set) BINARY_OP(id, set, wn_infer_elementwise, .make_input = wn_elementwise_input)
#define COMPARISON_OP(id, set) BINARY_OP(id, set, infer_comparison, .make_input = wn_elementwise_input)

ARITHMETIC_OP(add, WN_DTYPES_REAL);
ARITHMETIC_OP(sub, WN_DTYPES_REAL);
ARITHMETIC_OP(mul, WN_DTYPES_REAL);
ARITHMETIC_OP(maximum, WN_DTYPES_REAL);
ARITHMETIC_OP(minimum, WN_DTYPES_REAL);
ARITHMETIC_OP(prelu, WN_DTYPES_FLOAT);
BINARY_OP(div, WN_DTYPES_REAL, wn_infer_elementwise, .make_input = nonzero_divisor, .bad_values = integer_zero,
          .bad_data = "an integer is divided by zero");
BINARY_OP(pow, WN_DTYPES_FLOAT, wn_infer_elementwise, .make_input = wn_positive_input, .tolerance = pow_tolerance);

COMPARISON_OP(equal, WN_DTYPES_ALL);
COMPARISON_OP(less, WN_DTYPES_REAL);
COMPARISON_OP(less_equal, WN_DTYPES_REAL);
COMPARISON_OP(greater, WN_DTYPES_REAL);
COMPARISON_OP(greater_equal, WN_DTYPES_REAL);
COMPARISON_OP(logical_and, WN_DTYPES_BOOL);
COMPARISON_OP(logical_or, WN_DTYPES_BOOL);
COMPARISON_OP(logical_xor, WN_DTYPES_BOOL);

WN_OP(select, WN_ELEMENTWISE, .typed_input = 1,
      .inputs = {{"condition", WN_DTYPES_BOOL}, {"a", WN_DTYPES_ALL, .in_place = true}, {"b", .in_place = true}},
      .infer = wn_infer_elementwise, .make_input = wn_elementwise_input, .make_problem = wn_elementwise_problem);
