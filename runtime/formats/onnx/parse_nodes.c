/* NodeProto, the names that link nodes, and their order. */
#include <string.h>

#include "formats/onnx/parser.h"

enum { NODE_INPUT = 1, NODE_OUTPUT = 2, NODE_NAME = 3 };

typedef struct wn_onnx_need {
    wn_onnx_node *producer;
    struct wn_onnx_need *next;
} wn_onnx_need;

wn_status wn_onnx_enter(wn_onnx_parser *parser, wn_onnx_scope *scope) {
    scope->values = (wn_map){.allocator = parser->model->pool.allocator};
    parser->scope = scope;
    if (parser->depth++ <= WN_MAX_NESTING)
        return WN_OK;
    return wn_fail(parser->error, WN_ERROR_UNSUPPORTED, "bodies and functions nest more than %d deep", WN_MAX_NESTING);
}

void wn_onnx_leave(wn_onnx_parser *parser, wn_onnx_scope *before) {
    wn_map_release(&parser->scope->values);
    parser->scope = before;
    parser->depth--;
}

wn_status wn_onnx_define(wn_onnx_parser *parser, wn_bytes name, wn_onnx_value **value) {
    wn_map *values = &parser->scope->values;
    *value = NULL;
    if (name.size == 0)
        return WN_OK;
    if (wn_map_get(values, name.data, name.size))
        return wn_fail(parser->error, WN_ERROR_FORMAT, "\"%.*s\" is defined twice", WN_ONNX_NAME(name));
    wn_onnx_value *added = wn_pool_allocate(&parser->model->pool, 1, sizeof *added);
    const char *text = wn_pool_copy(&parser->model->pool, name.data, name.size);
    if (!added || !text || !wn_map_put(values, text, name.size, added))
        return wn_out_of_memory(parser->error);
    added->name = text;
    *value = added;
    return WN_OK;
}

/* What a body reads from outside is a need of the node that holds it. */
wn_status wn_onnx_use(wn_onnx_parser *parser, wn_bytes name, wn_onnx_value **value) {
    const wn_onnx_scope *scope = parser->scope;
    while (!(*value = wn_map_get(&scope->values, name.data, name.size)) && scope->outer)
        scope = scope->outer;
    if (!*value)
        return WN_OK;
    (*value)->used = true;
    if (!(*value)->producer || !scope->visit)
        return WN_OK;
    wn_onnx_need *need = wn_pool_allocate(&parser->model->pool, 1, sizeof *need);
    if (!need)
        return wn_out_of_memory(parser->error);
    *need = (wn_onnx_need){(*value)->producer, scope->visit->needs};
    scope->visit->needs = need;
    return WN_OK;
}

/* A node with no name goes by its first output's. Within a function, the name of the call comes first. */
static wn_status name_node(wn_onnx_parser *parser, wn_wire message, wn_onnx_node *node) {
    wn_bytes own = wn_onnx_text(message, NODE_NAME);
    for (wn_field field; own.size == 0 && wn_wire_next(&message, &field);)
        if (field.number == NODE_OUTPUT)
            own = field.body.rest;
    const wn_onnx_node *call = parser->scope->call;
    const size_t size = (call ? strlen(call->name) + 1 : 0) + own.size + 1;
    char *name = wn_pool_allocate(&parser->model->pool, size, 1);
    if (!(node->name = name))
        return wn_out_of_memory(parser->error);
    wn_text text = wn_text_over(name, size);
    wn_print(&text, "%s%s%.*s", call ? call->name : "", call ? "/" : "", WN_ONNX_NAME(own));
    return WN_OK;
}

static wn_status parse_outputs(wn_onnx_parser *parser, wn_wire message, wn_onnx_node *node) {
    node->outputs = wn_pool_allocate(&parser->model->pool, wn_wire_count(message, NODE_OUTPUT), sizeof *node->outputs);
    if (!node->outputs)
        return wn_out_of_memory(parser->error);
    for (wn_field field; wn_wire_next(&message, &field);) {
        if (field.number != NODE_OUTPUT)
            continue;
        wn_onnx_value **output = &node->outputs[node->output_count++];
        WN_TRY(wn_onnx_define(parser, field.body.rest, output));
        if (*output)
            (*output)->producer = node;
    }
    return WN_OK;
}

static wn_status parse_inputs(wn_onnx_parser *parser, wn_wire message, wn_onnx_node *node) {
    node->inputs = wn_pool_allocate(&parser->model->pool, wn_wire_count(message, NODE_INPUT), sizeof *node->inputs);
    if (!node->inputs)
        return wn_out_of_memory(parser->error);
    for (wn_field field; wn_wire_next(&message, &field);) {
        if (field.number != NODE_INPUT)
            continue;
        wn_onnx_value **input = &node->inputs[node->input_count++];
        WN_TRY(wn_onnx_use(parser, field.body.rest, input));
        if (!*input && field.body.rest.size > 0)
            return wn_fail(parser->error, WN_ERROR_FORMAT, "it reads \"%.*s\", which nothing defines",
                           WN_ONNX_NAME(field.body.rest));
    }
    return WN_OK;
}

static wn_status parse_rest(wn_onnx_parser *parser, wn_wire message, wn_onnx_node *node) {
    node->opset = parser->scope->opset;
    WN_TRY(parse_inputs(parser, message, node));
    WN_TRY(wn_onnx_parse_attributes(parser, message, WN_ONNX_NODE_ATTRIBUTE, node));
    return wn_onnx_resolve_op(parser, message, node);
}

/* Names the innermost node alone. */
static wn_status blame(wn_onnx_parser *parser, const wn_onnx_node *node, wn_status status) {
    if (status != WN_OK && !parser->blamed && node->name[0]) {
        wn_error_prefix(parser->error, "node \"%s\"", node->name);
        parser->blamed = true;
    }
    return status;
}

/* Files should list producers first, but not all do. The order of those that do is kept. */
static wn_status sort_from(wn_onnx_parser *parser, wn_onnx_node *nodes, wn_onnx_visit *visits, wn_onnx_visit *current,
                           wn_onnx_graph *graph) {
    while (current && !current->done) {
        wn_onnx_node *node = &nodes[current - visits];
        current->started = true;
        if (!current->needs) {
            graph->nodes[graph->node_count++] = node;
            current->done = true;
            current = current->reader;
            continue;
        }
        wn_onnx_visit *producer = &visits[current->needs->producer - nodes];
        current->needs = current->needs->next;
        if (producer->done)
            continue;
        if (producer->started)
            return wn_fail(parser->error, WN_ERROR_FORMAT, "node \"%s\" depends on its own result", node->name);
        producer->reader = current;
        current = producer;
    }
    return WN_OK;
}

/* All results are defined before anything is read, since a node may come before those that it reads. */
wn_status wn_onnx_parse_nodes(wn_onnx_parser *parser, wn_wire message, uint64_t number, wn_onnx_graph *graph) {
    wn_pool *pool = &parser->model->pool;
    const size_t room = wn_wire_count(message, number);
    wn_onnx_node *nodes = wn_pool_allocate(pool, room, sizeof *nodes);
    wn_onnx_visit *visits = wn_pool_allocate(pool, room, sizeof *visits);
    graph->nodes = wn_pool_allocate(pool, room, sizeof *graph->nodes);
    if (!nodes || !visits || !graph->nodes)
        return wn_out_of_memory(parser->error);
    wn_wire fields = message;
    size_t count = 0;
    for (wn_field field; wn_wire_next(&fields, &field); count += field.number == number) {
        if (field.number != number)
            continue;
        WN_TRY(name_node(parser, field.body, &nodes[count]));
        WN_TRY(blame(parser, &nodes[count], parse_outputs(parser, field.body, &nodes[count])));
    }
    count = 0;
    for (wn_field field; wn_wire_next(&message, &field); count += field.number == number) {
        if (field.number != number)
            continue;
        parser->scope->visit = &visits[count];
        WN_TRY(blame(parser, &nodes[count], parse_rest(parser, field.body, &nodes[count])));
    }
    parser->scope->visit = NULL;
    for (size_t i = 0; i < count; i++)
        WN_TRY(sort_from(parser, nodes, visits, &visits[i], graph));
    return WN_OK;
}
