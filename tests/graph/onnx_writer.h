/* Writes small ONNX models of f32 tensors. */
#ifndef WN_TESTS_GRAPH_ONNX_WRITER_H
#define WN_TESTS_GRAPH_ONNX_WRITER_H

#include <winnow/base.h>

/* Starts as {0}; free its data. */
typedef struct message {
    char *data;
    size_t size, capacity;
} message;

#define SHAPE(...) ((wn_shape){sizeof((int64_t[]){__VA_ARGS__}) / sizeof(int64_t), {__VA_ARGS__}})

void put_int(message *target, int number, int64_t value);
void put_bytes(message *target, int number, const void *data, size_t size);

/* Frees the child. */
void put_message(message *target, int number, message child);

/* A dimension of WN_UNKNOWN gets the name "n". */
void add_input(message *graph, const char *name, wn_shape shape);
void add_output(message *graph, const char *name);

/* Without values, seeded ones from -1 to 1. */
void add_weight(message *graph, const char *name, wn_shape shape, const float *values);

/* Takes a format that gives text such as "Conv x w -> y pads=1,1,1,1 group:2", where '=' is for lists. */
__attribute__((format(printf, 2, 3))) void add_node(message *graph, const char *format, ...);

/* A model of opset 11. Frees the graph. */
message finish_model(message graph);

/* A little of everything: x[1,4,n,6] goes through convolutions with folded weights, a concat, a pool and a matmul. */
message small_network(void);

/* x[n] goes through a loop of n iterations with a branch in its body, and then through a scan. */
message looping_network(void);

#endif
