/* The references of the elementwise ops: a formula for floats, one for integers, and a row below. */
#include "ops/pattern.h"
#include "variants/portable/formulas.h"
#include "variants/portable/portable.h"

/* What a formula may need beside its inputs. */
typedef struct terms {
    const wn_problem *problem;
    wn_typing typing;
    double args[3]; /* the float attributes */
    bool relu;
} terms;

typedef struct formula {
    double (*of_floats)(double a, double b, double c, const terms *t);
    int64_t (*of_ints)(int64_t a, int64_t b, int64_t c, const terms *t);
    bool divides; /* integers must not have a b of 0 */
} formula;

/* Each step of an exact formula rounds to the compute type. */
static double rounded(const terms *t, double value) {
    return t->typing.compute == WN_F32 ? (float)value : value;
}

/* One element of each input gives one of the result's dtype. */
static wn_status apply(const formula *f, const terms *t, const void *const *inputs, void *result) {
    const bool floats = wn_dtype_is_float(t->typing.compute);
    double x[3] = {0};
    int64_t n[3] = {0};
    for (int i = 0; i < t->problem->input_count; i++) {
        int64_t converted;
        wn_convert(t->problem->inputs[i].dtype, inputs[i], 0, t->typing.inputs[i], &converted, 0);
        if (floats)
            x[i] = wn_load_float(t->typing.inputs[i], &converted, 0);
        else
            n[i] = wn_load_int(t->typing.inputs[i], &converted, 0);
    }
    if (floats) {
        const double value = f->of_floats(x[0], x[1], x[2], t);
        wn_store_float(t->typing.result, result, 0, t->problem->op->tolerance ? value : rounded(t, value));
    } else if (f->divides && n[1] == 0) {
        return WN_ERROR_DATA;
    } else {
        wn_store_int(t->typing.result, result, 0, f->of_ints(n[0], n[1], n[2], t));
    }
    if (t->relu && wn_load_float(t->typing.result, result, 0) < 0)
        wn_store_int(t->typing.result, result, 0, 0);
    return WN_OK;
}

static wn_status evaluate(const wn_work *work, int64_t begin, int64_t end) {
    const wn_reference *p = work->params;
    const wn_problem *problem = &p->problem;
    const wn_operand *output = &problem->outputs[0];
    terms t = {problem, problem->op->pattern(problem), .relu = wn_option(problem, "act")};
    wn_elementwise_args(problem, t.args);
    wn_operand inputs[3] = {0};
    for (int i = 0; i < problem->input_count; i++)
        inputs[i] = wn_broadcast(&problem->inputs[i], &output->shape);

    for (int64_t index = begin; index < end; index++) {
        const void *elements[3] = {0};
        for (int i = 0; i < problem->input_count; i++)
            elements[i] =
                (char *)work->buffers[i] + wn_offset_of(&inputs[i], index) * (int64_t)wn_dtype_size(inputs[i].dtype);
        int64_t result;
        WN_TRY(apply(p->formula, &t, elements, &result));
        wn_convert(t.typing.result, &result, 0, output->dtype, work->buffers[problem->input_count],
                   wn_offset_of(output, index));
    }
    return WN_OK;
}

static int64_t option(const terms *t, int attribute) {
    return t->problem->attributes[attribute].ints[0];
}

/* Floats */

static double activated(wn_activation_kind kind, const terms *t, double x) {
    return wn_activate(kind, (const float[]){(float)t->args[0], (float)t->args[1]}, x);
}

static double softplus(double x) {
    return wn_larger(x, 0) + log1p(exp(-fabs(x)));
}

static double floored_remainder(double a, double b) {
    const double rest = fmod(a, b);
    return rest == 0 ? copysign(0, b) : (rest < 0) != (b < 0) ? rest + b : rest;
}

/* As Python's: the quotient that goes with the floored remainder, where floor(a / b) could be one too large. */
static double floored_quotient(const terms *t, double a, double b) {
    const double rest = fmod(a, b), whole = rounded(t, rounded(t, a - rest) / b);
    const double near = rest != 0 && (rest < 0) != (b < 0) ? rounded(t, whole - 1) : whole;
    if (b == 0 || near == 0)
        return b == 0 ? a / b : copysign(0, a / b);
    return near - floor(near) > 0.5 ? floor(near) + 1 : floor(near);
}

static double float_quotient(const terms *t, double a, double b) {
    if (option(t, 0) == WN_DIV_FLOOR)
        return floored_quotient(t, a, b);
    return option(t, 0) == WN_DIV_TRUNC ? trunc(rounded(t, a / b)) : a / b;
}

/* Integers. They wrap, and an int64_t holds a u64 as its bits. */

static int64_t plus(int64_t a, int64_t b) {
    return (int64_t)((uint64_t)a + (uint64_t)b);
}

static int64_t times(int64_t a, int64_t b) {
    return (int64_t)((uint64_t)a * (uint64_t)b);
}

static int64_t minus(int64_t a, int64_t b) {
    return plus(a, times(b, -1));
}

static bool below(const terms *t, int64_t a, int64_t b) {
    return t->typing.compute == WN_U64 ? (uint64_t)a < (uint64_t)b : a < b;
}

static int64_t larger(const terms *t, int64_t a, int64_t b) {
    return below(t, a, b) ? b : a;
}

static int64_t smaller(const terms *t, int64_t a, int64_t b) {
    return below(t, a, b) ? a : b;
}

static int64_t bound(const terms *t, int which) {
    return wn_integer_bound(t->typing.result, t->args[which]);
}

static int64_t negated(const terms *t, int64_t x) {
    const int64_t y = minus(option(t, 1) + option(t, 2), x);
    return option(t, 0) ? wn_min(wn_max(y, wn_dtype_lowest(t->typing.result)), wn_dtype_highest(t->typing.result)) : y;
}

static int64_t quotient(const terms *t, int64_t a, int64_t b, bool floored) {
    if (t->typing.compute == WN_U64)
        return (int64_t)((uint64_t)a / (uint64_t)b);
    return b == -1 ? minus(0, a) : a / b - (floored && a % b != 0 && (a < 0) != (b < 0));
}

/* A negative power is a fraction, which truncates to 0 unless the base is 1 or -1. */
static int64_t power(const terms *t, int64_t base, int64_t exponent) {
    if (below(t, exponent, 0) && base != 1 && base != -1)
        return 0;
    int64_t result = 1;
    for (uint64_t bits = (uint64_t)exponent; bits; bits >>= 1, base = times(base, base))
        result = bits & 1 ? times(result, base) : result;
    return result;
}

static uint64_t own_bits(const terms *t, int64_t x) {
    return (uint64_t)x & UINT64_MAX >> (64 - wn_dtype_bits(t->typing.result));
}

static int64_t leading_zeros(const terms *t, int64_t x) {
    int64_t count = wn_dtype_bits(t->typing.result);
    for (uint64_t bits = own_bits(t, x); bits; bits >>= 1)
        count--;
    return count;
}

/* A negative count moves every bit out, as a large one does. */
static int64_t shifted_right(const terms *t, int64_t x, int64_t count, int64_t mode) {
    if (mode == WN_SHIFT_ROUNDING && count != 0) {
        const int64_t doubled = shifted_right(t, x, minus(count, 1), WN_SHIFT_ARITHMETIC);
        return plus(shifted_right(t, doubled, 1, WN_SHIFT_ARITHMETIC), doubled & 1);
    }
    const uint64_t fill = mode != WN_SHIFT_LOGICAL && below(t, x, 0) ? UINT64_MAX : 0;
    const uint64_t bits = mode == WN_SHIFT_LOGICAL ? own_bits(t, x) : (uint64_t)x;
    return (int64_t)((uint64_t)count < 64 ? ((bits ^ fill) >> count) ^ fill : fill);
}

#define FORMULA(id, float_result, int_result, is_division)                                                             \
    static double id##_of_floats(double a, double b, double c, const terms *t) {                                       \
        (void)a, (void)b, (void)c, (void)t;                                                                            \
        return float_result;                                                                                           \
    }                                                                                                                  \
    static int64_t id##_of_ints(int64_t a, int64_t b, int64_t c, const terms *t) {                                     \
        (void)a, (void)b, (void)c, (void)t;                                                                            \
        return int_result;                                                                                             \
    }                                                                                                                  \
    static wn_status prepare_##id(const wn_problem *problem, const int *knobs, wn_plan_builder *plan) {                \
        static const formula own = {id##_of_floats, id##_of_ints, is_division};                                        \
        (void)knobs;                                                                                                   \
        return wn_add_reference(problem, plan, evaluate, wn_elements(&problem->outputs[0]), 60, &own);                 \
    }                                                                                                                  \
    PORTABLE_VARIANT(id, #id, .reference = true, .takes_strides = true, .prepare = prepare_##id)

#define NUMBER_VARIANT(id, float_result, int_result) FORMULA(id, float_result, int_result, false)
#define DIVIDING_VARIANT(id, float_result, int_result) FORMULA(id, float_result, int_result, true)
#define FLOAT_VARIANT(id, result) FORMULA(id, result, 0, false)
#define INTEGER_VARIANT(id, result) FORMULA(id, 0, result, false)
#define LIBM_VARIANT(id) FLOAT_VARIANT(id, id(a))

NUMBER_VARIANT(abs, fabs(a), below(t, a, 0) ? minus(0, a) : a);
NUMBER_VARIANT(neg, -a, negated(t, a));
NUMBER_VARIANT(sign, isnan(a) ? a : (a > 0) - (a < 0), below(t, 0, a) - below(t, a, 0));
NUMBER_VARIANT(square, (a * a), times(a, a));
NUMBER_VARIANT(relu, wn_larger(a, 0), larger(t, a, 0));
NUMBER_VARIANT(clamp, activated(WN_ACT_CLAMP, t, isnan(a) && option(t, 2) ? -INFINITY : a),
               smaller(t, larger(t, a, bound(t, 0)), bound(t, 1)));
NUMBER_VARIANT(floor, floor(a), a);
NUMBER_VARIANT(ceil, ceil(a), a);
NUMBER_VARIANT(trunc, trunc(a), a);
NUMBER_VARIANT(round, nearbyint(a), a);
FLOAT_VARIANT(isinf, isinf(a) != 0);
FLOAT_VARIANT(isnan, isnan(a) != 0);

LIBM_VARIANT(sqrt);
LIBM_VARIANT(exp);
LIBM_VARIANT(expm1);
LIBM_VARIANT(log);
LIBM_VARIANT(log2);
LIBM_VARIANT(log10);
LIBM_VARIANT(log1p);
LIBM_VARIANT(sin);
LIBM_VARIANT(cos);
LIBM_VARIANT(tan);
LIBM_VARIANT(asin);
LIBM_VARIANT(acos);
LIBM_VARIANT(atan);
LIBM_VARIANT(sinh);
LIBM_VARIANT(cosh);
LIBM_VARIANT(tanh);
LIBM_VARIANT(asinh);
LIBM_VARIANT(acosh);
LIBM_VARIANT(atanh);
LIBM_VARIANT(erf);
FLOAT_VARIANT(rsqrt, 1 / sqrt(a));
FLOAT_VARIANT(reciprocal, 1 / a);

FLOAT_VARIANT(sigmoid, activated(WN_ACT_SIGMOID, t, a));
FLOAT_VARIANT(silu, activated(WN_ACT_SILU, t, a));
FLOAT_VARIANT(hard_swish, activated(WN_ACT_HARD_SWISH, t, a));
FLOAT_VARIANT(hard_sigmoid, activated(WN_ACT_HARD_SIGMOID, t, a));
FLOAT_VARIANT(leaky_relu, activated(WN_ACT_LEAKY_RELU, t, a));
FLOAT_VARIANT(gelu, activated(option(t, 0) ? WN_ACT_GELU_TANH : WN_ACT_GELU, t, a));
FLOAT_VARIANT(elu, a > 0 ? t->args[1] * a : t->args[0] * t->args[1] * expm1(t->args[2] * a));
FLOAT_VARIANT(softplus, softplus(a));
FLOAT_VARIANT(mish, tanh(softplus(a)) * a);

NUMBER_VARIANT(add, a + rounded(t, t->args[0] * b), plus(a, times((int64_t)t->args[0], b)));
NUMBER_VARIANT(sub, a - rounded(t, t->args[0] * b), minus(a, times((int64_t)t->args[0], b)));
NUMBER_VARIANT(mul, (a * b), shifted_right(t, times(a, b), option(t, 1), WN_SHIFT_ROUNDING));
NUMBER_VARIANT(mul_add, rounded(t, (a * b)) + c, plus(times(a, b), c));
NUMBER_VARIANT(squared_difference, rounded(t, a - b) * rounded(t, a - b), times(minus(a, b), minus(a, b)));
NUMBER_VARIANT(maximum, option(t, 0) ? (isnan(a) || b > a ? b : a) : wn_larger(a, b), larger(t, a, b));
NUMBER_VARIANT(minimum, option(t, 0) ? (isnan(a) || b < a ? b : a) : wn_smaller(a, b), smaller(t, a, b));
NUMBER_VARIANT(prelu, a < 0 ? a * b : a, below(t, a, 0) ? times(a, b) : a);
NUMBER_VARIANT(pow, pow(a, b), power(t, a, b));
FLOAT_VARIANT(atan2, atan2(a, b));
DIVIDING_VARIANT(div, float_quotient(t, a, b), quotient(t, a, b, option(t, 0) == WN_DIV_FLOOR));
DIVIDING_VARIANT(mod, option(t, 0) == WN_MOD_FLOOR ? floored_remainder(a, b) : fmod(a, b),
                 minus(a, times(quotient(t, a, b, option(t, 0) == WN_MOD_FLOOR), b)));

INTEGER_VARIANT(bitwise_not, ~a);
INTEGER_VARIANT(bitwise_and, (a & b));
INTEGER_VARIANT(bitwise_or, a | b);
INTEGER_VARIANT(bitwise_xor, a ^ b);
INTEGER_VARIANT(clz, leading_zeros(t, a));
INTEGER_VARIANT(shift_left, (uint64_t)b < 64 ? (int64_t)((uint64_t)a << b) : 0);
INTEGER_VARIANT(shift_right, shifted_right(t, a, b, option(t, 0)));

NUMBER_VARIANT(equal, a == b, a == b);
NUMBER_VARIANT(not_equal, a != b, a != b);
NUMBER_VARIANT(less, a < b, below(t, a, b));
NUMBER_VARIANT(less_equal, a <= b, !below(t, b, a));
NUMBER_VARIANT(greater, a > b, below(t, b, a));
NUMBER_VARIANT(greater_equal, a >= b, !below(t, a, b));
INTEGER_VARIANT(logical_not, !a);
INTEGER_VARIANT(logical_and, a &&b);
INTEGER_VARIANT(logical_or, a || b);
INTEGER_VARIANT(logical_xor, a != b);
NUMBER_VARIANT(select, a > 0 ? b : c, a > 0 ? b : c);
