#include "graph/custom.h"

#include "graph/model.h"

struct wn_custom_call {
    const wn_custom_node *node;
    const wn_tensor_info *inputs, *outputs;
};

size_t wn_custom_input_count(const wn_custom_call *call) {
    return call->node->input_count;
}

size_t wn_custom_output_count(const wn_custom_call *call) {
    return call->node->output_count;
}

const wn_tensor_info *wn_custom_input(const wn_custom_call *call, size_t index) {
    return index < call->node->input_count ? &call->inputs[index] : NULL;
}

const wn_tensor_info *wn_custom_output(const wn_custom_call *call, size_t index) {
    return index < call->node->output_count ? &call->outputs[index] : NULL;
}

const void *wn_custom_attributes(const wn_custom_call *call, size_t *bytes) {
    if (bytes)
        *bytes = call->node->attribute_bytes;
    return call->node->attributes;
}

static wn_status check(const void *user, wn_error *error) {
    const wn_custom_node *node = user;
    if (node->op)
        return WN_OK;
    return wn_fail(error, WN_ERROR_UNSUPPORTED,
                   "the custom op \"%s\" of the domain \"%s\" is not registered; an application lists it in the "
                   "custom_ops of wn_context_options",
                   node->name, node->domain);
}

static wn_status run(const void *user, const wn_tensor_info *inputs, const void *const *input_data,
                     const wn_tensor_info *outputs, void *const *output_data, wn_error *error) {
    const wn_custom_node *node = user;
    WN_TRY(check(node, error));
    const wn_custom_call call = {node, inputs, outputs};
    wn_error reason;
    reason.message[0] = '\0';
    const wn_status status = node->op->run(node->op->user, &call, input_data, output_data, &reason);
    if (status == WN_OK)
        return WN_OK;
    reason.message[sizeof reason.message - 1] = '\0';
    return wn_fail(error, status, "the custom op \"%s\" failed%s%s", node->name, reason.message[0] ? ": " : "",
                   reason.message);
}

void wn_script_add_custom(wn_script *script, const char *name, wn_custom_node *node, const wn_value *inputs,
                          const wn_value *outputs, const wn_tensor_info *output_infos) {
    node->op = wn_context_custom_op(script->model->context, node->domain, node->name);
    wn_script_add_call(script, &(wn_script_call){name, run, check, node, inputs, outputs, node->input_count,
                                                 node->output_count, output_infos});
}
