/* The limit on models, seen from an allocator that counts bytes. */
#include <math.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "dispatch/menu.h"
#include "graph/bound.h"
#include "tests/graph/onnx_writer.h"
#include "tests/support/support.h"

enum { LAYERS = 8, CHANNELS = 48, LAYER_BYTES = CHANNELS * CHANNELS * 9 * 4, WEIGHT_BYTES = LAYERS * LAYER_BYTES };

/* The counting allocator */

static atomic_size_t live_bytes, allocations;
static size_t refused; /* the number of the allocation to refuse */

static void *allocate(void *user, size_t bytes, size_t alignment) {
    (void)user;
    size_t *block = ++allocations == refused ? NULL : aligned_alloc(alignment, WN_ALIGNMENT + wn_align(bytes));
    if (!block)
        return NULL;
    live_bytes += *block = bytes;
    return (char *)block + WN_ALIGNMENT;
}

static void release(void *user, void *memory) {
    (void)user;
    size_t *block = (void *)((char *)memory - WN_ALIGNMENT);
    live_bytes -= *block;
    free(block);
}

static const wn_allocator counting = {sizeof counting, allocate, release};

/* The model under test */

static struct {
    wn_context_options options;
    message bytes;
    char path[512]; /* instead of the bytes */
    wn_context *context;
    wn_model *model;
    wn_program *programs[4];
    size_t count;
} the;

static void close_model(void) {
    while (the.count > 0)
        wn_program_destroy(the.programs[--the.count]);
    wn_model_close(the.model);
    wn_context_destroy(the.context);
    the.model = NULL;
    the.context = NULL;
    if (live_bytes != 0)
        abort(); /* Criterion ignores an assertion that fails in a .fini */
}

static void open_with_limit(size_t limit) {
    close_model();
    the.options.max_memory = limit;
    assert_ok(wn_context_create(&the.options, &the.context, &error));
    assert_ok(the.path[0] ? wn_model_open(the.context, the.path, &the.model, &error)
                          : wn_model_open_bytes(the.context, the.bytes.data, the.bytes.size, &the.model, &error));
}

static void set_up(void) {
    the.options = (wn_context_options)WN_CONTEXT_OPTIONS_INIT;
    the.options.allocator = &counting;
    the.options.threads = 1;
}

static void tear_down(void) {
    close_model();
    free(the.bytes.data);
}

TestSuite(programs, .init = set_up, .fini = tear_down);

static void add_layer(message *graph, int layer, const char *input) {
    char name[16];
    snprintf(name, sizeof name, "w%d", layer);
    static float values[LAYER_BYTES / sizeof(float)];
    wn_random random = {(uint64_t)layer};
    for (size_t i = 0; i < WN_COUNT(values); i++)
        values[i] = (float)wn_random_float(&random, -0.1, 0.1);
    add_weight(graph, name, SHAPE(CHANNELS, CHANNELS, 3, 3), values);
    add_node(graph, "Conv %s %s -> c%d pads=1,1,1,1", input, name, layer);
    add_node(graph, "Tanh c%d -> x%d", layer, layer + 1);
}

/* x[1,CHANNELS,n,16] through 3x3 convolutions. With `cut`, data decides a shape after the second, so that the rest is
 * bound by the first run. */
static void write_tower(bool cut) {
    message g = {0};
    add_input(&g, "x0", SHAPE(1, CHANNELS, -1, 16));
    add_weight(&g, "dims", SHAPE(4), (const float[]){1, CHANNELS, -1, 16});
    for (int layer = 0; layer < LAYERS; layer++) {
        char input[16];
        snprintf(input, sizeof input, "x%d", layer);
        if (cut && layer == 2) {
            add_node(&g, "ReduceMax x2 -> most keepdims:0");
            add_node(&g, "Sub most most -> zero");
            add_node(&g, "Add dims zero -> sizes");
            add_node(&g, "Cast sizes -> shape to:7");
            add_node(&g, "Reshape x2 shape -> again");
        }
        add_layer(&g, layer, cut && layer == 2 ? "again" : input);
    }
    add_node(&g, "Neg x%d -> y", LAYERS);
    add_output(&g, "y");
    the.bytes = finish_model(g);
}

static wn_status try_binding(const wn_shape *shapes) {
    const wn_status status = wn_program_create(the.model, shapes, &the.programs[the.count], &error);
    the.count += status == WN_OK;
    return status;
}

static wn_program *bind_rows(int64_t rows) {
    assert_ok(try_binding(&SHAPE(1, CHANNELS, rows, 16)));
    return the.programs[the.count - 1];
}

typedef struct floats {
    float *values;
    size_t count;
} floats;

/* Runs on seeded inputs of f32, and copies the first output. */
static floats run(wn_program *program) {
    float *inputs[WN_MAX_INPUTS] = {0};
    wn_random random = {1};
    for (size_t i = 0; wn_program_input(program, i); i++) {
        const int64_t count = wn_shape_elements(&wn_program_input(program, i)->shape);
        inputs[i] = malloc((size_t)count * sizeof(float));
        for (int64_t e = 0; inputs[i] && e < count; e++)
            inputs[i][e] = (float)wn_random_float(&random, 0, 1);
    }
    const wn_status status = wn_program_run(program, (const void *const *)inputs, NULL, &error);
    for (size_t i = 0; i < WN_MAX_INPUTS; i++)
        free(inputs[i]);
    assert_ok(status);
    const wn_result *result = wn_program_result(program, 0);
    const size_t count = (size_t)wn_shape_elements(&result->shape);
    return (floats){memcpy(malloc(count * sizeof(float)), result->data, count * sizeof(float)), count};
}

static void assert_gives(wn_program *program, floats expected, float tolerance) {
    const floats got = run(program);
    float worst = 0, largest = 0;
    for (size_t i = 0; i < expected.count; i++) {
        worst = isnan(got.values[i]) ? INFINITY : fmaxf(worst, fabsf(got.values[i] - expected.values[i]));
        largest = fmaxf(largest, fabsf(expected.values[i]));
    }
    free(got.values);
    cr_assert(largest > 0 && worst <= tolerance * largest, "%g off, of %g", (double)worst, (double)largest);
}

static size_t limited_bytes(const wn_program *program) {
    return wn_program_packed_size(program) + wn_program_scratch_size(program);
}

static size_t count_reasons(const wn_program *program, const char *reason) {
    size_t count = 0;
    for (size_t i = 0; i < wn_program_plan_count(program); i++)
        count += wn_program_plan(program, i)->reason == reason;
    return count;
}

static size_t least_limit(const wn_shape *shapes) {
    open_with_limit(1);
    cr_assert_eq(try_binding(shapes), WN_ERROR_MEMORY);
    assert_contains(error.message, "need at least ");
    return strtoull(strstr(error.message, "at least ") + strlen("at least "), NULL, 10);
}

/* Tests */

/* What is allocated beside the three figures describes the plans, and is known by their number. */
static void check_limit(const wn_shape *shapes, size_t limit, floats expected) {
    open_with_limit(limit);
    const size_t before = live_bytes;
    assert_ok(try_binding(shapes));
    wn_program *program = the.programs[0];
    const size_t reported = limited_bytes(program) + wn_program_arena_size(program), taken = live_bytes - before;
    cr_assert_leq(limited_bytes(program), limit);
    cr_assert(taken >= reported && taken <= reported + 16384 * (wn_program_plan_count(program) + 2),
              "%zu bytes are reported, and %zu taken", reported, taken);
    assert_gives(program, expected, 1e-3F);
}

static void check_limits(const wn_shape *shapes, int threads) {
    the.options.threads = threads;
    open_with_limit(0);
    assert_ok(try_binding(shapes));
    const size_t usual = limited_bytes(the.programs[0]);
    const floats expected = run(the.programs[0]);
    check_limit(shapes, usual, expected);
    cr_assert_eq(count_reasons(the.programs[0], wn_reason_leaner), 0);
    const size_t least = least_limit(shapes);
    for (size_t quarters = 3; quarters >= 1; quarters--) {
        check_limit(shapes, least + (usual - least) * quarters / 4, expected);
        cr_assert_gt(count_reasons(the.programs[0], wn_reason_leaner) +
                         count_reasons(the.programs[0], wn_reason_last_resort),
                     0);
    }
    free(expected.values);
}

Test(programs, the_figures_are_true_and_the_limit_is_kept) {
    write_tower(false);
    check_limits(&SHAPE(1, CHANNELS, 16, 16), 1);
    check_limits(&SHAPE(1, CHANNELS, 16, 16), 3);
}

Test(programs, real_models_keep_the_limit_and_their_outputs) {
    static const char *const names[] = {"vittrack", "mnist"};
    for (size_t i = 0; i < WN_COUNT(names); i++) {
        snprintf(the.path, sizeof the.path, "%s/models/onnx/%s/model.onnx", WN_TEST_SHARED_DIR, names[i]);
        if (access(the.path, R_OK) != 0)
            cr_skip_test("%s is missing", the.path);
        check_limits(NULL, (int)i + 1);
    }
}

Test(programs, a_limit_far_below_the_weights_needs_no_reference_and_a_run_allocates_nothing) {
    write_tower(false);
    open_with_limit(WEIGHT_BYTES / 3);
    wn_program *program = bind_rows(16);
    cr_assert_eq(count_reasons(program, wn_reason_last_resort), 0);
    free(run(program).values);
    const size_t before = allocations;
    free(run(program).values);
    cr_assert_eq(allocations, before);
}

Test(programs, the_least_limit_runs_on_references_that_say_so_and_one_byte_less_fails) {
    write_tower(false);
    const wn_shape shape = SHAPE(1, CHANNELS, 2, 16);
    open_with_limit(0);
    const floats expected = run(bind_rows(2));
    const size_t least = least_limit(&shape);
    cr_assert_eq(the.model->store.pack_count, 0, "nothing is packed before it is known to fit");
    open_with_limit(least - 1);
    cr_assert_eq(try_binding(&shape), WN_ERROR_MEMORY);
    check_limit(&shape, least, expected);
    cr_assert_eq(count_reasons(the.programs[0], wn_reason_last_resort), LAYERS);
    assert_gives(bind_rows(2), expected, 1e-3F);
    free(expected.values);
}

Test(programs, all_that_is_packed_is_read) {
    write_tower(false);
    open_with_limit(WEIGHT_BYTES * 3 / 2);
    const wn_program *program = bind_rows(16);
    size_t read = 0;
    for (size_t i = 0; i < wn_program_plan_count(program); i++) {
        const wn_plan *plan = wn_program_plan_at(program, i);
        for (size_t r = 0; r < plan->regions.count; r++)
            read += plan->regions.items[r].bytes >= LAYER_BYTES ? plan->regions.items[r].bytes : 0;
    }
    cr_assert_eq(the.model->store.bytes, read);
}

Test(programs, later_shapes_reuse_packings_and_leave_the_first_its_room) {
    static const int64_t rows[] = {1, 64, 7, 16};
    floats expected[WN_COUNT(rows)];
    write_tower(false);
    open_with_limit(0);
    for (size_t i = 0; i < WN_COUNT(rows); i++)
        expected[i] = run(bind_rows(rows[i]));
    const size_t limit = WEIGHT_BYTES * 3 / 2;
    cr_assert_gt(wn_program_packed_size(the.programs[0]), 2 * limit);
    open_with_limit(limit);
    for (size_t i = 0; i < WN_COUNT(rows); i++)
        bind_rows(rows[i]);
    for (size_t i = 0; i < WN_COUNT(rows); i++) {
        cr_assert_leq(limited_bytes(the.programs[i]), limit);
        cr_assert_eq(count_reasons(the.programs[i], wn_reason_last_resort), 0);
        assert_gives(the.programs[i], expected[i], 1e-3F);
        free(expected[i].values);
    }
}

Test(programs, what_a_run_binds_later_still_fits) {
    write_tower(true);
    open_with_limit(0);
    const floats expected = run(bind_rows(16));
    cr_assert_eq(wn_program_segment_count(the.programs[0]), 2);
    for (size_t layers = 3; layers <= 15; layers += 3) {
        open_with_limit(layers * LAYER_BYTES);
        wn_program *program = bind_rows(16);
        assert_gives(program, expected, 1e-3F);
        cr_assert_leq(limited_bytes(program), layers * LAYER_BYTES);
        cr_assert_eq(count_reasons(program, wn_reason_last_resort), 0);
    }
    free(expected.values);
}

static void *bind_on_a_thread(void *slot) {
    wn_program **program = slot;
    wn_program_create(the.model, &SHAPE(1, CHANNELS, 1 + 15 * (program - the.programs), 16), program, NULL);
    return NULL;
}

Test(programs, threads_that_bind_at_once_keep_the_limit_together) {
    write_tower(false);
    open_with_limit(2 * (size_t)WEIGHT_BYTES);
    pthread_t threads[WN_COUNT(the.programs)];
    for (the.count = 0; the.count < WN_COUNT(threads); the.count++)
        cr_assert_eq(pthread_create(&threads[the.count], NULL, bind_on_a_thread, (void *)&the.programs[the.count]), 0);
    for (size_t i = 0; i < WN_COUNT(threads); i++)
        pthread_join(threads[i], NULL);
    for (size_t i = 0; i < WN_COUNT(threads); i++)
        cr_assert(the.programs[i] && limited_bytes(the.programs[i]) <= 2 * (size_t)WEIGHT_BYTES);
}

Test(programs, a_limit_changes_no_reproducible_bit) {
    write_tower(false);
    the.options.numerics = WN_NUMERICS_REPRODUCIBLE;
    open_with_limit(0);
    const floats expected = run(bind_rows(16));
    open_with_limit(limited_bytes(the.programs[0]) * 3 / 4);
    assert_gives(bind_rows(16), expected, 0);
    cr_assert_gt(count_reasons(the.programs[0], wn_reason_leaner), 0);
    free(expected.values);
}

static size_t count_choices(const wn_program *program, const char *part) {
    size_t count = 0;
    for (size_t i = 0; i < wn_program_plan_count(program); i++)
        count += strstr(wn_program_plan(program, i)->choice, part) != NULL;
    return count;
}

Test(programs, leaner_choices_obey_pins_and_bans) {
    write_tower(false);
    the.options.pins = (const char *[]){"*conv2d_winograd"};
    the.options.pin_count = 1;
    open_with_limit(WEIGHT_BYTES * 3 / 2);
    cr_assert_eq(count_choices(bind_rows(16), "conv2d_winograd"), LAYERS);
    cr_assert_gt(count_choices(the.programs[0], "repack=1"), 0);

    the.options.pin_count = 0;
    the.options.bans = (const char *[]){"*conv2d_indirect*", "*winograd*"};
    the.options.ban_count = 2;
    open_with_limit(WEIGHT_BYTES / 2);
    cr_assert_eq(count_choices(bind_rows(16), "indirect") + count_choices(the.programs[0], "winograd"), 0);
}

Test(programs, a_draft_has_the_choices_of_the_program) {
    write_tower(false);
    open_with_limit(WEIGHT_BYTES / 2);
    const wn_program_request request = {&SHAPE(1, CHANNELS, 16, 16), .draft = true};
    assert_ok(wn_program_build(the.model, &request, &the.programs[the.count++], &error));
    cr_assert_eq(limited_bytes(the.programs[0]), 0);
    const wn_program *program = bind_rows(16);
    for (size_t i = 0; i < wn_program_plan_count(program); i++)
        cr_assert_str_eq(wn_program_plan(the.programs[0], i)->choice, wn_program_plan(program, i)->choice);
}

Test(programs, an_allocation_that_fails_while_fitting_is_an_error_and_leaks_nothing) {
    the.bytes = small_network();
    const wn_shape shape = SHAPE(1, 4, 6, 6);
    const size_t least = least_limit(&shape);
    wn_status status = WN_ERROR_MEMORY;
    open_with_limit(least);
    for (size_t nth = 1; status != WN_OK; nth++) {
        refused = allocations + nth;
        status = try_binding(&shape);
        cr_assert(status == WN_OK || strstr(error.message, "out of memory"), "%s", error.message);
    }
    cr_assert_leq(limited_bytes(the.programs[0]), least);
}
