/* AttributeProto. */
#include <string.h>

#include "formats/onnx/parser.h"

enum { NAME = 1, ONE_FLOAT = 2, ONE_INT = 3, STRING = 4, TENSOR = 5, FLOATS = 7, INTS = 8, STRINGS = 9 };
enum { KIND = 20, REFERENCE = 21 };

static const char *copy_text(wn_onnx_parser *parser, wn_bytes text) {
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

static wn_status parse_texts(wn_onnx_parser *parser, wn_wire message, wn_onnx_attribute *attribute) {
    const char **texts = wn_pool_allocate(&parser->model->pool, wn_wire_count(message, STRINGS), sizeof *texts);
    if (!(attribute->texts = texts))
        return wn_out_of_memory(parser->error);
    for (wn_field field; wn_wire_next(&message, &field);)
        if (field.number == STRINGS && !(texts[attribute->count++] = copy_text(parser, field.body.rest)))
            return wn_out_of_memory(parser->error);
    return WN_OK;
}

static wn_status parse_value(wn_onnx_parser *parser, wn_wire message, wn_onnx_attribute *attribute) {
    attribute->kind = wn_wire_find(message, KIND).value;
    if (!(attribute->text = copy_text(parser, wn_onnx_text(message, STRING))))
        return wn_out_of_memory(parser->error);
    switch (attribute->kind) {
    case WN_ONNX_TENSOR: return wn_onnx_parse_tensor(parser, wn_wire_find(message, TENSOR).body, &attribute->tensor);
    case WN_ONNX_GRAPH:
        return wn_onnx_parse_graph(parser, wn_wire_find(message, WN_ONNX_ATTRIBUTE_GRAPH).body, parser->scope->opset,
                                   &attribute->graph);
    case WN_ONNX_STRINGS: return parse_texts(parser, message, attribute);
    case WN_ONNX_FLOAT:
    case WN_ONNX_FLOATS:
    case WN_ONNX_INT:
    case WN_ONNX_INTS: return parse_numbers(parser, message, attribute);
    default: return WN_OK;
    }
}

const wn_onnx_attribute *wn_onnx_find_attribute(const wn_onnx_node *node, const char *name) {
    for (size_t i = 0; node && i < node->attribute_count; i++)
        if (strcmp(node->attributes[i].name, name) == 0)
            return &node->attributes[i];
    return NULL;
}

/* One that refers to an attribute of its function is left out if neither the call nor the function gives that. */
static wn_status parse_attribute(wn_onnx_parser *parser, wn_wire message, wn_onnx_node *node) {
    const char *name = copy_text(parser, wn_onnx_text(message, NAME));
    const wn_bytes reference = wn_onnx_text(message, REFERENCE);
    if (!name)
        return wn_out_of_memory(parser->error);
    if (node->opset > 0 && node->opset < 6 && strcmp(name, "consumed_inputs") == 0) /* a hint about memory */
        return WN_OK;
    if (reference.size == 0) {
        node->attributes[node->attribute_count].name = name;
        return parse_value(parser, message, &node->attributes[node->attribute_count++]);
    }
    if (!parser->scope->call)
        return wn_fail(parser->error, WN_ERROR_FORMAT, "the attribute %s refers to another outside a function", name);
    const char *source = copy_text(parser, reference);
    if (!source)
        return wn_out_of_memory(parser->error);
    const wn_onnx_attribute *given = wn_onnx_find_attribute(parser->scope->call, source);
    if (given || (given = wn_onnx_find_attribute(parser->scope->defaults, source))) {
        node->attributes[node->attribute_count] = *given;
        node->attributes[node->attribute_count++].name = name;
    }
    return WN_OK;
}

wn_status wn_onnx_parse_attributes(wn_onnx_parser *parser, wn_wire message, uint64_t number, wn_onnx_node *node) {
    const size_t room = wn_wire_count(message, number);
    if (room > WN_ONNX_MAX_ATTRIBUTES)
        return wn_fail(parser->error, WN_ERROR_FORMAT, "it has more than %d attributes", WN_ONNX_MAX_ATTRIBUTES);
    if (!(node->attributes = wn_pool_allocate(&parser->model->pool, room, sizeof *node->attributes)))
        return wn_out_of_memory(parser->error);
    for (wn_field field; wn_wire_next(&message, &field);)
        if (field.number == number)
            WN_TRY(parse_attribute(parser, field.body, node));
    return WN_OK;
}
