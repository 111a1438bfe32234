/* Elementwise ops of one input. The tolerances of exp, log, sigmoid, tanh, erf and rsqrt are TOSA's. */
#include <math.h>

#include "ops/elementwise.h"
#include "ops/testing.h"

/* Past this size of input every function here has settled, so its bound stops growing. */
static double input_size(wn_expectation expected) {
    return fmin(fabs(expected.input), 104);
}

static double relative(double epsilons, wn_expectation expected) {
    return epsilons * WN_F32_EPSILON * fabs(expected.value) + WN_F32_TINY;
}

#define TOLERANCE(name, bound)                                                                                         \
    static double name##_tolerance(const wn_problem *problem, wn_expectation e) {                                      \
        (void)problem, (void)e;                                                                                        \
        return bound;                                                                                                  \
    }

TOLERANCE(exp, relative(3 + 2 * input_size(e), e))
TOLERANCE(log, fmax(relative(5, e), WN_F32_EPSILON / 2))
TOLERANCE(sigmoid, relative(2 * (1 + input_size(e)), e))
TOLERANCE(tanh, fmax(relative(4 * (3 + 2 * input_size(e)), e), WN_F32_EPSILON / 2))
TOLERANCE(erf, wn_ulps(5, e.value) + WN_F32_TINY)
TOLERANCE(rsqrt, wn_ulps(2, e.value))
TOLERANCE(reciprocal, wn_ulps(1, e.value) + WN_F32_TINY)
/* These are x times a gate from 0 to 1, which is off by a few roundings of 1 until it is shut. */
TOLERANCE(gate, relative(2, e) + 2 * WN_F32_EPSILON * fmin(fabs(e.input), 16))
TOLERANCE(hard_sigmoid, WN_F32_EPSILON *(1 + fabsf(problem->attributes[1].floats[0])))

#define UNARY_OP(id, set, values, ...)                                                                                 \
    WN_OP(id, WN_ELEMENTWISE, .inputs = {{"x", set, .in_place = true}}, .infer = wn_infer_elementwise,                 \
          .make_input = values, .make_problem = wn_elementwise_problem, __VA_ARGS__)

static const char *const approximations[] = {"none", "tanh", NULL};

UNARY_OP(abs, WN_DTYPES_REAL, wn_elementwise_input, .tolerance = NULL);
UNARY_OP(neg, WN_DTYPES_REAL, wn_elementwise_input, .tolerance = NULL);
UNARY_OP(relu, WN_DTYPES_REAL, wn_elementwise_input, .tolerance = NULL);
UNARY_OP(floor, WN_DTYPES_FLOAT, wn_elementwise_input, .tolerance = NULL);
UNARY_OP(ceil, WN_DTYPES_FLOAT, wn_elementwise_input, .tolerance = NULL);
UNARY_OP(sqrt, WN_DTYPES_FLOAT, wn_positive_input, .tolerance = NULL);
UNARY_OP(rsqrt, WN_DTYPES_FLOAT, wn_positive_input, .tolerance = rsqrt_tolerance);
UNARY_OP(reciprocal, WN_DTYPES_FLOAT, wn_positive_input, .tolerance = reciprocal_tolerance);
UNARY_OP(exp, WN_DTYPES_FLOAT, wn_elementwise_input, .tolerance = exp_tolerance);
UNARY_OP(log, WN_DTYPES_FLOAT, wn_positive_input, .tolerance = log_tolerance);
UNARY_OP(erf, WN_DTYPES_FLOAT, wn_elementwise_input, .tolerance = erf_tolerance);
UNARY_OP(sigmoid, WN_DTYPES_FLOAT, wn_elementwise_input, .tolerance = sigmoid_tolerance);
UNARY_OP(tanh, WN_DTYPES_FLOAT, wn_elementwise_input, .tolerance = tanh_tolerance);
UNARY_OP(silu, WN_DTYPES_FLOAT, wn_elementwise_input, .tolerance = gate_tolerance);
UNARY_OP(hard_swish, WN_DTYPES_FLOAT, wn_elementwise_input, .tolerance = gate_tolerance);
UNARY_OP(gelu, WN_DTYPES_FLOAT, wn_elementwise_input, .tolerance = gate_tolerance,
         .attributes = {WN_WORD_ATTRIBUTE("approximate", approximations)});
UNARY_OP(hard_sigmoid, WN_DTYPES_FLOAT, wn_elementwise_input, .tolerance = hard_sigmoid_tolerance,
         .attributes = {WN_FLOAT_ATTRIBUTE("alpha", 0.2F), WN_FLOAT_ATTRIBUTE("beta", 0.5F)});
UNARY_OP(leaky_relu, WN_DTYPES_FLOAT, wn_elementwise_input, .attributes = {WN_FLOAT_ATTRIBUTE("alpha", 0.01F)});
UNARY_OP(clamp, WN_DTYPES_FLOAT, wn_elementwise_input,
         .attributes = {WN_FLOAT_ATTRIBUTE("min", -INFINITY), WN_FLOAT_ATTRIBUTE("max", INFINITY)});
UNARY_OP(logical_not, WN_DTYPES_BOOL, wn_elementwise_input, .tolerance = NULL);

static wn_status infer_cast(wn_problem *problem, wn_error *error) {
    if (!wn_is_present(&problem->outputs[0]))
        return wn_fail(error, WN_ERROR_ARGUMENT, "the output's dtype is missing; add one such as out=f32");
    return wn_infer_broadcast(problem, problem->outputs[0].dtype, error);
}

static void cast_problem(wn_problem *problem, wn_dtype dtype, wn_random *random) {
    wn_elementwise_problem(problem, dtype, random);
    problem->outputs[0].dtype = wn_one_in(random, 2) ? WN_F32 : (wn_dtype)wn_random_int(random, 1, WN_DTYPE_COUNT - 1);
}

WN_OP(cast, WN_ELEMENTWISE, .inputs = {{"x", WN_DTYPES_ALL}}, .infer = infer_cast, .make_input = wn_elementwise_input,
      .make_problem = cast_problem);
