/* Importers of matrix products and convolutions. */
#include <math.h>

#include "formats/onnx/windows.h"
#include "graph/products.h"

static wn_view matmul(wn_importer *n) {
    return wn_graph_matmul(n->graph, n->inputs[0], n->inputs[1]);
}

static wn_view scaled(wn_importer *n, wn_view x, float factor) {
    if (!wn_dtype_is_float(wn_view_dtype(x)) && factor != truncf(factor))
        return wn_onnx_unsupported(n, "alpha and beta must be whole numbers for integers, not %g", factor);
    return factor == 1 ? x : wn_graph_with_scalar(n->graph, "mul", x, factor);
}

static wn_view gemm(wn_importer *n) {
    wn_graph *g = n->graph;
    const wn_view a = n->inputs[0], b = n->inputs[1], c = wn_onnx_input(n, 2);
    const int rank = wn_view_rank(a);
    if (rank < 1 || wn_view_rank(b) != 2)
        return wn_onnx_invalid(n, "B must be a matrix, and A at least a vector");
    const wn_view left = wn_onnx_int(n, "transA", 0) && rank > 1 ? wn_graph_move_axis(g, a, rank - 1, rank - 2) : a;
    const wn_view right = wn_graph_move_axis(g, b, 0, wn_onnx_int(n, "transB", 0) != 0);
    const wn_view product = scaled(n, wn_graph_matmul(g, left, right), wn_onnx_float(n, "alpha", 1));
    const float beta = wn_onnx_float(n, "beta", 1);
    if (!c.storage || beta == 0)
        return product;
    return wn_graph_binary(g, "add", product, wn_graph_broadcast(g, scaled(n, c, beta), &product.layout.shape));
}

/* The operands, channels-last. */
static wn_factors read_factors(wn_importer *n, wn_view weights) {
    if (wn_view_rank(n->inputs[0]) != wn_view_rank(weights))
        wn_onnx_invalid(n, "its input and weights differ in rank");
    const wn_view bias = wn_onnx_input(n, 2);
    if (bias.storage && (wn_view_rank(bias) != 1 || wn_view_dim(bias, 0) != wn_view_dim(weights, 0)))
        wn_onnx_invalid(n, "the bias must have the shape [%lld]", (long long)wn_view_dim(weights, 0));
    return (wn_factors){wn_onnx_channels_last(n, n->inputs[0]), wn_onnx_channels_last(n, weights), bias};
}

static wn_view conv(wn_importer *n) {
    const wn_factors factors = read_factors(n, n->inputs[1]);
    const wn_sweep sweep = wn_onnx_sweep(n, factors.x, factors.weights);
    return wn_onnx_channels_first(n, wn_graph_conv(n->graph, factors, sweep, wn_onnx_int(n, "group", 1)));
}

/* ConvTranspose's weights are [C,O/groups,...]. This gives them as Conv's, [O,C/groups,...]. */
static wn_view regroup_weights(wn_importer *n, wn_view weights, int64_t groups) {
    const int64_t channels = wn_view_dim(weights, 0);
    if (wn_view_rank(weights) < 3 || wn_view_rank(weights) > 5)
        return weights; /* refused with the input */
    if (groups < 1 || channels % groups != 0)
        return wn_onnx_invalid(n, "group=%lld must divide the %lld channels", (long long)groups, (long long)channels);
    weights = wn_graph_regroup(n->graph, weights, 0, 1, (const int64_t[]){groups, channels / groups}, 2);
    return wn_graph_flatten(n->graph, wn_graph_move_axis(n->graph, weights, 2, 1), 0, 2);
}

/* Sets the pads so that the output has the size that output_shape or auto_pad asks for, and takes in output_padding. */
static void fit_output(wn_importer *n, wn_view image, wn_sweep *sweep) {
    int64_t extra[3] = {0}, wanted[3] = {-1, -1, -1};
    wn_onnx_spatial(n, "output_padding", 1, 0, extra);
    wn_onnx_spatial(n, "output_shape", 1, 0, wanted);
    const wn_onnx_padding padding = wn_onnx_auto_pad(n);
    for (int i = 0; i < sweep->rank && !wn_onnx_failed(n); i++) {
        int64_t *before = &sweep->pad[i], *after = &sweep->pad[sweep->rank + i];
        const int64_t size = wn_min(wn_view_dim(image, 1 + i), INT32_MAX);
        const int64_t whole = (size - 1) * sweep->stride[i] + wn_sweep_reach(sweep, i) + extra[i];
        if (wanted[i] < 0 && padding >= WN_ONNX_SAME_UPPER)
            wanted[i] = size * sweep->stride[i];
        if (wanted[i] >= 0) {
            /* Outputs beyond those that the input reaches all come at the end. */
            const int64_t dropped = wn_max(whole - wanted[i], 0);
            *before = padding == WN_ONNX_SAME_UPPER ? dropped / 2 : dropped - dropped / 2;
            *after = whole - wanted[i] - *before;
        } else if (padding == WN_ONNX_VALID) {
            *before = *after = 0;
        }
        *after -= extra[i];
    }
}

static wn_view conv_transpose(wn_importer *n) {
    const int64_t groups = wn_onnx_int(n, "group", 1);
    const wn_factors factors = read_factors(n, regroup_weights(n, n->inputs[1], groups));
    wn_sweep sweep = wn_onnx_stated_sweep(n, factors.weights);
    fit_output(n, factors.x, &sweep);
    return wn_onnx_channels_first(n, wn_graph_transpose_conv(n->graph, factors, sweep, groups));
}

const wn_onnx_row wn_onnx_products[] = {
    {"Conv", conv, 2, 3}, {"ConvTranspose", conv_transpose, 2, 3}, {"Gemm", gemm, 2, 3}, {"MatMul", matmul, 2, 2}, {0},
};
