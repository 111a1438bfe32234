/* Imports a body as part of its node, for ops whose attributes are formulas. */
#include <string.h>

#include "formats/onnx/import.h"

static void name_views(wn_graph *graph, wn_map *views, wn_onnx_value *const *values, size_t count, wn_view *given) {
    for (size_t i = 0; i < count && graph->status == WN_OK; i++)
        if (values[i] && !wn_map_put(views, values[i]->name, strlen(values[i]->name), &given[i]))
            wn_graph_fail(graph, WN_ERROR_MEMORY, "out of memory");
}

static void find_views(wn_graph *graph, const wn_map *views, wn_onnx_value *const *values, size_t count,
                       wn_view *found) {
    for (size_t i = 0; i < count && graph->status == WN_OK; i++) {
        const wn_onnx_value *value = values[i];
        const wn_view *view = value ? wn_map_get(views, value->name, strlen(value->name)) : NULL;
        if (view)
            found[i] = *view;
        else if (value && value->tensor)
            found[i] = wn_onnx_weight(graph, value->tensor);
        else if (value)
            wn_graph_fail(graph, WN_ERROR_UNSUPPORTED, "its body reads \"%s\" from outside, which is not supported",
                          value->name);
    }
}

static void inline_node(wn_graph *graph, wn_map *views, const wn_onnx_node *node) {
    wn_view *inputs = wn_graph_allocate(graph, node->input_count, sizeof *inputs);
    wn_view *outputs = wn_graph_allocate(graph, node->output_count, sizeof *outputs);
    find_views(graph, views, node->inputs, node->input_count, inputs);
    if (!node->row || !node->row->import || wn_onnx_has_state(node))
        wn_graph_fail(graph, WN_ERROR_UNSUPPORTED, "its body has a branch, a loop, a function or random numbers");
    if (graph->status != WN_OK)
        return;
    wn_onnx_import(graph, node, inputs, outputs);
    if (graph->status != WN_OK)
        wn_error_prefix(graph->error, "node \"%s\"", node->name);
    name_views(graph, views, node->outputs, node->output_count, outputs);
}

bool wn_onnx_inline(wn_importer *n, const char *name, const wn_view *inputs, size_t input_count, wn_view *outputs,
                    size_t output_count) {
    const wn_onnx_attribute *attribute = wn_onnx_attribute_of(n, name, WN_ONNX_GRAPH);
    if (!attribute)
        return false;
    const wn_onnx_graph *body = attribute->graph;
    if (body->input_count != input_count || body->output_count != output_count)
        wn_onnx_invalid(n, "%s must have %zu inputs and %zu outputs", name, input_count, output_count);
    wn_map views = {.allocator = n->graph->pool.allocator};
    name_views(n->graph, &views, body->inputs, input_count, (wn_view *)inputs);
    for (size_t i = 0; i < body->node_count; i++)
        inline_node(n->graph, &views, body->nodes[i]);
    find_views(n->graph, &views, body->outputs, output_count, outputs);
    wn_map_release(&views);
    return true;
}
