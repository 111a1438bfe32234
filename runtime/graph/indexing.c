#include "graph/indexing.h"

/* Adds the call on its input's dimensions in the given order, with one more attribute. */
static wn_view add_in_order(wn_graph *graph, wn_call call, const int *order, wn_attribute_spec axes) {
    wn_attribute_spec attributes[WN_MAX_ATTRIBUTES + 1] = {axes};
    for (int i = 0; call.attributes && call.attributes[i].name && i + 1 < WN_MAX_ATTRIBUTES; i++)
        attributes[i + 1] = call.attributes[i];
    const wn_view x = wn_view_permuted(call.inputs[0], order);
    call.inputs = &x;
    call.attributes = attributes;
    return wn_view_unpermuted(wn_graph_add(graph, call), order);
}

wn_view wn_graph_reduce_with(wn_graph *graph, wn_call call, unsigned axes) {
    const wn_view x = call.inputs[0];
    int order[WN_MAX_RANK], count = 0;
    int64_t places[WN_MAX_RANK];
    wn_memory_order(&x, 1, &x.layout.shape, order);
    for (int i = 0; i < wn_view_rank(x); i++)
        if (axes >> order[i] & 1 && wn_view_dim(x, order[i]) != 1)
            places[count++] = i;
    if (count == 0)
        return call.dtype == WN_DTYPE_NONE ? x : wn_graph_cast(graph, x, call.dtype);
    return add_in_order(graph, call, order, WN_INTS("axes", places, count));
}

wn_view wn_graph_along(wn_graph *graph, wn_call call, int axis) {
    const wn_view x = call.inputs[0];
    int order[WN_MAX_RANK], place = axis;
    wn_memory_order(&x, 1, &x.layout.shape, order);
    for (int i = 0; i < wn_view_rank(x); i++)
        if (order[i] == axis)
            place = i;
    return add_in_order(graph, call, order, WN_INT("axis", place));
}

wn_view wn_graph_drop_axes(wn_graph *graph, wn_view x, unsigned axes) {
    const wn_operand kept = wn_selected_dims(&x.layout, ~axes);
    return wn_graph_reshape(graph, x, &kept.shape);
}

wn_view wn_graph_positions(wn_graph *graph, wn_view x, int axis) {
    wn_shape column = x.layout.shape;
    for (int i = 0; i < column.rank; i++)
        column.dims[i] = i == axis ? column.dims[i] : 1;
    return wn_graph_reshape(graph, wn_graph_iota(graph, wn_view_dim(x, axis)), &column);
}

wn_view wn_graph_reverse(wn_graph *graph, wn_view x, int axis) {
    return wn_graph_slice(graph, x, axis, wn_view_dim(x, axis) - 1, wn_view_dim(x, axis), -1);
}

wn_view wn_graph_pad_axes(wn_graph *graph, wn_view x, const int64_t *before, const int64_t *after, wn_view value) {
    value = wn_graph_reshape(graph, value, &(wn_shape){0});
    for (int axis = wn_view_rank(x); axis-- > 0;)
        x = wn_graph_pad(graph, x, axis, before[axis], after[axis], value);
    return x;
}

static int64_t index_within(wn_border border, int64_t index, int64_t size) {
    if (border == WN_BORDER_EDGE || size == 1)
        return wn_min(wn_max(index, 0), size - 1);
    const int64_t period = border == WN_BORDER_WRAP ? size : border == WN_BORDER_REFLECT ? 2 * size - 2 : 2 * size;
    const int64_t phase = (index % period + period) % period;
    return phase < size ? phase : period - phase - (border == WN_BORDER_SYMMETRIC);
}

/* The elements that lie at `count` positions from `first` on, outside the axis. */
static wn_view beyond(wn_graph *graph, wn_view x, int axis, wn_border border, int64_t first, int64_t count) {
    const wn_shape shape = {1, {count}};
    int64_t *indices =
        wn_graph_check_shape(graph, WN_I64, &shape) ? wn_graph_allocate(graph, (size_t)count, sizeof *indices) : NULL;
    if (!indices)
        return WN_NO_VIEW;
    for (int64_t i = 0; i < count; i++)
        indices[i] = index_within(border, first + i, wn_view_dim(x, axis));
    return wn_graph_gather(graph, x, wn_graph_literal(graph, WN_I64, &shape, indices), axis);
}

wn_view wn_graph_extend(wn_graph *graph, wn_view x, int axis, int64_t before, int64_t after, wn_border border) {
    const int64_t size = wn_view_dim(x, axis);
    if (before == 0 && after == 0)
        return x;
    if (size == 0 || before < 0 || after < 0)
        return wn_graph_fail(graph, WN_ERROR_ARGUMENT, "the pads %lld and %lld do not fit a dimension of %lld",
                             (long long)before, (long long)after, (long long)size);
    const wn_view parts[] = {beyond(graph, x, axis, border, -before, before), x,
                             beyond(graph, x, axis, border, size, after)};
    return wn_graph_concat(graph, WN_LIST(parts), axis);
}
