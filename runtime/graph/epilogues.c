/* A host is a node that ends with act(result * weights + bias + residual), or part of that. It takes in the elementwise
 * node that is the only reader of its result, and runs in that node's place, where a residual is sure to be ready. A
 * product of integers takes in a rescale in the same way, and either of those a clamp. */
#include <math.h>

#include "graph/passes.h"
#include "ops/product.h"

static const struct {
    const char *op;
    const char *arguments[2];
} activations[] = {
    {"relu", {0}}, {"clamp", {"min", "max"}}, {"leaky_relu", {"alpha"}}, {"hard_sigmoid", {"alpha", "beta"}},
    {"silu", {0}}, {"hard_swish", {0}},       {"sigmoid", {0}},          {"tanh", {0}},
    {"gelu", {0}},
};

static bool is_product(const wn_node *node) {
    return node && node->op && node->op->inputs[WN_RESIDUAL].in_place && wn_node_attribute(node, "act_args");
}

static bool has_word(const wn_node *node, const char *attribute) {
    const wn_attribute_value *value = wn_node_attribute(node, attribute);
    return value && value->ints[0] != 0; /* the first word is "none" */
}

/* The host that writes the view, if nothing else reads its result and it has no activation yet. */
static wn_node *open_host(const wn_view *view) {
    wn_node *node = wn_sole_writer(view->storage);
    if (!is_product(node) && !wn_node_is(node, "layer_norm") && !wn_node_is(node, "rms_norm") &&
        !wn_node_is(node, "rescale"))
        return NULL;
    return view->storage->readers == 1 && !has_word(node, "act") ? node : NULL;
}

static bool is_constant_or_absent(wn_view view) {
    return !view.storage || wn_is_constant(view);
}

static bool has_residual(const wn_node *host) {
    return host->input_count > WN_RESIDUAL && host->inputs[WN_RESIDUAL].storage;
}

/* Whether a view in the shape of a host's output depends only on the last dimension. */
static bool per_channel(wn_view view, wn_view *vector) {
    for (int axis = 0; axis < wn_view_rank(view) - 1; axis++)
        if (wn_view_varies(&view, axis))
            return false;
    *vector = view;
    vector->layout.shape = (wn_shape){1, {wn_view_dim(view, -1)}};
    vector->layout.strides[0] = wn_stride(&view.layout, -1);
    return true;
}

/* op is "mul" or "div", and the factor has one value per channel, or a single one. */
static bool take_scale(wn_graph *graph, wn_node *host, const char *op, wn_view factor) {
    wn_view *weights = &host->inputs[WN_WEIGHTS], *bias = &host->inputs[WN_BIAS];
    if (has_residual(host) || !is_constant_or_absent(*weights) || !is_constant_or_absent(*bias) ||
        (weights->storage && wn_view_dtype(*weights) != WN_F32))
        return false;
    if (bias->storage)
        *bias = wn_graph_binary(graph, op, *bias, factor);
    if (!weights->storage)
        *weights = wn_graph_broadcast(graph, wn_graph_scalar(graph, WN_F32, 1),
                                      &(wn_shape){1, {wn_view_dim(host->output, -1)}});
    if (wn_node_attribute(host, "groups")) /* its weights have the outputs first */
        factor = wn_graph_reshape(graph, factor,
                                  &(wn_shape){wn_view_rank(*weights), {wn_view_elements(factor), 1, 1, 1, 1}});
    *weights = wn_graph_binary(graph, op, *weights, factor);
    return true;
}

/* A matmul with no weights, as in attention, passes a scalar on to a host of one of its operands. */
static bool pass_scale_on(wn_graph *graph, const wn_node *host, const char *op, wn_view factor) {
    if (!wn_node_is(host, "matmul") || host->inputs[WN_BIAS].storage || has_residual(host) ||
        !wn_view_is_uniform(&factor))
        return false;
    for (int i = 0; i < 2; i++) {
        wn_node *earlier = open_host(&host->inputs[i]);
        if (earlier && take_scale(graph, earlier, op, wn_view_shrunk(factor)))
            return true;
    }
    return false;
}

/* op is "add" or "sub". Two biases are joined only in f32: a narrow float's sum would be rounded again. */
static bool take_bias(wn_graph *graph, wn_node *host, const char *op, wn_view vector) {
    wn_view *bias = &host->inputs[WN_BIAS];
    if (!is_constant_or_absent(*bias) || (bias->storage && wn_view_dtype(vector) != WN_F32))
        return false;
    if (bias->storage)
        *bias = wn_graph_binary(graph, op, *bias, vector);
    else
        *bias = wn_is_word("add", 3, op) ? vector : wn_graph_unary(graph, "neg", vector);
    return true;
}

static bool take_residual(wn_node *host, wn_view residual) {
    /* Plans hold constants dense, so one that repeats itself would grow. */
    const bool grows =
        wn_is_constant(residual) && wn_view_elements(wn_view_shrunk(residual)) < wn_view_elements(residual);
    if (!is_product(host) || has_residual(host) || !wn_view_has_rows(&residual) || grows ||
        !wn_dtype_is_float(wn_view_dtype(residual)))
        return false;
    host->inputs[WN_RESIDUAL] = residual;
    return true;
}

static bool take_activation(wn_graph *graph, wn_node *host, const wn_node *node) {
    for (size_t i = 0; i < WN_COUNT(activations) && is_product(host); i++) {
        if (!wn_node_is(node, activations[i].op))
            continue;
        float arguments[2];
        int count = 0;
        for (; count < 2 && activations[i].arguments[count]; count++)
            arguments[count] = wn_node_attribute(node, activations[i].arguments[count])->floats[0];
        wn_graph_set(graph, host,
                     WN_WITH(WN_WORD("act", has_word(node, "approximate") ? "gelu_tanh" : node->op->name)));
        if (count > 0)
            wn_graph_set(graph, host, WN_WITH(WN_FLOATS("act_args", arguments, count)));
        return true;
    }
    return false;
}

/* The host's result is input `side` of the node. */
static bool take_arithmetic(wn_graph *graph, wn_node *host, const wn_node *node, int side) {
    wn_view other, vector;
    if (!wn_view_follow(&host->output, &node->inputs[side], &node->inputs[1 - side], &other))
        return false;
    const char *op = node->op->name;
    const bool channels = wn_is_constant(other) && per_channel(other, &vector);
    if (wn_node_is(node, "add"))
        return channels ? take_bias(graph, host, op, vector) : take_residual(host, other);
    if (wn_node_is(node, "sub"))
        return channels && side == 0 && take_bias(graph, host, op, vector);
    if (!channels || !(wn_node_is(node, "mul") || (wn_node_is(node, "div") && side == 0)))
        return false;
    /* In the weights, an extreme factor could overflow or vanish where it would not in the result. */
    double value = 1;
    if (wn_graph_read_scalar(graph, vector, &value) && !(fabs(value) > 1e-12 && fabs(value) < 1e12))
        return false;
    return take_scale(graph, host, op, vector) || pass_scale_on(graph, host, op, vector);
}

/* Integers */

static bool can_rescale(const wn_node *host) {
    const wn_dtype source = wn_view_dtype(host->inputs[WN_SOURCE]);
    return wn_node_attribute(host, "range") &&
           (wn_node_is(host, "rescale") || wn_dtype_in(source, WN_DTYPES_QUANTISED));
}

/* Whether it is a product whose result is its integer sums as they are. */
static bool gives_sums(const wn_node *host) {
    return is_product(host) && can_rescale(host) && wn_node_attribute(host, "range")->count == 0 &&
           wn_view_dtype(host->output) == wn_sum_dtype(wn_view_dtype(host->inputs[WN_SOURCE])) &&
           !host->inputs[WN_PRODUCT_RESCALE + WN_MULTIPLIER].storage;
}

static bool take_rescale(wn_graph *graph, wn_node *host, const wn_node *node) {
    if (!gives_sums(host))
        return false;
    const wn_view *x = &node->inputs[WN_RESCALE_X];
    wn_view inputs[WN_RESCALE_INPUT_COUNT];
    for (int i = 0; i < WN_RESCALE_INPUT_COUNT; i++) {
        wn_view spread = inputs[i] = node->inputs[WN_RESCALE_FIRST + i], followed;
        if (wn_view_elements(spread) == 1)
            continue;
        spread.layout = wn_broadcast(&spread.layout, &x->layout.shape);
        if (!wn_view_follow(&host->output, x, &spread, &followed) || !per_channel(followed, &inputs[i]))
            return false;
    }
    for (int i = 0; i < WN_RESCALE_INPUT_COUNT; i++)
        host->inputs[WN_PRODUCT_RESCALE + i] = inputs[i];
    const wn_attribute_value *range = wn_node_attribute(node, "range");
    wn_graph_set(graph, host,
                 WN_WITH(WN_WORD("rounding", wn_rounding_words[wn_node_attribute(node, "rounding")->ints[0]]),
                         WN_INTS("range", range->ints, range->count)));
    return true;
}

static bool take_range(wn_graph *graph, wn_node *host, const wn_node *node) {
    const wn_dtype dtype = wn_view_dtype(host->output);
    const bool clamps = wn_node_is(node, "clamp");
    if (!(clamps || wn_node_is(node, "relu")) || !can_rescale(host) || dtype == WN_I48)
        return false;
    const double low = clamps ? wn_node_attribute(node, "min")->floats[0] : 0;
    const double high = clamps ? wn_node_attribute(node, "max")->floats[0] : INFINITY;
    if (low > high || low != floor(low) || high != floor(high))
        return false;
    const wn_attribute_value *old = wn_node_attribute(host, "range");
    const int64_t limits[] = {wn_dtype_lowest(dtype), wn_dtype_highest(dtype)};
    int64_t range[2];
    for (int i = 0; i < 2; i++) {
        const double bound = fmin(fmax((double)(old->count ? old->ints[i] : limits[i]), low), high);
        range[i] = (int64_t)fmin(fmax(bound, (double)limits[0]), (double)limits[1]);
    }
    wn_graph_set(graph, host, WN_WITH(WN_INTS("range", range, 2)));
    return true;
}

/* The pass */

/* In dtypes other than f32, the only arithmetic that moves is an addition, and only into a product. */
static bool take(wn_graph *graph, wn_node *host, const wn_node *node, int side) {
    const wn_dtype dtype = wn_view_dtype(node->output);
    if (wn_node_is(node, "rescale"))
        return take_rescale(graph, host, node);
    if (!wn_node_is_plain(node))
        return false;
    const bool adds = wn_node_is(node, "add") && (wn_dtype_is_float(dtype) ? is_product(host) : gives_sums(host));
    if (node->input_count == 2)
        return (dtype == WN_F32 || adds) && take_arithmetic(graph, host, node, side);
    return wn_dtype_is_float(dtype) ? take_activation(graph, host, node) : take_range(graph, host, node);
}

static bool fuse(wn_graph *graph, wn_node *node, int side) {
    const wn_view *input = &node->inputs[side];
    wn_node *host = open_host(input);
    wn_view output;
    if (!host || !wn_view_covers(input, input->storage->elements) ||
        !wn_view_follow(&host->output, input, &node->output, &output) || !wn_view_has_rows(&output))
        return false;
    if (!take(graph, host, node, side))
        return false;
    *node = *host;
    node->output = output;
    host->op = NULL;
    return true;
}

void wn_fuse_epilogues(wn_graph *graph) {
    for (size_t n = 0; n < graph->nodes.count && graph->status == WN_OK; n++) {
        wn_node *node = graph->nodes.items[n];
        if (!wn_node_is(node, "rescale") && (!node->op->elementwise || node->input_count > 2))
            continue;
        /* Of two hosts the later one is tried first, since it need not move. */
        const bool both = node->input_count == 2;
        const int first = both && node->inputs[1].storage->serial > node->inputs[0].storage->serial;
        graph->node_name = node->name;
        if (!fuse(graph, node, first) && both)
            fuse(graph, node, 1 - first);
    }
}
