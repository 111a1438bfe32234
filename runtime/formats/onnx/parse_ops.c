/* What a node's op is: a row of an importer, a local function (FunctionProto), or unknown. */
#include <string.h>

#include "formats/onnx/import.h"
#include "formats/onnx/parser.h"

enum { MODEL_FUNCTION = 25, OPSET_DOMAIN = 1, OPSET_VERSION = 2, NODE_OP = 4, NODE_DOMAIN = 7, NODE_OVERLOAD = 8 };
enum { FUNCTION_NAME = 1, FUNCTION_INPUT = 4, FUNCTION_OUTPUT = 5, FUNCTION_OPSET = 9, FUNCTION_DOMAIN = 10 };
enum { FUNCTION_DEFAULT = 11, FUNCTION_OVERLOAD = 13 };

#define MAX_LISTED_OPS 256

/* Functions that each call another twice would fill any memory. This is on top of what the file's size accounts for. */
#define MAX_INLINED_BYTES ((size_t)128 << 20)

static wn_bytes domain_of(wn_wire message, uint64_t number) {
    const wn_bytes domain = wn_onnx_text(message, number);
    return wn_is_word(domain.data, domain.size, "ai.onnx") ? (wn_bytes){"", 0} : domain;
}

wn_status wn_onnx_parse_opset(wn_onnx_parser *parser, wn_wire message, uint64_t number, int *opset) {
    for (wn_field field; wn_wire_next(&message, &field);) {
        if (field.number != number || domain_of(field.body, OPSET_DOMAIN).size > 0)
            continue;
        const uint64_t version = wn_wire_find(field.body, OPSET_VERSION).value;
        if (version < 1 || version > WN_ONNX_NEWEST_OPSET)
            return wn_fail(parser->error, WN_ERROR_UNSUPPORTED,
                           "opset %llu is not supported; export or convert the model to one up to %d",
                           (unsigned long long)version, WN_ONNX_NEWEST_OPSET);
        *opset = (int)version;
    }
    return WN_OK;
}

/* Functions */

static uint64_t hash_name(wn_bytes domain, wn_bytes name, wn_bytes overload) {
    const wn_bytes parts[] = {domain, name, overload};
    uint64_t hash = WN_HASH_SEED;
    for (size_t i = 0; i < WN_COUNT(parts); i++)
        hash = wn_hash(wn_hash(hash, &parts[i].size, sizeof parts[i].size), parts[i].data, parts[i].size);
    return hash;
}

static uint64_t hash_op(wn_wire node) {
    return hash_name(domain_of(node, NODE_DOMAIN), wn_onnx_text(node, NODE_OP), wn_onnx_text(node, NODE_OVERLOAD));
}

wn_status wn_onnx_list_functions(wn_onnx_parser *parser, wn_wire model) {
    for (wn_field field; wn_wire_next(&model, &field);) {
        if (field.number != MODEL_FUNCTION)
            continue;
        const wn_bytes name = wn_onnx_text(field.body, FUNCTION_NAME);
        const uint64_t hash =
            hash_name(domain_of(field.body, FUNCTION_DOMAIN), name, wn_onnx_text(field.body, FUNCTION_OVERLOAD));
        if (wn_map_get(&parser->functions, &hash, sizeof hash))
            return wn_fail(parser->error, WN_ERROR_FORMAT, "the function %.*s is defined twice", WN_ONNX_NAME(name));
        const void *key = wn_pool_copy(&parser->model->pool, &hash, sizeof hash);
        wn_onnx_function *function = wn_pool_allocate(&parser->model->pool, 1, sizeof *function);
        if (!key || !function || !wn_map_put(&parser->functions, key, sizeof hash, function))
            return wn_out_of_memory(parser->error);
        function->message = field.body;
    }
    return WN_OK;
}

static wn_onnx_function *function_of(const wn_onnx_parser *parser, wn_wire node) {
    const uint64_t hash = parser->functions.count > 0 ? hash_op(node) : 0;
    return wn_map_get(&parser->functions, &hash, sizeof hash);
}

static wn_status parse_names(wn_onnx_parser *parser, wn_wire message, uint64_t number, wn_onnx_value ***values,
                             size_t *count) {
    if (!(*values = wn_pool_allocate(&parser->model->pool, wn_wire_count(message, number), sizeof **values)))
        return wn_out_of_memory(parser->error);
    for (wn_field field; wn_wire_next(&message, &field);) {
        if (field.number != number)
            continue;
        wn_onnx_value **value = &(*values)[(*count)++];
        WN_TRY((number == FUNCTION_INPUT ? wn_onnx_define : wn_onnx_use)(parser, field.body.rest, value));
        if (!*value)
            return wn_fail(parser->error, WN_ERROR_FORMAT, "nothing defines \"%.*s\" of its function",
                           WN_ONNX_NAME(field.body.rest));
    }
    return WN_OK;
}

static wn_status parse_function(wn_onnx_parser *parser, wn_wire message, wn_onnx_node *call, wn_onnx_node *defaults) {
    wn_onnx_graph *body = wn_pool_allocate(&parser->model->pool, 1, sizeof *body);
    if (!(call->function = body))
        return wn_out_of_memory(parser->error);
    WN_TRY(wn_onnx_parse_opset(parser, message, FUNCTION_OPSET, &parser->scope->opset));
    WN_TRY(wn_onnx_parse_attributes(parser, message, FUNCTION_DEFAULT, defaults));
    parser->scope->defaults = defaults;
    WN_TRY(parse_names(parser, message, FUNCTION_INPUT, &body->inputs, &body->input_count));
    WN_TRY(wn_onnx_parse_nodes(parser, message, WN_ONNX_FUNCTION_NODE, body));
    WN_TRY(parse_names(parser, message, FUNCTION_OUTPUT, &body->outputs, &body->output_count));
    if (call->input_count > body->input_count || call->output_count > body->output_count)
        return wn_fail(parser->error, WN_ERROR_FORMAT, "it has more inputs or outputs than its function");
    return WN_OK;
}

static wn_status inline_call(wn_onnx_parser *parser, wn_onnx_function *function, wn_onnx_node *call) {
    const wn_bytes name = wn_onnx_text(function->message, FUNCTION_NAME);
    if (function->active)
        return wn_fail(parser->error, WN_ERROR_UNSUPPORTED, "the function %.*s calls itself, which is not supported",
                       WN_ONNX_NAME(name));
    if (parser->model->pool.total / 16 > MAX_INLINED_BYTES / 16 + parser->file_bytes)
        return wn_fail(parser->error, WN_ERROR_UNSUPPORTED, "the model is too large with its functions written out");
    wn_onnx_scope *before = parser->scope, scope = {.opset = before->opset, call};
    wn_onnx_node defaults = {0};
    function->active = true;
    wn_status status = wn_onnx_enter(parser, &scope);
    if (status == WN_OK)
        status = parse_function(parser, function->message, call, &defaults);
    wn_onnx_leave(parser, before);
    function->active = false;
    return status;
}

/* Rows */

/* Before opset 7 these had other inputs, defaults or meanings. The rest differ from their later forms only by
 * attributes, which are refused by name. */
static int oldest_opset(const wn_onnx_row *row) {
    static const struct {
        const char *name;
        int opset;
    } changed[] = {{"BatchNormalization", 7},
                   {"Cast", 6},
                   {"Concat", 4},
                   {"Dropout", 7},
                   {"GlobalLpPool", 2},
                   {"GRU", 7},
                   {"LpPool", 2},
                   {"LSTM", 7},
                   {"Pad", 2},
                   {"PRelu", 7},
                   {"Reshape", 5},
                   {"RNN", 7},
                   {"Selu", 6},
                   {"Split", 2},
                   {"Tile", 6},
                   {"Upsample", 7}};
    for (size_t i = 0; i < WN_COUNT(changed); i++)
        if (strcmp(changed[i].name, row->name) == 0)
            return changed[i].opset;
    return 1;
}

wn_status wn_onnx_resolve_op(wn_onnx_parser *parser, wn_wire message, wn_onnx_node *node) {
    wn_onnx_function *function = function_of(parser, message);
    if (function)
        return inline_call(parser, function, node);
    const wn_bytes domain = domain_of(message, NODE_DOMAIN), op = wn_onnx_text(message, NODE_OP);
    if (!(node->row = wn_onnx_find_row(domain, op)))
        return wn_fail(parser->error, WN_ERROR_UNSUPPORTED, "the op %.*s is not supported", WN_ONNX_NAME(op));
    if (domain.size > 0 && node->opset == 0)
        node->opset = WN_ONNX_NEWEST_OPSET;
    if (node->opset == 0)
        return wn_fail(parser->error, WN_ERROR_FORMAT,
                       "the model names no opset for it, so it is truncated or damaged");
    if (node->opset < 7 && node->opset < oldest_opset(node->row))
        return wn_fail(parser->error, WN_ERROR_UNSUPPORTED,
                       "%s of opset %d is not supported; convert the model to opset 7 or later", node->row->name,
                       node->opset);
    return WN_OK;
}

/* Unknown ops */

typedef struct unknown_ops {
    const wn_onnx_parser *parser;
    wn_text names;
    uint64_t hashes[MAX_LISTED_OPS];
    size_t count, unnamed; /* the latter did not fit into the message */
} unknown_ops;

static void note_if_unknown(unknown_ops *found, wn_wire node) {
    const wn_bytes domain = domain_of(node, NODE_DOMAIN), op = wn_onnx_text(node, NODE_OP);
    if (wn_onnx_find_row(domain, op))
        return;
    const uint64_t hash = hash_op(node);
    for (size_t i = 0; i < found->count; i++)
        if (found->hashes[i] == hash)
            return;
    if (found->count > 0 && found->names.length + domain.size + op.size + 3 >= found->names.capacity)
        found->unnamed++;
    else
        wn_print(&found->names, "%s%.*s%s%.*s", found->count ? ", " : "", WN_ONNX_NAME(domain), domain.size ? "." : "",
                 WN_ONNX_NAME(op));
    found->hashes[found->count++] = hash;
}

/* Also in bodies and functions, so that a user learns at once all that a model lacks. */
static void find_unknown_ops(unknown_ops *found, wn_wire graph, uint64_t number, int depth) {
    for (wn_field node; depth <= WN_MAX_NESTING && found->count < MAX_LISTED_OPS && wn_wire_next(&graph, &node);) {
        if (node.number != number)
            continue;
        wn_onnx_function *function = function_of(found->parser, node.body);
        if (!function) {
            note_if_unknown(found, node.body);
        } else if (!function->searched) {
            function->searched = true;
            find_unknown_ops(found, function->message, WN_ONNX_FUNCTION_NODE, depth + 1);
        }
        for (wn_field field; wn_wire_next(&node.body, &field);)
            if (field.number == WN_ONNX_NODE_ATTRIBUTE)
                find_unknown_ops(found, wn_wire_find(field.body, WN_ONNX_ATTRIBUTE_GRAPH).body, WN_ONNX_GRAPH_NODE,
                                 depth + 1);
    }
}

wn_status wn_onnx_check_ops(wn_onnx_parser *parser, wn_wire graph) {
    char names[WN_ERROR_MESSAGE_SIZE - 400], more[32];
    unknown_ops found = {parser, wn_text_over(names, sizeof names)};
    find_unknown_ops(&found, graph, WN_ONNX_GRAPH_NODE, 0);
    if (found.count == 0)
        return WN_OK;
    wn_text rest = wn_text_over(more, sizeof more);
    if (found.unnamed)
        wn_print(&rest, " and %s%zu more", found.count == MAX_LISTED_OPS ? "at least " : "", found.unnamed);
    return wn_fail(parser->error, WN_ERROR_UNSUPPORTED, "unsupported %s: %s%s; docs/onnx.md lists the supported ones",
                   found.count == 1 ? "op" : "ops", names, more);
}
