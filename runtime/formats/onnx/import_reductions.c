/* Importers of reductions and scans. */
#include "formats/onnx/import.h"

typedef wn_view reduction(wn_importer *n, wn_view x, unsigned axes);

static wn_view plain(wn_importer *n, wn_view x, unsigned axes) {
    if (wn_view_dtype(x) != WN_BOOL)
        return wn_graph_reduce(n->graph, n->op, x, axes);
    /* Through f32, the maximum of nothing is -infinity and so false, and the minimum true. */
    const wn_view numbers = wn_graph_reduce(n->graph, n->op, wn_graph_cast(n->graph, x, WN_F32), axes);
    return wn_graph_with_scalar(n->graph, "greater", numbers, 0);
}

static wn_view sum_abs(wn_importer *n, wn_view x, unsigned axes) {
    return wn_graph_reduce(n->graph, "reduce_sum", wn_graph_unary(n->graph, "abs", x), axes);
}

static wn_view sum_squares(wn_importer *n, wn_view x, unsigned axes) {
    return wn_graph_reduce(n->graph, "reduce_sum", wn_graph_binary(n->graph, "mul", x, x), axes);
}

static wn_view length(wn_importer *n, wn_view x, unsigned axes) {
    return wn_graph_unary(n->graph, "sqrt", sum_squares(n, x, axes));
}

static wn_view log_sum(wn_importer *n, wn_view x, unsigned axes) {
    return wn_graph_unary(n->graph, "log", wn_graph_reduce(n->graph, "reduce_sum", x, axes));
}

static wn_view log_sum_exp(wn_importer *n, wn_view x, unsigned axes) {
    wn_graph *g = n->graph;
    /* The shift is the maximum where that is finite, and so gives 0 when taken from itself. */
    const wn_view top = wn_graph_reduce(g, "reduce_max", x, axes);
    const wn_view finite = wn_graph_with_scalar(g, "equal", wn_graph_binary(g, "sub", top, top), 0);
    const wn_view shift = wn_graph_select(g, finite, top, wn_graph_scalar(g, wn_view_dtype(x), 0));
    const wn_view terms = wn_graph_unary(g, "exp", wn_graph_binary(g, "sub", x, shift));
    return wn_graph_binary(g, "add", log_sum(n, terms, axes), shift);
}

static wn_view reduce_with(wn_importer *n, reduction *reduce) {
    wn_onnx_ints list = wn_onnx_list(n, "axes", 1);
    list.given = wn_onnx_int(n, "noop_with_empty_axes", 0) || list.count > 0;
    const unsigned axes = wn_onnx_axis_set(n, list, wn_view_rank(n->inputs[0]));
    const wn_view result = reduce(n, n->inputs[0], axes);
    return wn_onnx_int(n, "keepdims", 1) ? result : wn_onnx_drop_axes(n, result, axes);
}

static wn_view reduce_plain(wn_importer *n) {
    return reduce_with(n, plain);
}

static wn_view reduce_l1(wn_importer *n) {
    return reduce_with(n, sum_abs);
}

static wn_view reduce_l2(wn_importer *n) {
    return reduce_with(n, length);
}

static wn_view reduce_sum_square(wn_importer *n) {
    return reduce_with(n, sum_squares);
}

static wn_view reduce_log_sum(wn_importer *n) {
    return reduce_with(n, log_sum);
}

static wn_view reduce_log_sum_exp(wn_importer *n) {
    return reduce_with(n, log_sum_exp);
}

static wn_view global_pool(wn_importer *n) {
    return plain(n, n->inputs[0], ~0U << 2);
}

static int axis_of(wn_importer *n, int64_t missing) {
    return wn_onnx_axis(n, wn_onnx_int(n, "axis", missing), wn_view_rank(n->inputs[0]));
}

/* A vector, as it broadcasts along one axis of x. */
static wn_view along(wn_importer *n, wn_view vector, wn_view x, int axis) {
    wn_shape shape = x.layout.shape;
    for (int i = 0; i < shape.rank; i++)
        shape.dims[i] = i == axis ? shape.dims[i] : 1;
    return wn_graph_reshape(n->graph, vector, &shape);
}

/* As in NumPy, a NaN is the extreme. */
static wn_view arg_extreme(wn_importer *n) {
    wn_graph *g = n->graph;
    const wn_view x = n->inputs[0];
    const int axis = axis_of(n, 0);
    const bool last = wn_onnx_int(n, "select_last_index", 0);
    const int64_t size = wn_view_dim(x, axis);
    if (size == 0)
        return wn_onnx_invalid(n, "its axis is empty");
    const wn_view extreme = wn_graph_binary(g, "equal", x, wn_graph_reduce(g, n->op, x, 1U << axis));
    const wn_view nan = wn_graph_unary(g, "logical_not", wn_graph_binary(g, "equal", x, x));
    const wn_view places =
        wn_graph_select(g, wn_graph_binary(g, "logical_or", extreme, nan), along(n, wn_graph_iota(g, size), x, axis),
                        wn_graph_scalar(g, WN_I64, last ? 0 : (double)size));
    const wn_view result = wn_graph_reduce(g, last ? "reduce_max" : "reduce_min", places, 1U << axis);
    return wn_onnx_int(n, "keepdims", 1) ? result : wn_onnx_drop_axes(n, result, 1U << axis);
}

/* Moves the elements along an axis towards its end, or its start, and fills in zeros. */
static wn_view shift(wn_graph *graph, wn_view x, int axis, int64_t distance) {
    const int64_t size = wn_view_dim(x, axis), before = wn_min(wn_max(distance, 0), size);
    const int64_t after = wn_min(wn_max(-distance, 0), size);
    const wn_view kept = wn_graph_slice(graph, x, axis, after, size - before - after, 1);
    return wn_graph_pad(graph, kept, axis, before, after, wn_graph_scalar(graph, wn_view_dtype(x), 0));
}

/* Each round doubles the number of terms in every sum. */
static wn_view cumulative_sum(wn_importer *n) {
    wn_view x = n->inputs[0];
    const wn_onnx_ints given = wn_onnx_list(n, "axis", 1);
    if (given.count != 1)
        return wn_onnx_invalid(n, "it needs one axis");
    const int axis = wn_onnx_axis(n, given.values[0], wn_view_rank(x));
    const int64_t direction = wn_onnx_int(n, "reverse", 0) ? -1 : 1;
    if (wn_onnx_int(n, "exclusive", 0))
        x = shift(n->graph, x, axis, direction);
    for (int64_t terms = 1; terms < wn_view_dim(x, axis); terms *= 2)
        x = wn_graph_binary(n->graph, "add", x, shift(n->graph, x, axis, direction * terms));
    return x;
}

const wn_onnx_row wn_onnx_reductions[] = {
    {"ArgMax", arg_extreme, 1, 1, "reduce_max"},
    {"ArgMin", arg_extreme, 1, 1, "reduce_min"},
    {"CumSum", cumulative_sum, 2, 2},
    {"GlobalAveragePool", global_pool, 1, 1, "reduce_mean"},
    {"GlobalMaxPool", global_pool, 1, 1, "reduce_max"},
    {"ReduceL1", reduce_l1, 1, 2},
    {"ReduceL2", reduce_l2, 1, 2},
    {"ReduceLogSum", reduce_log_sum, 1, 2},
    {"ReduceLogSumExp", reduce_log_sum_exp, 1, 2},
    {"ReduceMax", reduce_plain, 1, 2, "reduce_max"},
    {"ReduceMean", reduce_plain, 1, 2, "reduce_mean"},
    {"ReduceMin", reduce_plain, 1, 2, "reduce_min"},
    {"ReduceProd", reduce_plain, 1, 2, "reduce_product"},
    {"ReduceSum", reduce_plain, 1, 2, "reduce_sum"},
    {"ReduceSumSquare", reduce_sum_square, 1, 2},
    {0},
};
