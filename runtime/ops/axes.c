#include "ops/axes.h"

#include <math.h>

#include "ops/testing.h"

void wn_simplify_along_axis(wn_problem *problem) {
    wn_operand *operands[1 + WN_MAX_OUTPUTS] = {problem->inputs};
    int axis = wn_axis_of(problem);
    const int64_t length = wn_dim(problem->outputs, axis);
    for (int i = 0; i < problem->output_count; i++) {
        operands[1 + i] = &problem->outputs[i];
        problem->outputs[i].shape = problem->inputs[0].shape;
    }
    axis = __builtin_ctz(wn_merge_dims(operands, 1 + problem->output_count, 1U << axis));
    problem->attributes[0].ints[0] = axis;
    for (int i = 0; i < problem->output_count; i++)
        problem->outputs[i].shape.dims[axis] = length;
}

wn_status wn_check_flag(const wn_problem *problem, int attribute, wn_error *error) {
    const int64_t value = problem->attributes[attribute].ints[0];
    if (value == 0 || value == 1)
        return WN_OK;
    return wn_fail(error, WN_ERROR_ARGUMENT, "%s is %lld, but must be 0 or 1", problem->op->attributes[attribute].name,
                   (long long)value);
}

wn_operand wn_places_in_lines(const wn_problem *problem) {
    wn_operand places = {.shape = problem->inputs[0].shape};
    int64_t length = 1;
    for (int axis = places.shape.rank - 1; axis >= 0; axis--) {
        if (wn_axes_of(problem) >> axis & 1) {
            places.strides[axis] = length;
            length *= wn_dim(&places, axis);
        }
    }
    return places;
}

void wn_keep_ends_of_lines(const wn_problem *problem, wn_random *random, void *data) {
    const wn_operand *x = problem->inputs, places = wn_places_in_lines(problem);
    const int64_t terms = wn_span_of(&places).high;
    for (int64_t i = wn_elements(x); i-- > 0;)
        if (wn_min(wn_offset_of(&places, i), terms - 1 - wn_offset_of(&places, i)) >= WN_END_TERMS)
            wn_store_float(x->dtype, data, i, 0);
    if (wn_elements(x) > terms || (terms <= WN_END_TERMS && wn_elements(problem->outputs) > 1))
        wn_plant_nan(x, random, data);
    if (wn_elements(x) > 2 * terms)
        wn_plant_specials(x, random, data);
}

/* So few values that the extreme of a line is mostly there twice, and both zeros. Some lines get a special one. */
static void store_tied(wn_dtype dtype, void *data, int64_t index, int64_t length, wn_random *random) {
    static const double special[] = {NAN, NAN, INFINITY, -INFINITY};
    const int64_t size = wn_random_int(random, 0, wn_min(length / 4, 100)), kind = wn_random_int(random, 0, 3);
    const bool rare = wn_one_in(random, length + 1);
    if (wn_dtype_is_float(dtype))
        wn_store_float(dtype, data, index, rare ? special[kind] : kind & 1 ? -(double)size : (double)size);
    else if (rare)
        wn_store_int(dtype, data, index, kind & 1 ? wn_dtype_lowest(dtype) : wn_dtype_highest(dtype));
    else
        wn_store_int(dtype, data, index, kind & 1 ? -size : size);
}

void wn_extremum_input(const wn_problem *problem, int input, wn_round round, wn_random *random, void *data) {
    const wn_dtype dtype = problem->inputs[input].dtype;
    const wn_operand places = wn_places_in_lines(problem);
    const int64_t length = wn_span_of(&places).high, top = round == WN_ROUND_TURNED ? 0 : length - 1;
    const bool negative = round == WN_ROUND_TURNED && !wn_dtype_is_unsigned(dtype);
    for (int64_t i = wn_elements(&places); i-- > 0;) {
        if (round == WN_ROUND_EXTREME) {
            store_tied(dtype, data, i, length, random);
            continue;
        }
        const int64_t place = wn_offset_of(&places, i), middle = place == top                ? 80
                                                                 : place == length - 1 - top ? 10
                                                                                             : 45;
        wn_store_float(dtype, data, i, (double)middle + wn_random_float(random, -8, 8) - (negative ? 100 : 0));
    }
}

void wn_factors_input(const wn_problem *problem, int input, wn_round round, wn_random *random, void *data) {
    const wn_operand *x = &problem->inputs[input];
    const wn_operand line = wn_selected_dims(x, wn_axes_of(problem));
    const double spread = (round == WN_ROUND_TURNED ? -1 : 1) / sqrt(4 + (double)wn_elements(&line));
    for (int64_t i = wn_elements(x); i-- > 0;) {
        if (wn_dtype_is_float(x->dtype)) {
            const double factor = 1 + wn_random_term(random) * spread;
            wn_store_float(x->dtype, data, i, copysign(factor, wn_random_term(random)));
        } else {
            wn_store_int(x->dtype, data, i, (int64_t)(wn_random_bits(random) | 1));
        }
    }
    if (round == WN_ROUND_EXTREME)
        wn_plant_nan(x, random, data);
}

wn_operand wn_random_lines(wn_random *random, wn_dtype dtype, int least_rank) {
    const int64_t scale = dtype == WN_F32 ? 2 : 1;
    if (!wn_one_in(random, 6))
        return wn_random_operand(random, dtype, least_rank, 2 + (int)scale, 100 * scale);
    if (wn_one_in(random, 2))
        return wn_random_operand(random, dtype, 1, 1, 10000 * scale);
    return wn_dense(dtype, 2, (const int64_t[]){wn_random_dim(random, 200 * scale), wn_random_dim(random, 140)});
}
