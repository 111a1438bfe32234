#include "formats/onnx/write.h"

#include <string.h>

#include "formats/onnx/import.h"

wn_value wn_onnx_write_weight(wn_script *script, const wn_onnx_tensor *tensor) {
    return wn_script_weight(script,
                            &(wn_weight){tensor->dtype, tensor->shape, tensor->data, tensor->home, tensor->number});
}

wn_value *wn_onnx_slots(wn_script *script, wn_onnx_value *const *values, size_t count, size_t extra) {
    wn_value *slots = wn_script_allocate(script, count + extra, sizeof *slots);
    for (size_t i = 0; slots && i < count; i++)
        slots[i] = values[i] ? values[i]->slot : WN_NO_VALUE;
    return slots;
}

void wn_onnx_renew_slots(wn_script *script, wn_onnx_value *const *values, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (values[i] && values[i]->used)
            values[i]->slot = wn_script_value(script);
}

static void write_call(wn_script *script, const wn_onnx_node *call) {
    const wn_onnx_graph *body = call->function;
    wn_script_count(script, 1 + body->input_count + body->output_count);
    for (size_t i = 0; i < body->input_count; i++)
        body->inputs[i]->slot = i < call->input_count && call->inputs[i] ? call->inputs[i]->slot : WN_NO_VALUE;
    wn_onnx_write_nodes(script, body);
    for (size_t i = 0; i < call->output_count; i++)
        if (call->outputs[i])
            call->outputs[i]->slot = body->outputs[i]->slot;
}

bool wn_onnx_has_state(const wn_onnx_node *node) {
    return node->row->op && strcmp(node->row->op, "random") == 0;
}

static void write_plain(wn_script *script, const wn_onnx_node *node) {
    const bool state = wn_onnx_has_state(node);
    wn_onnx_renew_slots(script, node->outputs, node->output_count);
    wn_value *inputs = wn_onnx_slots(script, node->inputs, node->input_count, state);
    wn_value *outputs = wn_onnx_slots(script, node->outputs, node->output_count, state);
    if (state && inputs && outputs)
        inputs[node->input_count] = outputs[node->output_count] =
            wn_script_variable(script, node->name, &(wn_weight){WN_I64});
    wn_script_add(script, &(wn_script_node){node->name, node->row->name, wn_onnx_import, node, inputs, outputs,
                                            node->input_count + state, node->output_count + state});
}

/* Some exporters keep all weights in Constant nodes. */
static void write_constant(wn_script *script, const wn_onnx_node *node) {
    const wn_onnx_attribute *value = wn_onnx_find_attribute(node, "value");
    if (value && value->tensor && node->attribute_count == 1 && node->input_count == 0 && node->output_count == 1 &&
        node->outputs[0]) {
        node->outputs[0]->tensor = value->tensor;
        node->outputs[0]->slot = wn_onnx_write_weight(script, value->tensor);
    } else {
        write_plain(script, node);
    }
}

static void write_node(wn_script *script, const wn_onnx_node *node) {
    static const struct {
        const char *name;
        void (*write)(wn_script *script, const wn_onnx_node *node);
    } writers[] = {{"Constant", write_constant},
                   {"If", wn_onnx_write_if},
                   {"Loop", wn_onnx_write_loop},
                   {"Scan", wn_onnx_write_scan}};
    for (size_t i = 0; i < WN_COUNT(writers); i++) {
        if (strcmp(writers[i].name, node->row->name) == 0) {
            writers[i].write(script, node);
            return;
        }
    }
    write_plain(script, node);
}

void wn_onnx_write_nodes(wn_script *script, const wn_onnx_graph *graph) {
    for (size_t i = 0; i < graph->node_count && script->status == WN_OK; i++)
        (graph->nodes[i]->function ? write_call : write_node)(script, graph->nodes[i]);
}
