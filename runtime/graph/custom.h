/* Nodes whose ops the application registers. */
#ifndef WN_GRAPH_CUSTOM_H
#define WN_GRAPH_CUSTOM_H

#include <winnow/custom.h>

#include "graph/script.h"

typedef struct wn_custom_node {
    const char *domain, *name; /* of its op */
    const void *attributes;
    size_t attribute_bytes;
    size_t input_count, output_count;
    const wn_custom_op *op; /* set when it is added; NULL if the context has none */
} wn_custom_node;

/* The node must last as long as the model. If its op is not registered, the model still gives drafts, so its other
 * problems can be listed and tuned. */
void wn_script_add_custom(wn_script *script, const char *name, wn_custom_node *node, const wn_value *inputs,
                          const wn_value *outputs, const wn_tensor_info *output_infos);

#endif
