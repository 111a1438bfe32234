/* Importers of softmax and the normalizations. */
#include "formats/onnx/import.h"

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

static wn_view softmax(wn_importer *n) {
    const wn_view x = n->inputs[0];
    if (n->opset >= 13)
        return wn_graph_softmax(n->graph, x, axis_of(n, -1));
    const int axis = axis_of(n, 1);
    const wn_view rows = wn_graph_flatten(n->graph, x, axis, wn_view_rank(x));
    return wn_graph_reshape(n->graph, wn_graph_softmax(n->graph, rows, axis), &x.layout.shape);
}

static wn_view log_softmax(wn_importer *n) {
    wn_graph *g = n->graph;
    const unsigned axes = n->opset >= 13 ? 1U << axis_of(n, -1) : ~0U << axis_of(n, 1);
    const wn_view shifted =
        wn_graph_binary(g, "sub", n->inputs[0], wn_graph_reduce(g, "reduce_max", n->inputs[0], axes));
    const wn_view sum = wn_graph_reduce(g, "reduce_sum", wn_graph_unary(g, "exp", shifted), axes);
    return wn_graph_binary(g, "sub", shifted, wn_graph_unary(g, "log", sum));
}

static wn_view scale_and_shift(wn_importer *n, wn_view x, wn_view scale, wn_view bias) {
    const wn_view scaled = wn_graph_binary(n->graph, "mul", x, scale);
    return bias.storage ? wn_graph_binary(n->graph, "add", scaled, bias) : scaled;
}

static float epsilon_of(wn_importer *n) {
    return wn_onnx_float(n, "epsilon", 1e-5F);
}

static wn_view inverse_root(wn_importer *n, wn_view variance) {
    return wn_graph_unary(n->graph, "rsqrt", wn_graph_with_scalar(n->graph, "add", variance, epsilon_of(n)));
}

static wn_view inverse_rms(wn_importer *n, wn_view x, unsigned axes) {
    return inverse_root(n, wn_graph_reduce(n->graph, "reduce_mean", wn_graph_binary(n->graph, "mul", x, x), axes));
}

/* Input `index`, which has one value per channel. */
static wn_view per_channel(wn_importer *n, size_t index) {
    return along(n, wn_graph_cast(n->graph, n->inputs[index], wn_view_dtype(n->inputs[0])), n->inputs[0], 1);
}

static wn_view batch_norm(wn_importer *n) {
    wn_graph *g = n->graph;
    wn_onnx_ignore(n, "momentum");
    if (wn_onnx_int(n, "training_mode", 0))
        return wn_onnx_unsupported(n, "training_mode is not supported; export the model for inference");
    if (!wn_onnx_int(n, "spatial", 1))
        return wn_onnx_unsupported(n, "spatial=0 is not supported");
    const wn_view scale = wn_graph_binary(g, "mul", per_channel(n, 1), inverse_root(n, per_channel(n, 4)));
    const wn_view bias =
        wn_graph_binary(g, "sub", per_channel(n, 2), wn_graph_binary(g, "mul", per_channel(n, 3), scale));
    return scale_and_shift(n, n->inputs[0], scale, bias);
}

static wn_view instance_norm(wn_importer *n) {
    if (wn_view_rank(n->inputs[0]) < 3)
        return wn_onnx_invalid(n, "it needs at least 3 dimensions");
    const wn_view normal = wn_graph_normalize(n->graph, n->inputs[0], 2, epsilon_of(n));
    return scale_and_shift(n, normal, per_channel(n, 1), per_channel(n, 2));
}

static wn_view group_norm(wn_importer *n) {
    wn_graph *g = n->graph;
    wn_onnx_ignore(n, "stash_type");
    const wn_view x = n->inputs[0];
    const int64_t groups = wn_onnx_int(n, "num_groups", 0);
    if (wn_view_rank(x) < 2 || groups < 1 || wn_view_dim(x, 1) % groups != 0)
        return wn_onnx_invalid(n, "its channels do not divide into %lld groups", (long long)groups);
    const wn_view grouped = wn_graph_regroup(g, x, 1, 2, (const int64_t[]){groups, wn_view_dim(x, 1) / groups}, 2);
    const wn_view normal = wn_graph_normalize(g, grouped, 2, epsilon_of(n));
    if (n->opset >= 21)
        return scale_and_shift(n, wn_graph_reshape(g, normal, &x.layout.shape), per_channel(n, 1), per_channel(n, 2));
    const wn_view scale = along(n, n->inputs[1], grouped, 1), bias = along(n, n->inputs[2], grouped, 1);
    return wn_graph_reshape(g, scale_and_shift(n, normal, scale, bias), &x.layout.shape);
}

static wn_view layer_norm(wn_importer *n) {
    wn_graph *g = n->graph;
    wn_onnx_ignore(n, "stash_type");
    const wn_view x = n->inputs[0];
    const int axis = axis_of(n, -1);
    if (n->node->output_count > 1) {
        const wn_view mean = wn_graph_reduce(g, "reduce_mean", x, ~0U << axis);
        n->outputs[1] = wn_graph_cast(g, mean, WN_F32);
        if (n->node->output_count > 2)
            n->outputs[2] = wn_graph_cast(g, inverse_rms(n, wn_graph_binary(g, "sub", x, mean), ~0U << axis), WN_F32);
    }
    return scale_and_shift(n, wn_graph_normalize(g, x, axis, epsilon_of(n)), n->inputs[1], wn_onnx_input(n, 2));
}

static wn_view rms_norm(wn_importer *n) {
    wn_onnx_ignore(n, "stash_type");
    const wn_view x = n->inputs[0],
                  normal = wn_graph_binary(n->graph, "mul", x, inverse_rms(n, x, ~0U << axis_of(n, -1)));
    return wn_graph_binary(n->graph, "mul", normal, n->inputs[1]);
}

static wn_view lp_norm(wn_importer *n) {
    wn_graph *g = n->graph;
    const wn_view x = n->inputs[0];
    const int64_t p = wn_onnx_int(n, "p", 2);
    if (p != 1 && p != 2)
        return wn_onnx_unsupported(n, "p=%lld is not supported", (long long)p);
    const wn_view terms = p == 1 ? wn_graph_unary(g, "abs", x) : wn_graph_binary(g, "mul", x, x);
    const wn_view sum = wn_graph_reduce(g, "reduce_sum", terms, 1U << axis_of(n, -1));
    const wn_view norm = p == 1 ? sum : wn_graph_unary(g, "sqrt", sum);
    const wn_view one = wn_graph_scalar(g, wn_view_dtype(x), 1);
    return wn_graph_binary(g, "div", x, wn_graph_select(g, wn_graph_with_scalar(g, "equal", norm, 0), one, norm));
}

static wn_view local_response_norm(wn_importer *n) {
    wn_graph *g = n->graph;
    const wn_view x = n->inputs[0];
    const int64_t size = wn_onnx_int(n, "size", 0);
    if (wn_view_rank(x) < 2 || size < 1 || size > INT16_MAX)
        return wn_onnx_invalid(n, "it needs channels, and a size from 1 to %d", INT16_MAX);
    const wn_view zero = wn_graph_scalar(g, wn_view_dtype(x), 0);
    const wn_view squares = wn_graph_pad(g, wn_graph_binary(g, "mul", x, x), 1, (size - 1) / 2, size / 2, zero);
    wn_view sum = wn_graph_slice(g, squares, 1, 0, wn_view_dim(x, 1), 1);
    for (int64_t i = 1; i < size; i++)
        sum = wn_graph_binary(g, "add", sum, wn_graph_slice(g, squares, 1, i, wn_view_dim(x, 1), 1));
    sum = wn_graph_with_scalar(g, "mul", sum, wn_onnx_float(n, "alpha", 1e-4F) / (double)size);
    sum = wn_graph_with_scalar(g, "add", sum, wn_onnx_float(n, "bias", 1));
    return wn_graph_binary(g, "div", x, wn_graph_with_scalar(g, "pow", sum, wn_onnx_float(n, "beta", 0.75F)));
}

const wn_onnx_row wn_onnx_normalizations[] = {
    {"BatchNormalization", batch_norm, 5, 5},
    {"GroupNormalization", group_norm, 3, 3},
    {"InstanceNormalization", instance_norm, 3, 3},
    {"LRN", local_response_norm, 1, 1},
    {"LayerNormalization", layer_norm, 2, 3},
    {"LogSoftmax", log_softmax, 1, 1},
    {"LpNormalization", lp_norm, 1, 1},
    {"RMSNormalization", rms_norm, 2, 2},
    {"Softmax", softmax, 1, 1},
    {0},
};
