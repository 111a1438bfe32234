/* The tests' models and their input, written field by field as onnx.proto and the .npy format number them. */
#include <stdio.h>

#include "tests/tuner/command.h"

typedef struct message {
    size_t size;
    unsigned char bytes[1024];
} message;

static void put_varint(message *out, size_t value) {
    for (; value >= 0x80; value >>= 7)
        out->bytes[out->size++] = (unsigned char)(value | 0x80);
    out->bytes[out->size++] = (unsigned char)value;
}

static void put_int(message *out, size_t field, size_t value) {
    put_varint(out, field << 3);
    put_varint(out, value);
}

static void put_bytes(message *out, size_t field, const void *bytes, size_t size) {
    put_varint(out, field << 3 | 2);
    put_varint(out, size);
    memcpy(out->bytes + out->size, bytes, size);
    out->size += size;
}

static void put_text(message *out, size_t field, const char *text) {
    put_bytes(out, field, text, strlen(text));
}

static void put_message(message *out, size_t field, const message *part) {
    put_bytes(out, field, part->bytes, part->size);
}

static void put_node(message *graph, const char *op, const char *first, const char *second, const char *output) {
    message node = {0};
    put_text(&node, 1, first);
    if (second)
        put_text(&node, 1, second);
    put_text(&node, 2, output);
    put_text(&node, 4, op);
    put_message(graph, 1, &node);
}

static void put_weights(message *graph, float scale) {
    float values[4][3];
    for (int i = 0; i < 4; i++)
        for (int j = 0; j < 3; j++)
            values[i][j] = (float)(i - j) * scale;
    message tensor = {0};
    put_int(&tensor, 1, 4);
    put_int(&tensor, 1, 3);
    put_int(&tensor, 2, 1);
    put_text(&tensor, 8, "w");
    put_bytes(&tensor, 9, values, sizeof values);
    put_message(graph, 5, &tensor);
}

/* An f32[batch,rows,columns]. */
static void put_value(message *graph, size_t field, const char *name, size_t columns) {
    message dims[3] = {{0}}, shape = {0}, tensor = {0}, type = {0}, value = {0};
    put_text(&dims[0], 2, "batch");
    put_text(&dims[1], 2, "rows");
    put_int(&dims[2], 1, columns);
    for (int i = 0; i < 3; i++)
        put_message(&shape, 1, &dims[i]);
    put_int(&tensor, 1, 1);
    put_message(&tensor, 2, &shape);
    put_message(&type, 1, &tensor);
    put_text(&value, 1, name);
    put_message(&value, 2, &type);
    put_message(graph, field, &value);
}

void write_chain(const char *path, const char *const *ops, const char *output, float scale) {
    message graph = {0}, opset = {0}, model = {0};
    put_node(&graph, "MatMul", "x", "w", "a");
    for (char from[] = "a", to[] = "b"; *ops; ops++, from[0]++, to[0]++)
        put_node(&graph, *ops, from, NULL, ops[1] ? to : output);
    put_weights(&graph, scale);
    put_value(&graph, 11, "x", 4);
    put_value(&graph, 12, output, 3);
    put_int(&opset, 2, 17);
    put_int(&model, 1, 8);
    put_message(&model, 7, &graph);
    put_message(&model, 8, &opset);
    write_file(path, model.bytes, model.size);
}

void write_model(const char *path, const char *activation, const char *output) {
    write_chain(path, WORDS(activation), output, 1);
}

void write_input(const char *path, int columns) {
    struct {
        char header[128];
        float values[32];
    } file = {"\x93NUMPY\1\0\166\0"};
    char shape[96];
    snprintf(shape, sizeof shape, "{'descr': '<f4', 'fortran_order': False, 'shape': (1, 2, %d), }", columns);
    snprintf(file.header + 10, sizeof file.header - 10, "%-117s", shape);
    file.header[127] = '\n';
    for (int i = 0; i < 2 * columns; i++)
        file.values[i] = (float)i;
    write_file(path, &file, sizeof file.header + 2 * (size_t)columns * sizeof(float));
}
