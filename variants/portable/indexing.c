/* The references of the gathers, the scatters, one_hot and range. */
#include "ops/axes.h"
#include "ops/lookup.h"
#include "variants/portable/movement.h"
#include "variants/portable/ranking.h"

/* Gathers */

static wn_status gather_each(const wn_work *work, int64_t begin, int64_t end) {
    const wn_lookup lookup = wn_lookup_of(work->params);
    for (int64_t i = begin, offset; i < end; i++) {
        if (!wn_look_up(&lookup, work->buffers[1], i, &offset))
            return WN_ERROR_DATA;
        wn_move_element(work->buffers[2], wn_offset_of(&lookup.list, i), work->buffers[0], offset,
                        wn_dtype_size(lookup.list.dtype));
    }
    return WN_OK;
}

static wn_status prepare_gather(const wn_problem *problem, const int *knobs, wn_plan_builder *plan) {
    (void)knobs;
    return wn_add_reference(problem, plan, gather_each, wn_elements(problem->outputs), 0, NULL);
}

REFERENCE_VARIANT(gather, prepare_gather);
REFERENCE_VARIANT(gather_elements, prepare_gather);
REFERENCE_VARIANT(gather_nd, prepare_gather);

typedef struct gather_rows {
    wn_lookup lookup; /* with a row for an element */
    size_t row_bytes;
} gather_rows;

static wn_status gather_whole_rows(const wn_work *work, int64_t begin, int64_t end) {
    const gather_rows *p = work->params;
    const int64_t size = (int64_t)wn_dtype_size(p->lookup.list.dtype);
    for (int64_t row = begin, offset; row < end; row++) {
        if (!wn_look_up(&p->lookup, work->buffers[1], row, &offset))
            return WN_ERROR_DATA;
        wn_move_element(work->buffers[2], row, (const char *)work->buffers[0] + offset * size, 0, p->row_bytes);
    }
    return WN_OK;
}

static wn_status prepare_gather_rows(const wn_problem *problem, const int *knobs, wn_plan_builder *plan) {
    (void)knobs;
    const wn_operand row = wn_selected_dims(problem->inputs, ~0U << (wn_axis_of(problem) + 1));
    gather_rows p = {wn_lookup_of(problem), wn_dense_bytes(&row)};
    p.lookup.indices.shape.rank = p.lookup.table.shape.rank -= row.shape.rank;
    const int64_t rows = wn_elements(&p.lookup.table);
    return wn_add_step(plan, &(wn_step){.run = gather_whole_rows,
                                        .units = rows,
                                        WN_PARAMS(p),
                                        .buffers = {wn_input(plan, 0), wn_input(plan, 1), wn_output(plan, 0)},
                                        .cycles = (double)rows * (50 + 0.1 * (double)p.row_bytes)});
}

PORTABLE_VARIANT(gather_rows, "gather", .numerics = WN_NUMERICS_REPRODUCIBLE, .prepare = prepare_gather_rows);

/* Scatters. The updates apply one after another, so there is one unit. */

static bool replaces(wn_scatter_reduction reduction, wn_dtype dtype, const void *old, const void *update) {
    const wn_order order = {.falling = reduction == WN_SCATTER_MAX, .nan_first = true};
    return reduction == WN_SCATTER_NONE || wn_order_key(order, dtype, update, 0) < wn_order_key(order, dtype, old, 0);
}

static void apply_update(wn_scatter_reduction reduction, wn_dtype dtype, void *place, const void *update) {
    if (reduction != WN_SCATTER_ADD && reduction != WN_SCATTER_MUL) {
        if (replaces(reduction, dtype, place, update))
            memcpy(place, update, wn_dtype_size(dtype));
    } else if (wn_dtype_is_float(dtype)) {
        const double a = wn_load_float(dtype, place, 0), b = wn_load_float(dtype, update, 0);
        wn_store_float(dtype, place, 0, reduction == WN_SCATTER_ADD ? a + b : a * b);
    } else {
        const uint64_t a = (uint64_t)wn_load_int(dtype, place, 0), b = (uint64_t)wn_load_int(dtype, update, 0);
        wn_store_int(dtype, place, 0, (int64_t)(reduction == WN_SCATTER_ADD ? a + b : a * b));
    }
}

static wn_status scatter_all(const wn_work *work, int64_t begin, int64_t end) {
    (void)begin, (void)end;
    const wn_problem *problem = work->params;
    const wn_lookup lookup = wn_lookup_of(problem);
    const wn_scatter_reduction reduction = wn_scatter_reduction_of(problem);
    const int64_t size = (int64_t)wn_dtype_size(lookup.list.dtype);
    char *output = work->buffers[3];
    if (output != work->buffers[0])
        wn_copy_elements(problem->inputs, work->buffers[0], problem->outputs, output, 0, wn_elements(problem->inputs));
    for (int64_t i = 0, count = wn_elements(&lookup.list), offset; i < count; i++) {
        if (!wn_look_up(&lookup, work->buffers[1], i, &offset))
            return WN_ERROR_DATA;
        apply_update(reduction, lookup.list.dtype, output + offset * size,
                     (const char *)work->buffers[2] + wn_offset_of(&lookup.list, i) * size);
    }
    return WN_OK;
}

static wn_status prepare_scatter(const wn_problem *problem, const int *knobs, wn_plan_builder *plan) {
    (void)knobs;
    return wn_add_reference(problem, plan, scatter_all, 1, 80, NULL);
}

SERIAL_REFERENCE_VARIANT(scatter, prepare_scatter);
SERIAL_REFERENCE_VARIANT(scatter_elements, prepare_scatter);
SERIAL_REFERENCE_VARIANT(scatter_nd, prepare_scatter);

/* one_hot */

static wn_status one_hot_each(const wn_work *work, int64_t begin, int64_t end) {
    const wn_problem *problem = work->params;
    const wn_operand *indices = problem->inputs, after = wn_selected_dims(indices, ~0U << wn_axis_of(problem));
    const int64_t depth = problem->attributes[1].ints[0], inner = wn_elements(&after);
    for (int64_t i = begin; i < end; i++) {
        int64_t index =
            wn_load_int(indices->dtype, work->buffers[0], wn_offset_of(indices, i / inner / depth * inner + i % inner));
        index += index < 0 && problem->attributes[2].ints[0] ? depth : 0;
        wn_move_element(work->buffers[3], wn_offset_of(problem->outputs, i),
                        work->buffers[index == i / inner % depth ? 1 : 2], 0, wn_dtype_size(wn_problem_dtype(problem)));
    }
    return WN_OK;
}

static wn_status prepare_one_hot(const wn_problem *problem, const int *knobs, wn_plan_builder *plan) {
    (void)knobs;
    return wn_add_reference(problem, plan, one_hot_each, wn_elements(problem->outputs), 20, NULL);
}

REFERENCE_VARIANT(one_hot, prepare_one_hot);

/* range */

static wn_status range_each(const wn_work *work, int64_t begin, int64_t end) {
    const wn_operand *output = ((const wn_problem *)work->params)->outputs;
    const wn_dtype dtype = output->dtype;
    const void *start = work->buffers[0], *delta = work->buffers[1];
    for (int64_t i = begin; i < end; i++) {
        if (wn_dtype_is_float(dtype))
            wn_store_float(dtype, work->buffers[2], i * output->strides[0],
                           wn_load_float(dtype, start, 0) + (double)i * wn_load_float(dtype, delta, 0));
        else
            wn_store_int(dtype, work->buffers[2], i * output->strides[0],
                         (int64_t)((uint64_t)wn_load_int(dtype, start, 0) +
                                   (uint64_t)i * (uint64_t)wn_load_int(dtype, delta, 0)));
    }
    return WN_OK;
}

static wn_status prepare_range(const wn_problem *problem, const int *knobs, wn_plan_builder *plan) {
    (void)knobs;
    return wn_add_reference(problem, plan, range_each, wn_elements(problem->outputs), 0, NULL);
}

REFERENCE_VARIANT(range, prepare_range);
