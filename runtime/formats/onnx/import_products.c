/* Importers of matrix products and convolutions. */
#include "formats/onnx/windows.h"
#include "graph/products.h"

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

static wn_view conv(wn_importer *n) {
    if (wn_view_rank(n->inputs[0]) != wn_view_rank(n->inputs[1]))
        return wn_onnx_invalid(n, "its input and weights differ in rank");
    const wn_view image = wn_onnx_channels_last(n, n->inputs[0]), weights = wn_onnx_channels_last(n, n->inputs[1]);
    const wn_sweep sweep = wn_onnx_sweep(n, image, weights);
    if (sweep.rank == 3)
        return wn_onnx_unsupported(n, "only 1 or 2 spatial dimensions are supported, not 3");
    const int64_t groups = wn_onnx_int(n, "group", 1);
    return wn_onnx_channels_first(n, wn_graph_conv(n->graph, image, weights, wn_onnx_input(n, 2), sweep, groups));
}

const wn_onnx_row wn_onnx_products[] = {
    {"Conv", conv, 2, 3},
    {"Gemm", gemm, 2, 3},
    {"MatMul", matmul, 2, 2},
    {0},
};
