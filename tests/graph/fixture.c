#include "tests/graph/fixture.h"

#include <stdlib.h>

fixture the;

/* No test needs a larger block, but a damaged model may ask for one. */
#define LARGEST_BLOCK ((size_t)1 << 28)

static void *allocate(void *user, size_t bytes, size_t alignment) {
    (void)user;
    if (++the.allocations == the.refused || bytes > LARGEST_BLOCK)
        return NULL;
    the.live++;
    return aligned_alloc(alignment, (bytes + alignment - 1) / alignment * alignment);
}

static void release(void *user, void *memory) {
    (void)user;
    the.live--;
    free(memory);
}

void set_up(void) {
    wn_context_options options = WN_CONTEXT_OPTIONS_INIT;
    const wn_allocator allocator = {sizeof allocator, allocate, release};
    options.allocator = &allocator;
    options.threads = 1;
    cr_assert_eq(wn_context_create(&options, &the.context, &the.error), WN_OK, "%s", the.error.message);
}

void tear_down(void) {
    wn_model_close(the.model);
    wn_context_destroy(the.context);
    free(the.bytes.data);
    /* Criterion ignores an assertion that fails this late, but not a crash. */
    if (the.live != 0)
        abort();
}

void open_model(message bytes) {
    the.bytes = bytes;
    cr_assert_eq(wn_model_open_bytes(the.context, bytes.data, bytes.size, &the.model, &the.error), WN_OK, "%s",
                 the.error.message);
}

wn_program *bind_model(const wn_shape *shapes) {
    wn_program *program = NULL;
    wn_error error;
    cr_assert_eq(wn_program_create(the.model, shapes, &program, &error), WN_OK, "%s", error.message);
    return program;
}

float *run_on_pattern(wn_program *program) {
    const size_t count = (size_t)wn_shape_elements(&wn_program_input(program, 0)->shape);
    /* There is room for wider elements, since a damaged model may ask for them. */
    float *input = calloc(2 * count + 1, sizeof(float));
    void *output = calloc((size_t)wn_shape_elements(&wn_program_output(program, 0)->shape) + 1, sizeof(double));
    if (!input || !output)
        abort();
    for (size_t i = 0; i < count; i++)
        input[i] = (float)(i % 7) - 3;
    wn_error error;
    cr_assert_eq(wn_program_run(program, (const void *[]){input}, &output, &error), WN_OK, "%s", error.message);
    free(input);
    return output;
}
