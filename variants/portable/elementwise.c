/* The references of the elementwise ops: a formula for floats, one for integers, and a row below. */
#include "ops/elementwise.h"
#include "variants/portable/formulas.h"
#include "variants/portable/portable.h"

typedef struct formula {
    double (*of_floats)(double a, double b, double c, const wn_problem *problem);
    int64_t (*of_ints)(int64_t a, int64_t b, int64_t c);
    bool divides; /* integers must not have a b of 0 */
} formula;

static wn_status evaluate(const wn_work *work, int64_t begin, int64_t end) {
    const wn_reference *p = work->params;
    const wn_problem *problem = &p->problem;
    const formula *f = p->formula;
    const wn_operand *output = &problem->outputs[0];
    const bool floats = wn_dtype_is_float(wn_problem_dtype(problem));
    wn_operand inputs[3] = {0};
    for (int i = 0; i < problem->input_count; i++)
        inputs[i] = wn_broadcast(&problem->inputs[i], &output->shape);

    void *target = work->buffers[problem->input_count];
    for (int64_t index = begin; index < end; index++) {
        double x[3] = {0};
        int64_t n[3] = {0};
        for (int i = 0; i < problem->input_count; i++) {
            if (floats)
                x[i] = wn_load_float(inputs[i].dtype, work->buffers[i], wn_offset_of(&inputs[i], index));
            else
                n[i] = wn_load_int(inputs[i].dtype, work->buffers[i], wn_offset_of(&inputs[i], index));
        }
        if (floats)
            wn_store_float(output->dtype, target, wn_offset_of(output, index), f->of_floats(x[0], x[1], x[2], problem));
        else if (f->divides && n[1] == 0)
            return WN_ERROR_DATA;
        else
            wn_store_int(output->dtype, target, wn_offset_of(output, index), f->of_ints(n[0], n[1], n[2]));
    }
    return WN_OK;
}

static double activated(wn_activation_kind kind, const wn_problem *problem, double x) {
    float args[2];
    wn_elementwise_args(problem, args);
    return wn_activate(kind, args, x);
}

/* Integers wrap. */
static int64_t wrapped(uint64_t value) {
    return (int64_t)value;
}

#define FORMULA(id, float_result, int_result, is_division)                                                             \
    static double id##_of_floats(double a, double b, double c, const wn_problem *problem) {                            \
        (void)b, (void)c, (void)problem;                                                                               \
        return float_result;                                                                                           \
    }                                                                                                                  \
    static int64_t id##_of_ints(int64_t a, int64_t b, int64_t c) {                                                     \
        (void)a, (void)b, (void)c;                                                                                     \
        return int_result;                                                                                             \
    }                                                                                                                  \
    static wn_status prepare_##id(const wn_problem *problem, const int *knobs, wn_plan_builder *plan) {                \
        static const formula own = {id##_of_floats, id##_of_ints, is_division};                                        \
        (void)knobs;                                                                                                   \
        return wn_add_reference(problem, plan, evaluate, wn_elements(&problem->outputs[0]), 20, &own);                 \
    }                                                                                                                  \
    REFERENCE_VARIANT(id, prepare_##id)

#define NUMBER_VARIANT(id, float_result, int_result) FORMULA(id, float_result, int_result, false)
#define DIVIDING_VARIANT(id, float_result, int_result) FORMULA(id, float_result, int_result, true)
#define FLOAT_VARIANT(id, result) FORMULA(id, result, 0, false)
#define ANY_VARIANT(id, result) FORMULA(id, result, result, false)

ANY_VARIANT(cast, a);
NUMBER_VARIANT(abs, fabs(a), a < 0 ? wrapped(0 - (uint64_t)a) : a);
NUMBER_VARIANT(neg, -a, wrapped(0 - (uint64_t)a));
NUMBER_VARIANT(relu, wn_larger(a, 0), wn_max(a, 0));
FLOAT_VARIANT(floor, floor(a));
FLOAT_VARIANT(ceil, ceil(a));
FLOAT_VARIANT(sqrt, sqrt(a));
FLOAT_VARIANT(rsqrt, 1 / sqrt(a));
FLOAT_VARIANT(reciprocal, 1 / a);
FLOAT_VARIANT(exp, exp(a));
FLOAT_VARIANT(log, log(a));
FLOAT_VARIANT(erf, erf(a));
FLOAT_VARIANT(tanh, tanh(a));
FLOAT_VARIANT(sigmoid, activated(WN_ACT_SIGMOID, problem, a));
FLOAT_VARIANT(silu, activated(WN_ACT_SILU, problem, a));
FLOAT_VARIANT(hard_swish, activated(WN_ACT_HARD_SWISH, problem, a));
FLOAT_VARIANT(hard_sigmoid, activated(WN_ACT_HARD_SIGMOID, problem, a));
FLOAT_VARIANT(leaky_relu, activated(WN_ACT_LEAKY_RELU, problem, a));
FLOAT_VARIANT(clamp, activated(WN_ACT_CLAMP, problem, a));
FLOAT_VARIANT(gelu, activated(problem->attributes[0].ints[0] ? WN_ACT_GELU_TANH : WN_ACT_GELU, problem, a));

NUMBER_VARIANT(add, a + b, wrapped((uint64_t)a + (uint64_t)b));
NUMBER_VARIANT(sub, a - b, wrapped((uint64_t)a - (uint64_t)b));
NUMBER_VARIANT(mul, (a * b), wrapped((uint64_t)a *(uint64_t)b));
DIVIDING_VARIANT(div, a / b, b == -1 ? wrapped(0 - (uint64_t)a) : a / b);
NUMBER_VARIANT(maximum, wn_larger(a, b), wn_max(a, b));
NUMBER_VARIANT(minimum, wn_smaller(a, b), wn_min(a, b));
FLOAT_VARIANT(prelu, a < 0 ? a * b : a);
FLOAT_VARIANT(pow, pow(a, b));

ANY_VARIANT(equal, a == b);
ANY_VARIANT(less, a < b);
ANY_VARIANT(less_equal, a <= b);
ANY_VARIANT(greater, a > b);
ANY_VARIANT(greater_equal, a >= b);
ANY_VARIANT(logical_not, a == 0);
ANY_VARIANT(logical_and, a != 0 && b != 0);
ANY_VARIANT(logical_or, a != 0 || b != 0);
ANY_VARIANT(logical_xor, (a != 0) != (b != 0));
ANY_VARIANT(select, a != 0 ? b : c);
