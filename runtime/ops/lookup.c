#include "ops/lookup.h"

static int int_attribute(const wn_problem *problem, const char *name, int missing) {
    const wn_attribute_value *value = wn_problem_attribute(problem, name);
    return value ? (int)value->ints[0] : missing;
}

/* The rank may pass the limit, which the caller then sees. */
static void add_dim(wn_lookup *lookup, int64_t size, int64_t table_stride, int64_t index_stride) {
    const int axis = lookup->list.shape.rank++;
    if (axis < WN_MAX_RANK) {
        lookup->list.shape.dims[axis] = size;
        lookup->table.strides[axis] = table_stride;
        lookup->indices.strides[axis] = index_stride;
    }
}

/* The dimensions of the indices from `batch` up to `end` take the place of the indexed ones. */
static wn_status list_slices(wn_lookup *lookup, const wn_operand *table, const wn_operand *indices, int batch, int axis,
                             int end, wn_error *error) {
    if (batch > axis || batch > end)
        return wn_fail(error, WN_ERROR_ARGUMENT, "batch_dims is %d, but can be %d at most", batch,
                       (int)wn_min(axis, end));
    for (int i = 0; i < axis; i++) {
        if (i < batch && wn_dim(indices, i) != wn_dim(table, i))
            return wn_fail(error, WN_ERROR_ARGUMENT, "data and indices differ in batch dimension %d", i);
        add_dim(lookup, wn_dim(table, i), table->strides[i], i < batch ? indices->strides[i] : 0);
    }
    for (int i = batch; i < end; i++)
        add_dim(lookup, wn_dim(indices, i), 0, indices->strides[i]);
    for (int i = axis + lookup->depth; i < table->shape.rank; i++)
        add_dim(lookup, wn_dim(table, i), table->strides[i], 0);
    if (lookup->list.shape.rank > WN_MAX_RANK)
        return wn_fail(error, WN_ERROR_UNSUPPORTED, "the indexed elements would have rank %d, and the limit is %d",
                       lookup->list.shape.rank, WN_MAX_RANK);
    return WN_OK;
}

static wn_status list_elements(wn_lookup *lookup, const wn_operand *table, const wn_operand *indices, int axis,
                               wn_error *error) {
    if (indices->shape.rank != table->shape.rank)
        return wn_fail(error, WN_ERROR_ARGUMENT, "data and indices differ in rank");
    for (int i = 0; i < table->shape.rank; i++) {
        if (i != axis && wn_dim(indices, i) > wn_dim(table, i))
            return wn_fail(error, WN_ERROR_ARGUMENT, "indices is larger than data in dimension %d", i);
        add_dim(lookup, wn_dim(indices, i), i == axis ? 0 : table->strides[i], indices->strides[i]);
    }
    return WN_OK;
}

/* The attributes tell the three forms apart: the one for elements has no batch_dims, and the one for tuples no axis. */
wn_status wn_lookup_in(const wn_problem *problem, const wn_operand *table, const wn_operand *indices, wn_lookup *lookup,
                       wn_error *error) {
    const int batch = int_attribute(problem, "batch_dims", -1), axis = int_attribute(problem, "axis", batch);
    const bool tuples = !wn_problem_attribute(problem, "axis");
    *lookup = (wn_lookup){.table.dtype = table->dtype,
                          .indices.dtype = indices->dtype,
                          .depth = 1,
                          .wrap = int_attribute(problem, "wrap", 1)};
    if (tuples) {
        if (indices->shape.rank == 0 || wn_dim(indices, -1) > table->shape.rank - axis)
            return wn_fail(error, WN_ERROR_ARGUMENT, "the last dimension of indices must hold at most %d coordinates",
                           (int)wn_max(table->shape.rank - axis, 0));
        lookup->depth = (int)wn_dim(indices, -1);
        lookup->index_step = wn_stride(indices, -1);
    }
    for (int i = 0; i < lookup->depth; i++) {
        lookup->sizes[i] = wn_dim(table, axis + i);
        lookup->strides[i] = wn_stride(table, axis + i);
    }
    WN_TRY(batch < 0 ? list_elements(lookup, table, indices, axis, error)
                     : list_slices(lookup, table, indices, batch, axis, indices->shape.rank - tuples, error));
    lookup->table.shape = lookup->indices.shape = lookup->list.shape;
    lookup->list.dtype = table->dtype;
    wn_make_dense(&lookup->list);
    return WN_OK;
}

wn_lookup wn_lookup_of(const wn_problem *problem) {
    const bool scatters = problem->input_count > 2;
    wn_lookup lookup;
    wn_lookup_in(problem, scatters ? problem->outputs : problem->inputs, &problem->inputs[1], &lookup, NULL);
    lookup.list = scatters ? problem->inputs[2] : problem->outputs[0];
    return lookup;
}

bool wn_look_up(const wn_lookup *lookup, const void *indices, int64_t position, int64_t *offset) {
    const int64_t first = wn_offset_of(&lookup->indices, position);
    *offset = wn_offset_of(&lookup->table, position);
    for (int i = 0; i < lookup->depth; i++) {
        int64_t index = wn_load_int(lookup->indices.dtype, indices, first + i * lookup->index_step);
        index += index < 0 && lookup->wrap ? lookup->sizes[i] : 0;
        if (index < 0 || index >= lookup->sizes[i])
            return false;
        *offset += index * lookup->strides[i];
    }
    return true;
}

wn_scatter_reduction wn_scatter_reduction_of(const wn_problem *problem) {
    const wn_scatter_reduction reduction = (wn_scatter_reduction)int_attribute(problem, "reduction", WN_SCATTER_NONE);
    if (wn_problem_dtype(problem) != WN_BOOL)
        return reduction;
    return reduction == WN_SCATTER_ADD ? WN_SCATTER_MAX : reduction == WN_SCATTER_MUL ? WN_SCATTER_MIN : reduction;
}
