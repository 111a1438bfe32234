/* Ops that move data. With strides on either side, copy also slices, expands, pads and concatenates. */
#include "ops/axes.h"
#include "ops/elementwise.h"
#include "ops/testing.h"

static void moves_only(const wn_problem *problem, wn_cost *cost) {
    *cost = (wn_cost){.bytes = 2 * (double)wn_dense_bytes(&problem->outputs[0])};
}

WN_OP(copy, WN_ELEMENTWISE, .inputs = {{"x", WN_DTYPES_ALL}}, .infer = wn_infer_elementwise, .cost = moves_only,
      .make_input = wn_elementwise_input, .make_problem = wn_elementwise_problem);

/* transpose */

static wn_operand transposed(const wn_problem *problem) {
    int order[WN_MAX_RANK] = {0};
    for (int i = 0; i < problem->attributes[0].count; i++)
        order[i] = (int)problem->attributes[0].ints[i];
    return wn_permuted(&problem->inputs[0], order);
}

/* With no perm, the dimensions are reversed. */
static wn_status infer_transpose(wn_problem *problem, wn_error *error) {
    const int rank = problem->inputs[0].shape.rank;
    wn_attribute_value *perm = &problem->attributes[0];
    for (const bool reverse = perm->count == 0; reverse && perm->count < rank; perm->count++)
        perm->ints[perm->count] = rank - 1 - perm->count;
    for (int i = 0; i < perm->count; i++)
        WN_TRY(wn_resolve_axis(&problem->inputs[0], &perm->ints[i], error));
    if (perm->count != rank || wn_axes_of(problem) + 1 != 1U << rank)
        return wn_fail(error, WN_ERROR_ARGUMENT, "perm must name each of the %d dimensions once", rank);
    problem->outputs[0] = transposed(problem);
    wn_make_dense(&problem->outputs[0]);
    return WN_OK;
}

static wn_status transpose_parts(const wn_problem *problem, wn_plan_builder *plan) {
    wn_problem copy;
    WN_TRY(wn_start_child(plan, "copy", &copy));
    copy.inputs[0] = transposed(problem);
    copy.outputs[0] = problem->outputs[0];
    const wn_buffer input = wn_input(plan, 0), output = wn_output(plan, 0);
    return wn_add_child(plan, &copy, &input, &output);
}

static void transpose_problem(wn_problem *problem, wn_dtype dtype, wn_random *random) {
    problem->inputs[0] = wn_random_operand(random, dtype, 0, 4, 70);
    wn_attribute_value *perm = &problem->attributes[0];
    for (; perm->count < problem->inputs[0].shape.rank; perm->count++) {
        const int64_t other = wn_random_int(random, 0, perm->count);
        perm->ints[perm->count] = perm->ints[other];
        perm->ints[other] = perm->count;
    }
}

WN_OP(transpose, .inputs = {{"x", WN_DTYPES_ALL}}, .attributes = {WN_LIST_ATTRIBUTE("perm")}, .infer = infer_transpose,
      .cost = moves_only, .parts = transpose_parts, .make_input = wn_elementwise_input,
      .make_problem = transpose_problem);

/* gather: the indices' dimensions take the place of the axis. */

static wn_status infer_gather(wn_problem *problem, wn_error *error) {
    const wn_operand *data = &problem->inputs[0], *indices = &problem->inputs[1];
    int64_t *axis = &problem->attributes[0].ints[0];
    WN_TRY(wn_resolve_axis(data, axis, error));
    const int added = indices->shape.rank, rank = data->shape.rank - 1 + added;
    if (rank > WN_MAX_RANK)
        return wn_fail(error, WN_ERROR_UNSUPPORTED, "the output would have rank %d, and the limit is %d", rank,
                       WN_MAX_RANK);
    if (wn_dim(data, (int)*axis) == 0 && wn_elements(indices) > 0)
        return wn_fail(error, WN_ERROR_ARGUMENT, "the axis is empty, so no index can be in range");
    int64_t dims[WN_MAX_RANK] = {0};
    for (int i = 0; i < rank; i++)
        dims[i] = i < *axis           ? wn_dim(data, i)
                  : i < *axis + added ? wn_dim(indices, i - (int)*axis)
                                      : wn_dim(data, i - added + 1);
    problem->outputs[0] = wn_dense(data->dtype, rank, dims);
    return WN_OK;
}

/* To [outer,axis,inner] and a list of indices. */
static void simplify_gather(wn_problem *problem) {
    wn_operand *data = &problem->inputs[0], *indices = &problem->inputs[1], *output = &problem->outputs[0];
    if (!wn_is_dense(data) || !wn_is_dense(indices) || !wn_is_dense(output))
        return;
    int64_t *axis = &problem->attributes[0].ints[0];
    wn_shape shape = {3, {1, wn_dim(data, (int)*axis), 1}};
    for (int i = 0; i < data->shape.rank; i++)
        shape.dims[i < *axis ? 0 : 2] *= i == *axis ? 1 : wn_dim(data, i);
    *axis = 1;
    data->shape = output->shape = shape;
    output->shape.dims[1] = wn_elements(indices);
    indices->shape = (wn_shape){1, {wn_elements(indices)}};
    wn_make_dense(data);
    wn_make_dense(indices);
    wn_make_dense(output);
}

static void gather_input(const wn_problem *problem, int input, wn_round round, wn_random *random, void *data) {
    const wn_operand *operand = &problem->inputs[input];
    if (input == 0) {
        wn_fill_terms(operand, 1, random, data);
        return;
    }
    const int64_t length = wn_dim(&problem->inputs[0], (int)problem->attributes[0].ints[0]);
    for (int64_t i = 0; i < wn_elements(operand); i++) {
        const int64_t index = round == WN_ROUND_EXTREME ? i % 2 * (length - 1) : wn_random_int(random, 0, length - 1);
        const bool from_end = round == WN_ROUND_TURNED || (round == WN_ROUND_EXTREME && i % 4 >= 2);
        wn_store_int(operand->dtype, data, i, from_end ? index - length : index);
    }
}

static int indices_out_of_range(const wn_problem *problem, int64_t values[2]) {
    values[0] = wn_dim(&problem->inputs[0], (int)problem->attributes[0].ints[0]);
    values[1] = -values[0] - 1;
    return values[0] < INT32_MAX || problem->inputs[1].dtype == WN_I64 ? 2 : 0;
}

static void gather_problem(wn_problem *problem, wn_dtype dtype, wn_random *random) {
    problem->inputs[0] = wn_random_operand(random, dtype, 1, 3, 70);
    problem->inputs[1] = wn_random_operand(random, wn_one_in(random, 2) ? WN_I32 : WN_I64, 0, 2, 9);
    problem->attributes[0].ints[0] = wn_random_int(random, -1, problem->inputs[0].shape.rank - 1);
}

WN_OP(gather, .inputs = {{"data", WN_DTYPES_ALL, .any_alignment = true}, {"indices", WN_DTYPES_INDEX}},
      .attributes = {WN_INT_ATTRIBUTE("axis", 0)}, .bad_data = "an index is out of range", .infer = infer_gather,
      .simplify = simplify_gather, .cost = moves_only, .make_input = gather_input, .bad_values = indices_out_of_range,
      .make_problem = gather_problem);
