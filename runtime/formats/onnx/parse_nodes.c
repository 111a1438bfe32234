/* NodeProto and AttributeProto, and the order of nodes. */
#include <string.h>

#include "formats/onnx/parser.h"

enum { GRAPH_NODE = 1 };
enum { NODE_INPUT = 1, NODE_OUTPUT = 2, NODE_NAME = 3, NODE_OP = 4, NODE_ATTRIBUTE = 5, NODE_DOMAIN = 7 };
enum { NAME = 1, ONE_FLOAT = 2, ONE_INT = 3, STRING = 4, TENSOR = 5, GRAPH = 6, FLOATS = 7, INTS = 8, KIND = 20 };

#define MAX_LISTED_OPS 256
#define MAX_LISTED_DEPTH 16 /* of graphs within graphs */

bool wn_onnx_is_own_domain(wn_bytes domain) {
    return domain.size == 0 || wn_is_word(domain.data, domain.size, "ai.onnx");
}

typedef struct unknown_ops {
    wn_text names;
    uint64_t hashes[MAX_LISTED_OPS];
    size_t count, unnamed; /* the latter did not fit into the message */
} unknown_ops;

static void note_if_unknown(unknown_ops *found, wn_wire node) {
    const wn_bytes op = wn_wire_find(node, NODE_OP).body.rest;
    wn_bytes domain = wn_wire_find(node, NODE_DOMAIN).body.rest;
    if (wn_onnx_is_own_domain(domain))
        domain.size = 0;
    if (domain.size == 0 && wn_onnx_find_row(op))
        return;
    const uint64_t hash = wn_hash(wn_hash(WN_HASH_SEED, domain.data, domain.size), op.data, op.size);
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

/* Also in the bodies of If and Loop, so that a user learns at once all that a model lacks. */
static void find_unknown_ops(unknown_ops *found, wn_wire graph, int depth) {
    for (wn_field node; found->count < MAX_LISTED_OPS && wn_wire_next(&graph, &node);) {
        if (node.number != GRAPH_NODE)
            continue;
        note_if_unknown(found, node.body);
        for (wn_field field; depth < MAX_LISTED_DEPTH && wn_wire_next(&node.body, &field);)
            if (field.number == NODE_ATTRIBUTE)
                find_unknown_ops(found, wn_wire_find(field.body, GRAPH).body, depth + 1);
    }
}

wn_status wn_onnx_check_ops(wn_onnx_parser *parser, wn_wire graph) {
    char names[WN_ERROR_MESSAGE_SIZE - 400], more[32];
    unknown_ops found = {wn_text_over(names, sizeof names)};
    find_unknown_ops(&found, graph, 0);
    if (found.count == 0)
        return WN_OK;
    wn_text rest = wn_text_over(more, sizeof more);
    if (found.unnamed)
        wn_print(&rest, " and %s%zu more", found.count == MAX_LISTED_OPS ? "at least " : "", found.unnamed);
    return wn_fail(parser->error, WN_ERROR_UNSUPPORTED, "unsupported %s: %s%s; docs/models.md lists the supported ones",
                   found.count == 1 ? "op" : "ops", names, more);
}

static const char *copy_text(wn_onnx_parser *parser, wn_wire message, uint64_t number) {
    const wn_bytes text = wn_wire_find(message, number).body.rest;
    return wn_pool_copy(&parser->model->pool, text.data, text.size);
}

static wn_status parse_numbers(wn_onnx_parser *parser, wn_wire message, wn_onnx_attribute *attribute) {
    const bool floats = attribute->kind == WN_ONNX_FLOAT || attribute->kind == WN_ONNX_FLOATS;
    const bool single = attribute->kind == WN_ONNX_FLOAT || attribute->kind == WN_ONNX_INT;
    wn_numbers numbers = {message, single ? ONE_INT : INTS, WN_WIRE_VARINT};
    if (floats)
        numbers = (wn_numbers){message, single ? ONE_FLOAT : FLOATS, WN_WIRE_FIXED32};
    const size_t size = floats ? sizeof(float) : sizeof(int64_t);
    attribute->count = single ? 1 : wn_numbers_count(numbers); /* a single 0 may be left out */
    void *values = wn_pool_allocate(&parser->model->pool, attribute->count, size);
    if (!values)
        return wn_out_of_memory(parser->error);
    uint64_t value = 0;
    for (size_t i = 0; i < attribute->count && wn_numbers_next(&numbers, &value); i++)
        memcpy((char *)values + i * size, &value, size);
    attribute->floats = floats ? values : NULL;
    attribute->ints = floats ? NULL : values;
    return WN_OK;
}

static wn_status parse_attribute(wn_onnx_parser *parser, wn_wire message, wn_onnx_attribute *attribute) {
    attribute->name = copy_text(parser, message, NAME);
    attribute->text = copy_text(parser, message, STRING);
    attribute->kind = wn_wire_find(message, KIND).value;
    if (!attribute->name || !attribute->text)
        return wn_out_of_memory(parser->error);
    switch (attribute->kind) {
    case WN_ONNX_TENSOR: return wn_onnx_parse_tensor(parser, wn_wire_find(message, TENSOR).body, &attribute->tensor);
    case WN_ONNX_FLOAT:
    case WN_ONNX_FLOATS:
    case WN_ONNX_INT:
    case WN_ONNX_INTS: return parse_numbers(parser, message, attribute);
    default: return WN_OK;
    }
}

static wn_status parse_node_field(wn_onnx_parser *parser, const wn_field *field, wn_onnx_node *node) {
    if (field->number == NODE_INPUT)
        return wn_onnx_value_named(parser, field->body.rest, &node->inputs[node->input_count++]);
    if (field->number == NODE_OUTPUT) {
        wn_onnx_value **output = &node->outputs[node->output_count++];
        WN_TRY(wn_onnx_define(parser, field->body.rest, output));
        if (*output)
            (*output)->producer = node;
        if (*output && !node->name[0])
            node->name = (*output)->name;
    } else if (field->number == NODE_ATTRIBUTE) {
        if (node->attribute_count == WN_ONNX_MAX_ATTRIBUTES)
            return wn_fail(parser->error, WN_ERROR_FORMAT, "it has more than %d attributes", WN_ONNX_MAX_ATTRIBUTES);
        return parse_attribute(parser, field->body, &node->attributes[node->attribute_count++]);
    }
    return WN_OK;
}

static wn_status parse_node(wn_onnx_parser *parser, wn_wire message, wn_onnx_node *node) {
    wn_pool *pool = &parser->model->pool;
    node->row = wn_onnx_find_row(wn_wire_find(message, NODE_OP).body.rest);
    node->name = copy_text(parser, message, NODE_NAME);
    node->inputs = wn_pool_allocate(pool, wn_wire_count(message, NODE_INPUT), sizeof *node->inputs);
    node->outputs = wn_pool_allocate(pool, wn_wire_count(message, NODE_OUTPUT), sizeof *node->outputs);
    node->attributes = wn_pool_allocate(pool, wn_wire_count(message, NODE_ATTRIBUTE), sizeof *node->attributes);
    if (!node->name || !node->inputs || !node->outputs || !node->attributes)
        return wn_out_of_memory(parser->error);
    for (wn_field field; wn_wire_next(&message, &field);) {
        const wn_status status = parse_node_field(parser, &field, node);
        if (status != WN_OK) {
            wn_error_prefix(parser->error, "node \"%s\"", node->name);
            return status;
        }
    }
    return WN_OK;
}

/* A node in a walk from readers to producers, which keeps its stack in these links. */
typedef struct visit {
    struct visit *reader;
    size_t next_input;
    bool started, done;
} visit;

/* Files should list producers first, but not all do. The order of those that do is kept. */
static wn_status sort_from(wn_onnx_parser *parser, wn_onnx_node *nodes, visit *visits, visit *current) {
    while (current && !current->done) {
        wn_onnx_node *node = &nodes[current - visits];
        current->started = true;
        if (current->next_input == node->input_count) {
            parser->onnx->nodes[parser->onnx->node_count++] = node;
            current->done = true;
            current = current->reader;
            continue;
        }
        wn_onnx_value *input = node->inputs[current->next_input++];
        if (!input)
            continue;
        if (!input->defined)
            return wn_fail(parser->error, WN_ERROR_FORMAT, "node \"%s\" reads \"%s\", which nothing defines",
                           node->name, input->name);
        input->used = true;
        visit *producer = input->producer ? &visits[input->producer - nodes] : NULL;
        if (!producer || producer->done)
            continue;
        if (producer->started)
            return wn_fail(parser->error, WN_ERROR_FORMAT, "node \"%s\" depends on its own result", node->name);
        producer->reader = current;
        current = producer;
    }
    return WN_OK;
}

wn_status wn_onnx_parse_nodes(wn_onnx_parser *parser, wn_wire graph) {
    wn_pool *pool = &parser->model->pool;
    const size_t room = wn_wire_count(graph, GRAPH_NODE);
    wn_onnx_node *nodes = wn_pool_allocate(pool, room, sizeof *nodes);
    visit *visits = wn_pool_allocate(pool, room, sizeof *visits);
    parser->onnx->nodes = wn_pool_allocate(pool, room, sizeof *parser->onnx->nodes);
    if (!nodes || !visits || !parser->onnx->nodes)
        return wn_out_of_memory(parser->error);
    size_t count = 0;
    for (wn_field field; wn_wire_next(&graph, &field);)
        if (field.number == GRAPH_NODE)
            WN_TRY(parse_node(parser, field.body, &nodes[count++]));
    for (size_t i = 0; i < count; i++)
        WN_TRY(sort_from(parser, nodes, visits, &visits[i]));
    return WN_OK;
}
