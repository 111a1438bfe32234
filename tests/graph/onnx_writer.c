#include "tests/graph/onnx_writer.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <winnow/op.h>

static void append(message *target, const void *data, size_t size) {
    if (size == 0)
        return;
    if (!target->data || target->size + size > target->capacity) {
        target->capacity = 2 * (target->size + size);
        char *grown = realloc(target->data, target->capacity);
        if (!grown)
            abort();
        target->data = grown;
    }
    memcpy(target->data + target->size, data, size);
    target->size += size;
}

static void append_varint(message *target, uint64_t value) {
    do {
        const unsigned char byte = (value & 0x7f) | (value > 0x7f ? 0x80 : 0);
        append(target, &byte, 1);
        value >>= 7;
    } while (value);
}

void put_int(message *target, int number, int64_t value) {
    append_varint(target, (uint64_t)number << 3);
    append_varint(target, (uint64_t)value);
}

void put_bytes(message *target, int number, const void *data, size_t size) {
    append_varint(target, (uint64_t)number << 3 | 2);
    append_varint(target, size);
    append(target, data, size);
}

void put_message(message *target, int number, message child) {
    put_bytes(target, number, child.data, child.size);
    free(child.data);
}

static message named(int number, const char *name) {
    message result = {0};
    put_bytes(&result, number, name, strlen(name));
    return result;
}

void add_input(message *graph, const char *name, wn_shape shape) {
    message info = named(1, name), type = {0}, tensor = {0}, dims = {0};
    for (int i = 0; i < shape.rank; i++) {
        message dim = {0};
        if (shape.dims[i] < 0)
            dim = named(2, "n");
        else
            put_int(&dim, 1, shape.dims[i]);
        put_message(&dims, 1, dim);
    }
    put_int(&tensor, 1, 1);
    put_message(&tensor, 2, dims);
    put_message(&type, 1, tensor);
    put_message(&info, 2, type);
    put_message(graph, 11, info);
}

void add_output(message *graph, const char *name) {
    put_message(graph, 12, named(1, name));
}

void add_weight(message *graph, const char *name, wn_shape shape, const float *values) {
    message tensor = named(8, name), data = {0};
    wn_random random = {graph->size};
    for (int i = 0; i < shape.rank; i++)
        put_int(&tensor, 1, shape.dims[i]);
    for (int64_t i = 0; i < wn_shape_elements(&shape); i++)
        append(&data, &(float){values ? values[i] : (float)wn_random_float(&random, -1, 1)}, sizeof(float));
    put_int(&tensor, 2, 1);
    put_message(&tensor, 9, data);
    put_message(graph, 5, tensor);
}

static message attribute(const char *word, size_t length) {
    message result = {0};
    const size_t name_length = strcspn(word, "=:");
    const bool list = word[name_length] == '=';
    put_bytes(&result, 1, word, name_length);
    put_int(&result, 20, list ? 7 : 2);
    for (const char *cursor = word + name_length; cursor < word + length;) {
        char *end = NULL;
        put_int(&result, list ? 8 : 3, strtoll(cursor + 1, &end, 10));
        cursor = end;
    }
    return result;
}

void add_node(message *graph, const char *format, ...) {
    char text[256];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    enum { INPUT = 1, OUTPUT = 2, OP = 4, ATTRIBUTE = 5 };
    message node = {0};
    int number = OP;
    for (const char *word = text; *word;) {
        const size_t length = strcspn(word, " ");
        if (word[0] == '-')
            number = OUTPUT;
        else if (strcspn(word, "=:") < length)
            put_message(&node, ATTRIBUTE, attribute(word, length));
        else
            put_bytes(&node, number, word, length);
        number = number == OP ? INPUT : number;
        word += length + strspn(word + length, " ");
    }
    put_message(graph, 1, node);
}

message finish_model(message graph) {
    message model = {0}, opset = {0};
    put_int(&model, 1, 6);
    put_message(&model, 7, graph);
    put_int(&opset, 2, 11);
    put_message(&model, 8, opset);
    return model;
}

message small_network(void) {
    message g = {0};
    add_input(&g, "x", SHAPE(1, 4, -1, 6));
    add_weight(&g, "w", SHAPE(8, 4, 3, 3), NULL);
    add_weight(&g, "v", SHAPE(8, 4, 1, 1), NULL);
    add_weight(&g, "scale", SHAPE(8), NULL);
    add_weight(&g, "variance", SHAPE(8), (const float[]){1, 2, 3, 4, 5, 6, 7, 8});
    add_weight(&g, "m", SHAPE(3, 16), NULL);
    add_node(&g, "Conv x w -> a pads=1,1,1,1 group:1");
    add_node(&g, "BatchNormalization a scale scale scale variance -> b");
    add_node(&g, "Sigmoid b -> c");
    add_node(&g, "Mul b c -> d");
    add_node(&g, "Conv x v -> e");
    add_node(&g, "Concat d e -> f axis:1");
    add_node(&g, "MaxPool f -> h kernel_shape=2,2 strides=2,2");
    add_node(&g, "Shape h -> shape");
    add_node(&g, "Reshape h shape -> i");
    add_node(&g, "ReduceMean i -> j axes=2,3 keepdims:0");
    add_node(&g, "Gemm j m -> y transB:1");
    add_output(&g, "y");
    return finish_model(g);
}

/* Adds a node with one-letter inputs and outputs, where a space leaves one out. Frees the attributes. */
static void add_holder(message *graph, const char *op, const char *inputs, const char *outputs, message attributes) {
    for (; *inputs; inputs++)
        put_bytes(&attributes, 1, inputs, *inputs != ' ');
    for (; *outputs; outputs++)
        put_bytes(&attributes, 2, outputs, 1);
    put_bytes(&attributes, 4, op, strlen(op));
    put_message(graph, 1, attributes);
}

static message with_body(message attributes, const char *name, message body, const char *inputs, const char *outputs) {
    for (; *inputs; inputs++)
        add_input(&body, (char[]){*inputs, 0}, SHAPE(1));
    for (; *outputs; outputs++)
        add_output(&body, (char[]){*outputs, 0});
    message attribute = {0};
    put_bytes(&attribute, 1, name, strlen(name));
    put_message(&attribute, 6, body);
    put_int(&attribute, 20, 5);
    put_message(&attributes, 5, attribute);
    return attributes;
}

message looping_network(void) {
    message g = {0}, loop = {0}, then = {0}, otherwise = {0}, scan = {0}, count = {0}, attributes = {0};
    add_node(&then, "Add s w -> t");
    add_node(&otherwise, "Tanh s -> t");
    add_node(&loop, "Gather x i -> e");
    add_node(&loop, "Less e w -> c");
    add_holder(&loop, "If", "c", "r",
               with_body(with_body((message){0}, "then_branch", then, "", "t"), "else_branch", otherwise, "", "t"));
    add_node(&scan, "Add a b -> d");
    put_bytes(&count, 1, "num_scan_inputs", 15);
    put_int(&count, 3, 1);
    put_int(&count, 20, 2);
    put_message(&attributes, 5, count);
    add_input(&g, "x", SHAPE(-1));
    add_weight(&g, "v", SHAPE(1), (const float[]){0.5F});
    add_node(&g, "Neg v -> w");
    add_node(&g, "Size x -> n");
    add_holder(&g, "Loop", "n x", "fh", with_body((message){0}, "body", loop, "iks", "krr"));
    add_holder(&g, "Scan", "fh", "y", with_body(attributes, "body", scan, "ab", "d"));
    add_output(&g, "y");
    return finish_model(g);
}
