/* The elementwise ops, casts and copies. */
#include "variants/vulkan/elementwise.h"

#include "ops/pattern.h"

extern const wn_shader wn_shader_arithmetic, wn_shader_functions, wn_shader_integers, wn_shader_moves;

const wn_knob wn_elementwise_knobs[2] = {WN_THREADS_KNOB, {"width", WN_VALUES(1, 4)}};

wn_status wn_launch_formula(wn_plan_builder *plan, const wn_formula *formula, const wn_plan_region regions[4],
                            const int *knobs) {
    const int width = knobs[1];
    const wn_shape *shape = &regions->layout.shape;
    wn_launch launch = {formula->shader, knobs[0], .may_fail = formula->may_fail, formula->copies};
    wn_operand operands[4] = {0};
    double loads = 0;
    for (int i = 0; i < 4 && wn_is_present(&regions[i].layout); i++) {
        operands[i] = wn_broadcast(&regions[i].layout, shape);
        launch.slots[i] = wn_slot_of((wn_plan_region){operands[i], regions[i].buffer}, width == 4 ? -1 : WN_NO_AXIS);
        loads += launch.slots[i].quads ? 3 : width;
    }
    launch.slots[0].written = true;
    struct elementwise_arguments given = {.first = formula->arguments[0], formula->arguments[1], formula->arguments[2]};
    const int rank = wn_set_walk(
        &given.walk, (const wn_operand *[]){operands, &operands[1], &operands[2], &operands[3]}, shape->rank);
    given.columns = given.walk.sizes[0][0];
    const int64_t items = wn_widen_walk(&given.walk, rank, width, given.along);
    given.items = (int32_t)items;
    launch.constants[RANK_CONSTANT] = rank;
    memcpy(&launch.constants[OWN_CONSTANT], (int32_t[]){width, formula->id, formula->option, formula->relu},
           4 * sizeof(int32_t));
    WN_ARGUMENTS(launch, given);
    return wn_launch_items(plan, &launch, items, (wn_toil){20.0 * rank + width * formula->operations, loads});
}

static wn_status launch_problem(const wn_problem *problem, const wn_formula *formula, const int *knobs,
                                wn_plan_builder *plan) {
    wn_plan_region regions[4] = {wn_output_region(problem, plan)};
    for (int i = 0; i < problem->input_count; i++)
        regions[1 + i] = wn_input_region(problem, plan, i);
    return wn_launch_formula(plan, formula, regions, knobs);
}

/* Formulas */

/* Shaders only widen their inputs, and round their result once. */
static bool converts_plainly(const wn_problem *problem, const wn_typing *typing) {
    const wn_dtype_set inputs = typing->compute == WN_F32 ? WN_DTYPES_SHADED : WN_DTYPE_BIT(WN_I32);
    const wn_dtype output = problem->outputs[0].dtype;
    bool plain = typing->result == WN_BOOL ? wn_dtype_in(output, WN_DTYPES_SHADED_OR_I32 | WN_DTYPES_BOOL)
                                           : output == typing->result && wn_dtype_in(output, inputs);
    for (int i = 0; i < problem->input_count; i++)
        plain &= wn_dtype_in(problem->inputs[i].dtype, inputs) &&
                 (typing->inputs[i] == problem->inputs[i].dtype || typing->inputs[i] == typing->compute);
    return plain && (typing->compute == WN_F32 || typing->compute == WN_I32);
}

static wn_status prepare_formula(const wn_problem *problem, const int *knobs, wn_plan_builder *plan,
                                 wn_formula formula) {
    const wn_typing typing = problem->op->pattern(problem);
    if (!converts_plainly(problem, &typing))
        return wn_decline(plan, "needs inputs and a result that are all f32 or f16, or all i32");
    if (wn_option(problem, "shift") || wn_option(problem, "saturate") || wn_option(problem, "input_zero_point") ||
        wn_option(problem, "output_zero_point"))
        return wn_decline(plan, "needs plain integers");
    double arguments[3];
    wn_elementwise_args(problem, arguments);
    for (int i = 0; i < 3; i++)
        formula.arguments[i] = (float)arguments[i];
    formula.relu = wn_option(problem, "act");
    formula.option =
        (int)(wn_option(problem, "nan") + wn_option(problem, "rounding") + wn_option(problem, "approximate"));
    if (formula.shader == &wn_shader_arithmetic && (formula.id == EXACT_ADD || formula.id == EXACT_SUB))
        formula.option = arguments[0] != 1;
    if (typing.compute == WN_I32) {
        formula.shader = &wn_shader_integers;
        formula.may_fail = problem->op->bad_data;
    }
    return launch_problem(problem, &formula, knobs, plan);
}

#define FORMULA(name, set, source, number, cost)                                                                       \
    static wn_status prepare_##name(const wn_problem *problem, const int *knobs, wn_plan_builder *plan) {              \
        return prepare_formula(problem, knobs, plan, (wn_formula){&(source), number, .operations = (cost)});           \
    }                                                                                                                  \
    VULKAN_VARIANT(name, #name, .dtypes = (set), .takes_strides = true, .knobs = WN_LIST(wn_elementwise_knobs),        \
                   prepare_##name)

#define NUMBER_VARIANT(name, id) FORMULA(name, WN_DTYPES_SHADED_OR_I32, wn_shader_arithmetic, EXACT_##id, 10)
#define FLOAT_VARIANT(name, id) FORMULA(name, WN_DTYPES_SHADED, wn_shader_arithmetic, EXACT_##id, 10)
#define FUNCTION_VARIANT(name, id) FORMULA(name, WN_DTYPES_SHADED, wn_shader_functions, FUNCTION_##id, 60)

NUMBER_VARIANT(abs, ABS);
NUMBER_VARIANT(neg, NEG);
NUMBER_VARIANT(sign, SIGN);
NUMBER_VARIANT(square, SQUARE);
NUMBER_VARIANT(relu, RELU);
FLOAT_VARIANT(clamp, CLAMP);
FLOAT_VARIANT(floor, FLOOR);
FLOAT_VARIANT(ceil, CEIL);
FLOAT_VARIANT(trunc, TRUNC);
FLOAT_VARIANT(round, ROUND);
FLOAT_VARIANT(sqrt, SQRT);
FLOAT_VARIANT(rsqrt, RSQRT);
FLOAT_VARIANT(reciprocal, RECIPROCAL);
FLOAT_VARIANT(leaky_relu, LEAKY_RELU);

NUMBER_VARIANT(add, ADD);
NUMBER_VARIANT(sub, SUB);
NUMBER_VARIANT(mul, MUL);
FLOAT_VARIANT(mul_add, MUL_ADD);
NUMBER_VARIANT(squared_difference, SQUARED_DIFFERENCE);
NUMBER_VARIANT(maximum, MAXIMUM);
NUMBER_VARIANT(minimum, MINIMUM);
FLOAT_VARIANT(prelu, PRELU);
NUMBER_VARIANT(div, DIV);
NUMBER_VARIANT(mod, MOD);
NUMBER_VARIANT(equal, EQUAL);
NUMBER_VARIANT(not_equal, NOT_EQUAL);
NUMBER_VARIANT(less, LESS);
NUMBER_VARIANT(less_equal, LESS_EQUAL);
NUMBER_VARIANT(greater, GREATER);
NUMBER_VARIANT(greater_equal, GREATER_EQUAL);

FUNCTION_VARIANT(exp, EXP);
FUNCTION_VARIANT(expm1, EXPM1);
FUNCTION_VARIANT(log, LOG);
FUNCTION_VARIANT(log1p, LOG1P);
FUNCTION_VARIANT(sin, SIN);
FUNCTION_VARIANT(cos, COS);
FUNCTION_VARIANT(tan, TAN);
FUNCTION_VARIANT(asin, ASIN);
FUNCTION_VARIANT(acos, ACOS);
FUNCTION_VARIANT(atan, ATAN);
FUNCTION_VARIANT(sinh, SINH);
FUNCTION_VARIANT(cosh, COSH);
FUNCTION_VARIANT(tanh, TANH);
FUNCTION_VARIANT(asinh, ASINH);
FUNCTION_VARIANT(acosh, ACOSH);
FUNCTION_VARIANT(atanh, ATANH);
FUNCTION_VARIANT(erf, ERF);
FUNCTION_VARIANT(sigmoid, SIGMOID);
FUNCTION_VARIANT(silu, SILU);
FUNCTION_VARIANT(gelu, GELU);
FUNCTION_VARIANT(hard_swish, HARD_SWISH);
FUNCTION_VARIANT(hard_sigmoid, HARD_SIGMOID);
FUNCTION_VARIANT(softplus, SOFTPLUS);
FUNCTION_VARIANT(mish, MISH);
FUNCTION_VARIANT(elu, ELU);
FUNCTION_VARIANT(pow, POW);
FUNCTION_VARIANT(atan2, ATAN2);

/* Moves */

static wn_status copy_with(wn_plan_builder *plan, wn_plan_region from, wn_plan_region to, bool unless_same,
                           const int *knobs) {
    from.layout = wn_broadcast(&from.layout, &to.layout.shape);
    if (wn_dtype_size(to.layout.dtype) == 8 && !(wn_see_as_words(&from.layout) && wn_see_as_words(&to.layout)))
        return wn_decline(plan, "needs a lower rank for elements of 8 bytes");
    wn_merge_dims((wn_operand *[]){&to.layout, &from.layout}, 2, 0);
    return wn_launch_formula(plan, &(wn_formula){&wn_shader_moves, MOVE_COPY, .copies = unless_same},
                             (wn_plan_region[4]){to, from}, knobs);
}

wn_status wn_launch_copy(wn_plan_builder *plan, wn_plan_region from, wn_plan_region to, bool unless_same) {
    return copy_with(plan, from, to, unless_same, (const int[]){128, 4});
}

static wn_status prepare_copy(const wn_problem *problem, const int *knobs, wn_plan_builder *plan) {
    return copy_with(plan, wn_input_region(problem, plan, 0), wn_output_region(problem, plan), false, knobs);
}

static wn_status prepare_select(const wn_problem *problem, const int *knobs, wn_plan_builder *plan) {
    const wn_dtype dtype = problem->outputs[0].dtype;
    if (problem->inputs[1].dtype != dtype || problem->inputs[2].dtype != dtype)
        return wn_decline(plan, "needs values of the result's dtype");
    return launch_problem(problem, &(wn_formula){&wn_shader_moves, MOVE_SELECT}, knobs, plan);
}

static wn_status prepare_cast(const wn_problem *problem, const int *knobs, wn_plan_builder *plan) {
    wn_plan_region regions[4] = {wn_output_region(problem, plan), wn_input_region(problem, plan, 0)};
    const wn_dtype from = regions[1].layout.dtype, to = regions[0].layout.dtype;
    const bool saturates = wn_option(problem, "saturate");
    if (!wn_dtype_in(to, WN_DTYPES_SHADED_OR_I32 | WN_DTYPES_BOOL))
        return wn_decline(plan, "needs a result in f32, f16, i32 or bool");
    if (saturates && !(wn_dtype_is_float(from) && to == WN_I32))
        return wn_decline(plan, "saturates only floats to i32");
    if (from == WN_I64) {
        regions[1].layout.dtype = WN_I32;
        for (int axis = 0; axis < regions[1].layout.shape.rank; axis++)
            regions[1].layout.strides[axis] *= 2;
        regions[2] = regions[1];
        regions[2].buffer.offset += (ptrdiff_t)sizeof(int32_t);
    }
    const wn_formula formula = {&wn_shader_moves, MOVE_CAST, (int)wn_option(problem, "rounding"), saturates,
                                .operations = 10};
    return wn_launch_formula(plan, &formula, regions, knobs);
}

#define MOVING_VARIANT(name, set)                                                                                      \
    VULKAN_VARIANT(name, #name, .dtypes = (set), .takes_strides = true, .knobs = WN_LIST(wn_elementwise_knobs),        \
                   prepare_##name)

MOVING_VARIANT(copy, 0);
MOVING_VARIANT(select, WN_DTYPES_SHADED_OR_I32);
MOVING_VARIANT(cast, WN_DTYPES_SHADED_OR_I32 | WN_DTYPES_BOOL | WN_DTYPE_BIT(WN_I64));
