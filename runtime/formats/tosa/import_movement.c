/* Ops that only move data. Most give views, and so cost nothing. */
#include "formats/tosa/import.h"
#include "graph/indexing.h"

wn_view wn_tosa_identity(const wn_tosa_import *n) {
    return n->inputs[0];
}

wn_view wn_tosa_concat(const wn_tosa_import *n) {
    if (!wn_tosa_has_axis(n))
        return WN_NO_VIEW;
    return wn_graph_concat(n->graph, n->inputs, n->node->input_count, (int)n->attributes->axis);
}

wn_view wn_tosa_pad(const wn_tosa_import *n) {
    const int rank = wn_view_rank(n->inputs[0]);
    const int64_t *pads = wn_tosa_shape(n, 1, 2 * (int64_t)rank);
    int64_t ends[2][WN_MAX_RANK] = {0};
    for (int i = 0; pads && i < 2 * rank; i++) {
        if (pads[i] < 0)
            return wn_tosa_invalid(n, "its padding is negative");
        ends[i % 2][i / 2] = pads[i];
    }
    return pads ? wn_graph_pad_axes(n->graph, n->inputs[0], ends[0], ends[1], n->inputs[2]) : WN_NO_VIEW;
}

/* One dimension may be -1, for whatever is left. */
wn_view wn_tosa_reshape(const wn_tosa_import *n) {
    const int64_t rank = wn_view_elements(n->inputs[1]);
    if (rank > WN_MAX_RANK)
        return wn_graph_fail(n->graph, WN_ERROR_UNSUPPORTED, "its result has more than %d dimensions", WN_MAX_RANK);
    const int64_t *dims = wn_tosa_shape(n, 1, rank);
    if (!dims)
        return WN_NO_VIEW;
    wn_shape shape = {(int)rank};
    int open = -1;
    for (int i = 0; i < shape.rank; i++) {
        open = dims[i] == -1 && open < 0 ? i : open;
        shape.dims[i] = open == i ? 1 : dims[i];
    }
    if (open >= 0)
        shape.dims[open] = wn_view_elements(n->inputs[0]) / wn_max(wn_shape_elements(&shape), 1);
    return wn_graph_reshape(n->graph, n->inputs[0], &shape);
}

wn_view wn_tosa_reverse(const wn_tosa_import *n) {
    return wn_tosa_has_axis(n) ? wn_graph_reverse(n->graph, n->inputs[0], (int)n->attributes->axis) : WN_NO_VIEW;
}

wn_view wn_tosa_slice(const wn_tosa_import *n) {
    wn_view x = n->inputs[0];
    const int rank = wn_view_rank(x);
    const int64_t *start = wn_tosa_shape(n, 1, rank), *size = wn_tosa_shape(n, 2, rank);
    for (int i = 0; start && size && i < rank; i++) {
        if (start[i] < 0 || size[i] < 0 || start[i] + size[i] > wn_view_dim(n->inputs[0], i))
            return wn_tosa_invalid(n, "%lld elements from %lld on do not lie within dimension %d, which has %lld",
                                   (long long)size[i], (long long)start[i], i, (long long)wn_view_dim(n->inputs[0], i));
        x = wn_graph_slice(n->graph, x, i, start[i], size[i], 1);
    }
    return x;
}

wn_view wn_tosa_tile(const wn_tosa_import *n) {
    const int64_t *times = wn_tosa_shape(n, 1, wn_view_rank(n->inputs[0]));
    return times ? wn_graph_tile(n->graph, n->inputs[0], times) : WN_NO_VIEW;
}

wn_view wn_tosa_transpose(const wn_tosa_import *n) {
    const wn_tosa_ints *perms = &n->attributes->perms;
    const int rank = wn_view_rank(n->inputs[0]);
    int order[WN_MAX_RANK] = {0};
    unsigned seen = 0;
    for (int i = 0; i < perms->count && perms->values[i] >= 0 && perms->values[i] < rank; i++) {
        order[i] = (int)perms->values[i];
        seen |= 1U << order[i];
    }
    if (perms->count != rank || seen != (1U << rank) - 1)
        return wn_tosa_invalid(n, "its perms must name each of %d dimensions once", rank);
    return wn_graph_transpose(n->graph, n->inputs[0], order);
}

/* Each batch has its own indices, into the rows of [N,K,C]. */
static wn_view by_rows(const wn_tosa_import *n, int input_count) {
    if (!wn_tosa_has_rank(n, 0, 3) || !wn_tosa_has_rank(n, 1, 2))
        return WN_NO_VIEW;
    const wn_attribute_spec *attributes = WN_WITH(WN_INT("axis", 1), WN_INT("batch_dims", 1), WN_INT("wrap", 0));
    return wn_graph_add(n->graph, (wn_call){n->op, n->inputs, input_count, attributes});
}

wn_view wn_tosa_gather(const wn_tosa_import *n) {
    return by_rows(n, 2);
}

wn_view wn_tosa_scatter(const wn_tosa_import *n) {
    return by_rows(n, 3);
}
