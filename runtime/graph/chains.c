/* Joins convolutions that feed only one another into conv_chain nodes, whose kernel passes rows along within the cache.
 * Whether that beats running them in turn is for dispatch to say; this pass only decides where the chains are cut. */
#include <string.h>

#include "graph/passes.h"
#include "ops/chain.h"
#include "ops/pool.h"

/* A smaller image stays in the cache anyway, and a shorter row makes too little use of the weights that it passes. */
#define LEAST_LINK_BYTES (128 << 10)
#define LEAST_ROW_PIXELS 16
#define LEAST_ROWS 8 /* or the rows under a window are most of the image */
#define MOST_WEIGHT_BYTES (64 << 10)

/* A node that may be a stage. */
typedef struct link {
    wn_node *node;
    struct link *before; /* the node that feeds only this one */
    bool continued;
    int length;    /* of the chain that ends here, if one does */
    int64_t bytes; /* that are then written to memory up to here */
} link;

static int64_t bytes_of(wn_view view) {
    return wn_view_elements(view) * (int64_t)sizeof(float);
}

static bool has_ones(const wn_node *node, int attribute) {
    const wn_attribute_value *value = &node->attributes[attribute];
    return value->ints[0] == 1 && value->ints[value->count - 1] == 1;
}

static bool is_pool(const wn_node *node) {
    return wn_node_is(node, "max_pool2d");
}

static bool is_pointwise(const wn_node *node) {
    return wn_node_is(node, "conv2d") && has_ones(node, WN_STRIDE) &&
           wn_view_dim(node->inputs[WN_WEIGHTS], 1) * wn_view_dim(node->inputs[WN_WEIGHTS], 2) == 1 &&
           wn_view_dim(node->output, 1) == wn_view_dim(node->inputs[WN_SOURCE], 1) &&
           wn_view_dim(node->output, 2) == wn_view_dim(node->inputs[WN_SOURCE], 2);
}

static bool is_stem(const wn_node *node) {
    return wn_node_is(node, "conv2d") && !is_pointwise(node);
}

static bool can_be_stage(const wn_node *node) {
    const bool depthwise = wn_node_is(node, "depthwise_conv2d");
    if (!(depthwise || is_pool(node) || wn_node_is(node, "conv2d")) || wn_view_dtype(node->inputs[0]) != WN_F32 ||
        node->output_count != 1 || !has_ones(node, WN_DILATION))
        return false;
    if (is_pool(node))
        return !node->attributes[WN_POOL_NAN].ints[0];
    const int64_t channels = wn_view_dim(node->inputs[WN_SOURCE], 3);
    if (!wn_is_constant(node->inputs[WN_WEIGHTS]) || bytes_of(node->inputs[WN_WEIGHTS]) > MOST_WEIGHT_BYTES)
        return false;
    if (depthwise)
        return channels == wn_view_dim(node->output, 3);
    return has_ones(node, WN_GROUPS) && (is_pointwise(node) || channels <= WN_CHAIN_STEM_CHANNELS);
}

static bool feeds(const wn_node *first, const wn_node *second) {
    const wn_view *value = &first->output;
    return !is_pool(first) && !is_stem(second) && !first->inputs[WN_RESIDUAL].storage &&
           wn_sole_writer(value->storage) == first && value->storage->readers == 1 &&
           wn_view_same(value, &second->inputs[0]) && bytes_of(*value) >= LEAST_LINK_BYTES * wn_view_dim(*value, 0) &&
           wn_view_dim(*value, 1) >= LEAST_ROWS && wn_view_dim(*value, 2) >= LEAST_ROW_PIXELS;
}

/* Cuts where the values are smallest. */
static void choose_length(link *last) {
    const link *first = last;
    for (int length = 1; first && length <= WN_CHAIN_STAGES; length++, first = first->before) {
        const int64_t bytes = bytes_of(last->node->output) + (first->before ? first->before->bytes : 0);
        if (length == 1 || bytes <= last->bytes) {
            last->length = length;
            last->bytes = bytes;
        }
    }
}

/* The last node becomes the chain, and the others lose their reader. */
static void join(wn_graph *graph, const link *last) {
    wn_node stages[WN_CHAIN_STAGES];
    const link *at = last;
    for (int i = last->length - 1; i > 0; i--, at = at->before)
        stages[i] = *at->node;
    stages[0] = *at->node;
    wn_view inputs[WN_CHAIN_INPUT_COUNT] = {stages[0].inputs[WN_SOURCE]};
    for (int i = 0; i < last->length && !is_pool(&stages[i]); i++) {
        inputs[wn_chain_weights(i)] = stages[i].inputs[WN_WEIGHTS];
        inputs[wn_chain_bias(i)] = stages[i].inputs[WN_BIAS];
        inputs[WN_CHAIN_RESIDUAL] = stages[i].inputs[WN_RESIDUAL];
    }
    wn_graph_rewrite(graph, last->node, (wn_call){"conv_chain", inputs, WN_CHAIN_INPUT_COUNT});
    wn_attribute_value *attributes = last->node->attributes, *strides = &attributes[WN_CHAIN_STRIDE];
    for (int i = 0; i < last->length && graph->status == WN_OK; i++) {
        memcpy(strides->ints + strides->count, stages[i].attributes[WN_STRIDE].ints, 2 * sizeof *strides->ints);
        strides->count += 2;
        attributes[wn_chain_attribute(i, WN_CHAIN_PAD)] = stages[i].attributes[WN_PAD];
        if (is_pool(&stages[i])) {
            attributes[WN_CHAIN_POOL] = stages[i].attributes[WN_POOL_WINDOW];
        } else {
            attributes[wn_chain_attribute(i, WN_CHAIN_ACT)] = *wn_node_attribute(&stages[i], "act");
            attributes[wn_chain_attribute(i, WN_CHAIN_ACT_ARGS)] = *wn_node_attribute(&stages[i], "act_args");
        }
    }
}

void wn_fuse_chains(wn_graph *graph) {
    link *links = wn_graph_allocate(graph, graph->nodes.count, sizeof *links);
    link **by_storage = wn_graph_allocate(graph, graph->storage_count, sizeof *by_storage);
    if (!links || !by_storage || !wn_context_op(graph->context, "conv_chain"))
        return;
    for (size_t n = 0; n < graph->nodes.count; n++) {
        wn_node *node = graph->nodes.items[n];
        if (!can_be_stage(node))
            continue;
        link *before = by_storage[node->inputs[0].storage->serial];
        links[n] = (link){node, before && feeds(before->node, node) ? before : NULL};
        if (links[n].before)
            before->continued = true;
        choose_length(&links[n]);
        by_storage[node->output.storage->serial] = &links[n];
    }
    for (size_t n = 0; n < graph->nodes.count; n++) {
        for (const link *last = links[n].node && !links[n].continued ? &links[n] : NULL; last;) {
            if (last->length > 1)
                join(graph, last);
            for (int left = last->length; left > 0 && last; left--)
                last = last->before;
        }
    }
}
