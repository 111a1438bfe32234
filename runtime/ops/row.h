/* Rows: the last dimension of an operand, at given leading indices. */
#ifndef WN_OPS_ROW_H
#define WN_OPS_ROW_H

#include "ops/variant.h"

typedef struct wn_row {
    wn_dtype dtype;
    void *data;   /* NULL for an absent operand */
    int64_t step; /* in elements */
} wn_row;

/* The row that starts `offset` elements further on. That of an absent operand, whose elements have no size, stays. */
static inline wn_row wn_row_moved(wn_row row, int64_t offset) {
    const int64_t bytes = offset * (int64_t)wn_dtype_size(row.dtype);
    if (bytes != 0)
        row.data = (char *)row.data + bytes;
    return row;
}

/* For ranks up to 4. Indices past the operand's leading dimensions are ignored. */
static inline wn_row wn_row_at(const wn_operand *operand, void *data, int64_t i, int64_t j, int64_t k) {
    const int rank = operand->shape.rank;
    const int64_t *strides = operand->strides;
    const wn_row first = {operand->dtype, data, rank > 0 ? strides[rank - 1] : 0};
    return wn_row_moved(first, (rank > 1 ? i * strides[0] : 0) + (rank > 2 ? j * strides[1] : 0) +
                                   (rank > 3 ? k * strides[2] : 0));
}

/* For any rank, with the rows counted in row-major order. */
static inline wn_row wn_nth_row(const wn_operand *operand, void *data, int64_t index) {
    const int64_t offset = wn_elements(operand) > 0 ? wn_outer_offset(operand, operand->shape.rank - 1, index) : 0;
    return wn_row_moved(wn_row_at(operand, data, 0, 0, 0), offset);
}

static inline int64_t wn_row_count(const wn_operand *operand) {
    int64_t count = 1;
    for (int i = 0; i + 1 < operand->shape.rank; i++)
        count *= operand->shape.dims[i];
    return count;
}

/* Checks run in f64, so that needs no call. */
static inline double wn_row_get(wn_row row, int64_t index) {
    return row.dtype == WN_F64 ? ((const double *)row.data)[index * row.step]
                               : wn_load_float(row.dtype, row.data, index * row.step);
}

static inline double wn_row_get_or(wn_row row, int64_t index, double absent) {
    return row.data ? wn_row_get(row, index) : absent;
}

static inline void wn_row_put(wn_row row, int64_t index, double value) {
    wn_store_float(row.dtype, row.data, index * row.step, value);
}

/* Makes operands with the same leading dimensions into matrices, if all can walk those as one. Absent ones stay. */
static inline void wn_merge_rows(wn_operand *const *operands, int count) {
    int64_t stride;
    for (int i = 0; i < count; i++)
        if (wn_is_present(operands[i]) && !wn_merged_stride(operands[i], 0, operands[i]->shape.rank - 1, &stride))
            return;
    for (int i = 0; i < count; i++) {
        wn_operand *operand = operands[i];
        if (!wn_is_present(operand))
            continue;
        wn_merged_stride(operand, 0, operand->shape.rank - 1, &stride);
        operand->strides[1] = wn_stride(operand, -1);
        operand->strides[0] = stride;
        operand->shape = (wn_shape){2, {wn_row_count(operand), wn_dim(operand, -1)}};
    }
}

/* Gives a step all the operands as its buffers: the inputs, and then the outputs. */
static inline void wn_pass_operands(const wn_problem *problem, wn_plan_builder *plan, wn_step *step) {
    for (int i = 0; i < problem->input_count; i++)
        step->buffers[i] = wn_input(plan, i);
    for (int i = 0; i < problem->output_count; i++)
        step->buffers[problem->input_count + i] = wn_output(plan, i);
}

/* An operand by the index of its buffer. */
static inline const wn_operand *wn_buffer_operand(const wn_problem *problem, int buffer) {
    return buffer < problem->input_count ? &problem->inputs[buffer] : &problem->outputs[buffer - problem->input_count];
}

static inline wn_row wn_buffer_row(const wn_problem *problem, void *const *buffers, int buffer, int64_t i, int64_t j,
                                   int64_t k) {
    return wn_row_at(wn_buffer_operand(problem, buffer), buffers[buffer], i, j, k);
}

#endif
