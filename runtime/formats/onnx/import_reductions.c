/* Importers of reductions, softmax and normalizations. */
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
    return wn_graph_binary(g, "sub", shifted, log_sum(n, wn_graph_unary(g, "exp", shifted), axes));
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
    const wn_view norm = (p == 1 ? sum_abs : length)(n, x, 1U << axis_of(n, -1));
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

const wn_onnx_row wn_onnx_reductions[] = {
    {"ArgMax", arg_extreme, 1, 1, "reduce_max"},
    {"ArgMin", arg_extreme, 1, 1, "reduce_min"},
    {"BatchNormalization", batch_norm, 5, 5},
    {"CumSum", cumulative_sum, 2, 2},
    {"GlobalAveragePool", global_pool, 1, 1, "reduce_mean"},
    {"GlobalMaxPool", global_pool, 1, 1, "reduce_max"},
    {"GroupNormalization", group_norm, 3, 3},
    {"InstanceNormalization", instance_norm, 3, 3},
    {"LRN", local_response_norm, 1, 1},
    {"LayerNormalization", layer_norm, 2, 3},
    {"LogSoftmax", log_softmax, 1, 1},
    {"LpNormalization", lp_norm, 1, 1},
    {"RMSNormalization", rms_norm, 2, 2},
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
    {"Softmax", softmax, 1, 1},
    {0},
};
