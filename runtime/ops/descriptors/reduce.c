/* Reductions over any set of axes, which stay in the output with size 1. No axes means all of them. */
#include <math.h>

#include "ops/axes.h"
#include "ops/testing.h"

static void set_axes(wn_problem *problem, unsigned axes) {
    wn_attribute_value *listed = &problem->attributes[0];
    *listed = (wn_attribute_value){0};
    for (int i = 0; i < problem->inputs[0].shape.rank; i++) {
        if (axes >> i & 1) {
            listed->ints[listed->count++] = i;
            problem->outputs[0].shape.dims[i] = 1;
        }
    }
}

static wn_status infer(wn_problem *problem, wn_error *error) {
    wn_attribute_value *listed = &problem->attributes[0];
    for (int i = 0; i < listed->count; i++)
        WN_TRY(wn_resolve_axis(&problem->inputs[0], &listed->ints[i], error));
    problem->outputs[0] = problem->inputs[0];
    set_axes(problem, listed->count ? wn_axes_of(problem) : ~0U);
    wn_make_dense(&problem->outputs[0]);
    return WN_OK;
}

static void simplify(wn_problem *problem) {
    wn_operand *x = &problem->inputs[0], *output = &problem->outputs[0];
    if (wn_elements(x) == 0)
        return;
    const unsigned axes = x->shape.rank ? wn_axes_of(problem) : 1;
    *output = wn_broadcast(output, &x->shape);
    set_axes(problem, wn_merge_dims((wn_operand *[]){x, output}, 2, axes));
}

static double term_count(const wn_problem *problem) {
    return (double)wn_elements(&problem->inputs[0]) / (double)wn_max(wn_elements(&problem->outputs[0]), 1);
}

static void signed_terms(const wn_problem *problem, wn_round round, wn_random *random, void *data) {
    wn_fill_terms(problem->inputs, round == WN_ROUND_TURNED ? -1 : 1, random, data);
}

/* Terms this far from both ends of a sum are left out of its extreme round. */
#define EDGE_TERMS 256

/* The turned round has one sign throughout, on which a lone accumulator drifts. The extreme one has terms only near the
 * ends of each sum, so that however long that is, its tolerance stays too small to hide a dropped tail. */
static void sum_input(const wn_problem *problem, int input, wn_round round, wn_random *random, void *data) {
    const wn_operand *x = &problem->inputs[input];
    signed_terms(problem, round, random, data);
    wn_operand places = {.shape = x->shape}; /* its offsets count the terms of a sum */
    int64_t terms = 1;
    for (int axis = x->shape.rank - 1; axis >= 0; axis--) {
        places.strides[axis] = wn_axes_of(problem) >> axis & 1 ? terms : 0;
        terms *= places.strides[axis] ? wn_dim(x, axis) : 1;
    }
    for (int64_t i = round != WN_ROUND_ORDINARY && wn_dtype_is_float(x->dtype) ? wn_elements(x) : 0; i-- > 0;) {
        if (round == WN_ROUND_TURNED)
            wn_store_float(x->dtype, data, i, -fabs(wn_load_float(x->dtype, data, i)));
        else if (wn_min(wn_offset_of(&places, i), terms - 1 - wn_offset_of(&places, i)) >= EDGE_TERMS)
            wn_store_float(x->dtype, data, i, 0);
    }
    if (round == WN_ROUND_EXTREME && wn_elements(problem->outputs) > 1)
        wn_plant_nan(x, random, data);
}

/* A random maximum hardly ever lies in a tail, so the first two rounds rise and fall: it is the last, then the first.
 */
static void extremum_input(const wn_problem *problem, int input, wn_round round, wn_random *random, void *data) {
    const wn_operand *x = &problem->inputs[input];
    signed_terms(problem, round, random, data);
    if (round == WN_ROUND_EXTREME)
        wn_plant_nan(x, random, data);
    for (int64_t i = round != WN_ROUND_EXTREME && wn_dtype_is_float(x->dtype) ? wn_elements(x) : 0; i-- > 0;)
        wn_store_float(x->dtype, data, i, (double)(round == WN_ROUND_TURNED ? -1 - i : 1 + i));
}

/* Factors near enough to 1 that the product stays in range. */
static void product_input(const wn_problem *problem, int input, wn_round round, wn_random *random, void *data) {
    const wn_operand *x = &problem->inputs[input];
    signed_terms(problem, round, random, data);
    if (round == WN_ROUND_EXTREME)
        wn_plant_nan(x, random, data);
    const double spread = 1 / sqrt(4 + term_count(problem));
    for (int64_t i = wn_dtype_is_float(x->dtype) ? wn_elements(x) : 0; i-- > 0;) {
        const double term = wn_load_float(x->dtype, data, i);
        wn_store_float(x->dtype, data, i, copysign(1 + term * spread, wn_random_term(random)));
    }
}

static void make_problem(wn_problem *problem, wn_dtype dtype, wn_random *random) {
    problem->inputs[0] = wn_random_operand(random, dtype, 0, 4, 200);
    if (wn_one_in(random, 6)) /* long enough for every level of a kernel's partial sums */
        problem->inputs[0] =
            wn_one_in(random, 2)
                ? wn_random_operand(random, dtype, 1, 1, 20000)
                : wn_dense(dtype, 2, (const int64_t[]){wn_random_dim(random, 400), wn_random_dim(random, 140)});
    wn_attribute_value *listed = &problem->attributes[0];
    for (int i = 0; i < problem->inputs[0].shape.rank; i++)
        if (wn_one_in(random, 2))
            listed->ints[listed->count++] = i;
}

static double sum_tolerance(const wn_problem *problem, wn_expectation expected) {
    return wn_sum_tolerance(term_count(problem) + 1, expected.magnitude);
}

static double product_tolerance(const wn_problem *problem, wn_expectation expected) {
    return term_count(problem) * WN_F32_EPSILON / 2 * fabs(expected.value);
}

#define REDUCE_OP(id, set, ...)                                                                                        \
    WN_OP(id, .inputs = {{"x", set}}, .attributes = {WN_LIST_ATTRIBUTE("axes")}, .infer = infer, .simplify = simplify, \
          .make_problem = make_problem, __VA_ARGS__)

REDUCE_OP(reduce_sum, WN_DTYPES_REAL, .make_input = sum_input, .magnitude = wn_absolute_inputs,
          .tolerance = sum_tolerance);
REDUCE_OP(reduce_mean, WN_DTYPES_FLOAT, .make_input = sum_input, .magnitude = wn_absolute_inputs,
          .tolerance = sum_tolerance);
REDUCE_OP(reduce_max, WN_DTYPES_REAL, .make_input = extremum_input);
REDUCE_OP(reduce_min, WN_DTYPES_REAL, .make_input = extremum_input);
REDUCE_OP(reduce_product, WN_DTYPES_REAL, .make_input = product_input, .tolerance = product_tolerance);
