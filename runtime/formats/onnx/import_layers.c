/* Importers of matrix products, convolutions and pools. ONNX's images are channels-first. */
#include "formats/onnx/import.h"

static wn_view matmul(wn_importer *n) {
    return wn_graph_matmul(n->graph, n->inputs[0], n->inputs[1]);
}

static wn_view scaled(wn_graph *graph, wn_view x, float factor) {
    return factor == 1 ? x : wn_graph_with_scalar(graph, "mul", x, factor);
}

static wn_view gemm(wn_importer *n) {
    wn_graph *g = n->graph;
    const wn_view a = n->inputs[0], b = n->inputs[1], c = wn_onnx_input(n, 2);
    const int rank = wn_view_rank(a);
    if (rank < 1 || wn_view_rank(b) != 2)
        return wn_onnx_invalid(n, "B must be a matrix, and A at least a vector");
    const wn_view left = wn_onnx_int(n, "transA", 0) && rank > 1 ? wn_graph_move_axis(g, a, rank - 1, rank - 2) : a;
    const wn_view right = wn_graph_move_axis(g, b, 0, wn_onnx_int(n, "transB", 0) != 0);
    const wn_view product = scaled(g, wn_graph_matmul(g, left, right), wn_onnx_float(n, "alpha", 1));
    const float beta = wn_onnx_float(n, "beta", 1);
    if (!c.storage || beta == 0)
        return product;
    return wn_graph_binary(g, "add", product, wn_graph_broadcast(g, scaled(g, c, beta), &product.layout.shape));
}

/* Images and weights alike. A signal of one dimension becomes an image of one row. */
static wn_view channels_last(wn_importer *n, wn_view x) {
    if (wn_view_rank(x) != 3 && wn_view_rank(x) != 4)
        return wn_onnx_unsupported(n, "only 1 or 2 spatial dimensions are supported, not %d", wn_view_rank(x) - 2);
    return wn_graph_move_axis(n->graph, wn_view_rank(x) == 3 ? wn_graph_unsqueeze(n->graph, x, 2) : x, 1, 3);
}

static wn_view channels_first(wn_importer *n, wn_view image) {
    return wn_onnx_drop_axes(n, wn_graph_move_axis(n->graph, image, 3, 1),
                             wn_view_rank(n->inputs[0]) == 3 ? 1U << 2 : 0);
}

/* Reads `pairs` values per spatial dimension, where the attribute is given, into pairs of height and width. */
static void read_pairs(wn_importer *n, const char *name, int pairs, int64_t least, int64_t *values) {
    const wn_onnx_ints list = wn_onnx_list(n, name, WN_NO_INPUT);
    const int64_t spatial = wn_view_rank(n->inputs[0]) - 2;
    if (list.count > 0 && list.count != pairs * spatial)
        wn_onnx_invalid(n, "%s has %lld values for %lld dimensions", name, (long long)list.count, (long long)spatial);
    for (int64_t i = 0; i < list.count && !wn_onnx_failed(n); i++) {
        if (list.values[i] < least || list.values[i] > INT32_MAX)
            wn_onnx_invalid(n, "%s has the value %lld, which is out of range", name, (long long)list.values[i]);
        else
            values[spatial == 1 ? 2 * i + 1 : i] = list.values[i];
    }
}

static int64_t reach_of(const wn_sweep *sweep, int axis) {
    return (sweep->window[axis] - 1) * sweep->dilation[axis] + 1;
}

static wn_sweep read_sweep(wn_importer *n, wn_view image, int64_t height, int64_t width) {
    enum { NOT_SET, VALID, SAME_UPPER, SAME_LOWER };
    wn_sweep sweep = {.window = {wn_min(height, INT32_MAX), wn_min(width, INT32_MAX)}, {1, 1}, {1, 1}};
    read_pairs(n, "kernel_shape", 1, 1, sweep.window);
    read_pairs(n, "strides", 1, 1, sweep.stride);
    read_pairs(n, "dilations", 1, 1, sweep.dilation);
    read_pairs(n, "pads", 2, 0, sweep.pad);
    const int mode = wn_onnx_word(n, "auto_pad", WN_WORDS("NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"));
    for (int i = 0; i < 2 && mode != NOT_SET; i++) {
        const int64_t size = wn_view_dim(image, 1 + i), last_start = (size - 1) / sweep.stride[i] * sweep.stride[i];
        const int64_t total = mode == VALID ? 0 : wn_max(last_start + reach_of(&sweep, i) - size, 0);
        sweep.pad[i] = mode == SAME_LOWER ? total - total / 2 : total / 2;
        sweep.pad[2 + i] = total - sweep.pad[i];
    }
    return sweep;
}

static wn_view conv(wn_importer *n) {
    if (wn_view_rank(n->inputs[0]) != wn_view_rank(n->inputs[1]))
        return wn_onnx_invalid(n, "its input and weights differ in rank");
    const wn_view image = channels_last(n, n->inputs[0]), weights = channels_last(n, n->inputs[1]);
    const wn_sweep sweep = read_sweep(n, image, wn_view_dim(weights, 1), wn_view_dim(weights, 2));
    if (sweep.window[0] != wn_view_dim(weights, 1) || sweep.window[1] != wn_view_dim(weights, 2))
        return wn_onnx_invalid(n, "kernel_shape is not that of its weights");
    const int64_t groups = wn_onnx_int(n, "group", 1);
    return channels_first(n, wn_graph_conv(n->graph, image, weights, wn_onnx_input(n, 2), sweep, groups));
}

/* Pads the end so that rounding down gives what rounding up would, short of a window that starts in the padding. */
static void round_up(wn_sweep *sweep, int axis, int64_t size) {
    const int64_t start = sweep->pad[axis], stride = sweep->stride[axis], reach = reach_of(sweep, axis);
    int64_t last_start = wn_round_up(wn_max(start + size + sweep->pad[2 + axis] - reach, 0), stride);
    if (last_start >= start + size)
        last_start -= stride;
    sweep->pad[2 + axis] = wn_max(last_start + reach - start - size, 0);
}

static wn_view pool(wn_importer *n) {
    wn_onnx_ignore(n, "storage_order"); /* concerns only the output of indices */
    const wn_view image = channels_last(n, n->inputs[0]);
    if (wn_onnx_list(n, "kernel_shape", WN_NO_INPUT).count == 0)
        return wn_onnx_invalid(n, "it has no kernel_shape");
    const wn_sweep stated = read_sweep(n, image, 1, 1);
    wn_sweep sweep = stated;
    for (int i = 0; i < 2 && wn_onnx_int(n, "ceil_mode", 0); i++)
        round_up(&sweep, i, wn_view_dim(image, 1 + i));
    for (int i = 0; i < 4 && wn_onnx_int(n, "count_include_pad", 0); i++)
        sweep.counted_pad[i] = wn_min(stated.pad[i], sweep.pad[i]);
    const wn_dtype dtype = wn_view_dtype(image), working = wn_dtype_size(dtype) == 1 ? WN_F32 : dtype;
    const wn_view pooled = wn_graph_pool(n->graph, n->op, wn_graph_cast(n->graph, image, working), sweep);
    return channels_first(n, wn_graph_cast(n->graph, pooled, dtype));
}

const wn_onnx_row wn_onnx_layers[] = {
    {"AveragePool", pool, 1, 1, "avg_pool2d"},
    {"Conv", conv, 2, 3},
    {"Gemm", gemm, 2, 3},
    {"MatMul", matmul, 2, 2},
    {"MaxPool", pool, 1, 1, "max_pool2d"},
    {0},
};
