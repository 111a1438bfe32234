/* A context whose allocator counts and can refuse, and the few steps that most tests of models share. */
#ifndef WN_TESTS_GRAPH_FIXTURE_H
#define WN_TESTS_GRAPH_FIXTURE_H

#include <stdatomic.h>

#include <criterion/criterion.h>

#include "graph/model.h"
#include "graph/program.h"
#include "tests/graph/onnx_writer.h"

typedef struct fixture {
    wn_context *context;
    wn_model *model;
    message bytes;
    wn_error error;
    atomic_long allocations, live;
    long refused; /* the number of the allocation to refuse, counted from 1 */
} fixture;

extern fixture the;

/* The second checks that no memory is left. */
void set_up(void);
void tear_down(void);

/* These must succeed. The model and its bytes are the fixture's. */
void open_model(message bytes);
wn_program *bind_model(const wn_shape *shapes);

/* Runs a program of one input and one output on a fixed pattern of values. Free the result. */
float *run_on_pattern(wn_program *program);

#define assert_message_has(text) cr_assert(strstr(the.error.message, text), "the message is: %s", the.error.message)

#endif
