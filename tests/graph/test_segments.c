/* Programs that are cut into segments. Most models here are written straight into scripts. */
#include <math.h>
#include <string.h>

#include "graph/build.h"
#include "graph/demand.h"
#include "graph/products.h"
#include "tests/graph/fixture.h"

TestSuite(segments, .init = set_up, .fini = tear_down, .timeout = 300);

#define ASSERT_OK(call) cr_assert_eq(call, WN_OK, "%s", the.error.message)

enum { WIDTH = 16, ROWS = 100 };

static wn_tensor_info input_infos[2], output_info;
static wn_value input_values[2];

/* Of the inputs x, of this shape, and n, an i64. */
static wn_script *start_script(wn_shape shape) {
    ASSERT_OK(wn_model_create(the.context, &the.model, &the.error));
    input_infos[0] = (wn_tensor_info){"x", WN_F32, shape};
    input_infos[1] = (wn_tensor_info){"n", WN_I64};
    output_info = (wn_tensor_info){"y", WN_F32, {WN_UNKNOWN}};
    the.model->inputs = input_infos;
    the.model->input_count = 2;
    the.model->outputs = &output_info;
    the.model->output_count = 1;
    wn_script *script = wn_script_start(the.model, &the.error);
    input_values[0] = wn_script_value(script);
    input_values[1] = wn_script_value(script);
    return script;
}

static wn_value add(wn_script *script, wn_node_function *import, const char *op, wn_value a, wn_value b) {
    const wn_value result = wn_script_value(script);
    wn_script_add(script, &(wn_script_node){"inner", op, import, op, (wn_value[]){a, b}, &result, 2, 1});
    return result;
}

static wn_program *finish(wn_script *script, wn_value output) {
    ASSERT_OK(wn_script_finish(script, input_values, &output));
    return bind_model(NULL);
}

static wn_status try_run(wn_program *program, const float *x, int64_t n, float *y) {
    return wn_program_run(program, (const void *[]){x, &n}, (void *[]){y}, &the.error);
}

static const float *run(wn_program *program, const float *x, int64_t n) {
    ASSERT_OK(try_run(program, x, n, NULL));
    return wn_program_result(program, 0)->data;
}

static void binary(wn_graph *graph, const void *op, const wn_view *inputs, wn_view *outputs) {
    outputs[0] = wn_graph_binary(graph, op, inputs[0], inputs[1]);
}

static void pick(wn_graph *graph, const void *user, const wn_view *inputs, wn_view *outputs) {
    (void)user;
    outputs[0] = wn_graph_gather(graph, inputs[0], inputs[1], 0);
}

static void first_rows(wn_graph *graph, const void *user, const wn_view *inputs, wn_view *outputs) {
    (void)user;
    outputs[0] = wn_graph_trim(graph, wn_graph_unary(graph, "abs", inputs[0]), 0, inputs[1]);
}

static void transpose(wn_graph *graph, const void *user, const wn_view *inputs, wn_view *outputs) {
    (void)user;
    outputs[0] = wn_graph_move_axis(graph, inputs[0], 0, 1);
}

static void multiply(wn_graph *graph, const void *user, const wn_view *inputs, wn_view *outputs) {
    (void)user;
    outputs[0] = wn_graph_matmul(graph, inputs[0], inputs[1]);
}

/* The first n rows of |x| times a weight that is folded before the cut: each result is twice the next column. */
static wn_program *trimming_program(void) {
    static float shift[WIDTH][WIDTH];
    for (int i = 0; i < WIDTH; i++)
        shift[i][(i + 1) % WIDTH] = 1;
    wn_script *script = start_script(SHAPE(ROWS, WIDTH));
    const wn_value stored =
        wn_script_weight(script, &(wn_weight){WN_F32, SHAPE(WIDTH, WIDTH), shift, WN_HOME_MODEL, 1});
    const wn_value weight = add(script, transpose, NULL, add(script, binary, "add", stored, stored), WN_NO_VALUE);
    return finish(script, add(script, multiply, NULL, add(script, first_rows, "trim", 1, 2), weight));
}

static float rows[ROWS * WIDTH] = {[1] = -3, [2 * WIDTH] = 5};

Test(segments, result_has_the_shape_that_data_gives) {
    wn_program *program = trimming_program();
    cr_assert(wn_program_depends_on_data(program) && !wn_program_result(program, 0));
    const float *y = run(program, rows, 3);
    cr_assert(wn_same_shape(&wn_program_result(program, 0)->shape, &SHAPE(3, WIDTH)));
    cr_assert(y[0] == 6 && y[1] == 0 && y[3 * WIDTH - 1] == 10);
    cr_assert_eq(wn_program_plan_count(program), 2, "what was trimmed is computed once");
    cr_assert_not_null(strstr(wn_program_plan(program, 1)->problem, ":const"));

    run(program, rows, 0);
    cr_assert(wn_same_shape(&wn_program_result(program, 0)->shape, &SHAPE(0, WIDTH)));
    cr_assert_eq(try_run(program, rows, ROWS + 1, NULL), WN_ERROR_DATA);
    assert_message_has("node \"inner\" (trim): the count 101 is out of range");
    cr_assert_null(wn_program_result(program, 0));
    wn_program_destroy(program);
}

Test(segments, buffer_is_refused_unless_the_shape_is_declared_and_met) {
    float y[2 * WIDTH] = {0};
    wn_program *program = trimming_program();
    cr_assert_eq(try_run(program, rows, 2, y), WN_ERROR_ARGUMENT);
    assert_message_has("the size of output \"y\" depends on data");
    wn_program_destroy(program);

    output_info.shape = SHAPE(2, WIDTH);
    program = bind_model(NULL);
    cr_assert_eq(try_run(program, rows, 3, y), WN_ERROR_DATA);
    assert_message_has("declared as [2,16], but this run gives [3,16]");
    ASSERT_OK(try_run(program, rows, 2, y));
    cr_assert(y[0] == 6 && wn_program_result(program, 0)->data == y);
    wn_program_destroy(program);
}

Test(segments, known_shapes_allocate_nothing_and_new_ones_do_not_pile_up) {
    wn_program *roomy = trimming_program(), *program;
    ASSERT_OK(wn_program_build(the.model, &(wn_program_request){.kept_bytes = 1}, &program, &the.error));
    for (int64_t n = 1; n <= ROWS; n++) {
        run(program, rows, n);
        run(roomy, rows, n);
    }
    cr_assert_eq(wn_program_segment_count(program), 1 + WN_KEPT_BINDINGS);
    cr_assert_eq(wn_program_segment_count(roomy), 1 + ROWS, "small ones are kept beyond that count");
    wn_program_destroy(roomy);
    cr_assert(the.model->store.pack_count > 0 && the.model->store.pack_count < 10, "one per packing, for all shapes");
    const long allocations = the.allocations;
    for (int64_t n = ROWS - WN_KEPT_BINDINGS + 1; n <= ROWS; n++)
        run(program, rows, n);
    cr_assert_eq(the.allocations, allocations);
    cr_assert_eq(run(program, rows, 1)[0], 6, "one that was evicted is bound again");
    wn_program_destroy(program);
}

/* total += x[n], and the output is what it was before. */
static wn_program *summing_program(void) {
    static const float initial[] = {100, 200};
    wn_script *script = start_script(SHAPE(3, 2));
    const wn_value total = wn_script_variable(script, "total", &(wn_weight){WN_F32, SHAPE(2), initial});
    const wn_value sum = add(script, binary, "add", total, add(script, pick, NULL, 1, 2));
    const wn_value before = wn_script_value(script);
    wn_script_move(script, (wn_value[]){sum, total}, (wn_value[]){total, before}, 2);
    return finish(script, before);
}

Test(segments, variables_persist_survive_a_failure_and_are_reset) {
    static const float x[] = {1, 2, 3, 4, 5, 6};
    wn_program *program = summing_program(), *other = bind_model(NULL);
    cr_assert(!wn_program_depends_on_data(program) && wn_program_segment_count(program) == 1);
    const long allocations = the.allocations;
    float y[2];
    for (int64_t n = 0; n < 3; n++)
        ASSERT_OK(try_run(program, x, n, y));
    cr_assert(y[0] == 104 && y[1] == 206 && the.allocations == allocations);
    cr_assert_eq(try_run(program, x, 3, y), WN_ERROR_DATA);
    cr_assert_eq(run(program, x, 0)[1], 212);
    cr_assert_eq(run(other, x, 0)[1], 200);
    wn_program_reset(program);
    cr_assert_eq(run(program, x, 0)[0], 100);
    wn_program_destroy(program);
    wn_program_destroy(other);
}

Test(segments, variable_takes_a_copy_of_an_input_and_keeps_its_shape) {
    wn_script *script = start_script(SHAPE(WN_UNKNOWN));
    const wn_value last = wn_script_variable(script, "last", &(wn_weight){WN_F32, SHAPE(2)});
    const wn_value before = wn_script_value(script);
    wn_script_move(script, (wn_value[]){1, last}, (wn_value[]){last, before}, 2);
    ASSERT_OK(wn_script_finish(script, input_values, &before));
    wn_program *program = bind_model((wn_shape[]){SHAPE(2), {0}});
    float x[] = {1, 2};
    cr_assert_eq(run(program, x, 0)[1], 0);
    x[1] = 7;
    cr_assert_eq(run(program, x, 0)[1], 2);
    wn_program_destroy(program);
    cr_assert_eq(wn_program_create(the.model, (wn_shape[]){SHAPE(3), {0}}, &program, &the.error), WN_ERROR_DATA);
    assert_message_has("variable \"last\": it changed from f32[2] to f32[3]");
}

Test(segments, result_may_be_the_next_input) {
    wn_script *script = start_script(SHAPE(2, 2));
    wn_program *program = finish(script, add(script, transpose, NULL, 1, WN_NO_VALUE));
    const float *y = (const float[]){1, 2, 3, 4};
    for (int i = 0; i < 5; i++)
        y = run(program, y, 0);
    cr_assert(y[1] == 3 && y[2] == 2);
    wn_program_destroy(program);
}

static wn_status subtract(const void *user, const wn_tensor_info *inputs, const void *const *input_data,
                          const wn_tensor_info *outputs, void *const *output_data, wn_error *error) {
    (void)user;
    cr_assert(wn_same_shape(&inputs[0].shape, &outputs[0].shape));
    const float *a = input_data[0], *b = input_data[1];
    for (int i = 0; i < 4; i++)
        ((float *)output_data[0])[i] = a[i] - b[i];
    return isnan(a[0]) ? wn_fail(error, WN_ERROR_DATA, "no number") : WN_OK;
}

Test(segments, call_gets_dense_data_and_its_failure_names_the_node) {
    static const float tens[] = {10, 20, 30, 40};
    wn_script *script = start_script(SHAPE(2, 2));
    const wn_value inputs[] = {add(script, transpose, NULL, 1, WN_NO_VALUE),
                               wn_script_weight(script, &(wn_weight){WN_F32, SHAPE(2, 2), tens, WN_HOME_MODEL, 1})};
    const wn_value result = wn_script_value(script);
    wn_script_add_call(script, &(wn_script_call){"host", subtract, NULL, NULL, inputs, &result, 2, 1, input_infos});
    wn_program *program = finish(script, add(script, binary, "add", result, 1));
    cr_assert(wn_same_shape(&wn_program_output(program, 0)->shape, &SHAPE(2, 2)), "binding goes on past a call");
    cr_assert_eq(run(program, (const float[]){1, 2, 3, 4}, 0)[1], 3 - 20 + 2);
    cr_assert_eq(try_run(program, (const float[]){NAN, 2, 3, 4}, 0, NULL), WN_ERROR_DATA);
    assert_message_has("node \"host\": no number");
    wn_program_destroy(program);
}

static const float pattern[] = {-3, 2, -1, 0, 1};

static wn_status open_and_run(const message *bytes) {
    wn_model *model = NULL;
    wn_program *program = NULL;
    wn_status status = wn_model_open_bytes(the.context, bytes->data, bytes->size, &model, &the.error);
    if (status == WN_OK && (wn_model_input_count(model) != 1 || wn_model_input(model, 0)->dtype != WN_F32))
        status = WN_ERROR_FORMAT;
    if (status == WN_OK)
        status = wn_program_create(model, &SHAPE(WN_COUNT(pattern)), &program, &the.error);
    if (status == WN_OK)
        status = wn_program_run(program, (const void *[]){pattern}, NULL, &the.error);
    wn_program_destroy(program);
    wn_model_close(model);
    return status;
}

Test(segments, each_refused_allocation_gives_an_error_and_no_leak) {
    the.bytes = looping_network();
    const long live = the.live;
    wn_status status = WN_ERROR_MEMORY;
    for (the.refused = 1; status != WN_OK; the.refused++) {
        the.allocations = 0;
        status = open_and_run(&the.bytes);
        cr_assert_eq(status, the.allocations < the.refused ? WN_OK : WN_ERROR_MEMORY, "allocation %ld", the.refused);
        cr_assert_eq(the.live, live, "allocation %ld", the.refused);
    }
}

Test(segments, run_that_memory_was_refused_to_can_be_repeated) {
    open_model(looping_network());
    wn_program *program = bind_model(&SHAPE(WN_COUNT(pattern)));
    float expected[WN_COUNT(pattern)];
    the.allocations = 0;
    memcpy(expected, run(program, pattern, 0), sizeof expected);
    for (long turn = the.allocations; turn > 0; turn--) {
        wn_program_destroy(program);
        program = bind_model(&SHAPE(WN_COUNT(pattern)));
        the.refused = the.allocations + turn;
        try_run(program, pattern, 0, NULL);
        the.refused = 0;
        cr_assert_arr_eq(run(program, pattern, 0), expected, sizeof expected, "allocation %ld", turn);
    }
    wn_program_destroy(program);
}

Test(segments, every_changed_byte_gives_an_error_or_a_sound_run) {
    the.bytes = looping_network();
    the.context->loop_limit = 20;
    unsigned char *bytes = (unsigned char *)the.bytes.data;
    size_t ran = 0;
    for (size_t i = 0; i < 8 * the.bytes.size; i++) {
        bytes[i / 8] ^= 1U << i % 8;
        ran += open_and_run(&the.bytes) == WN_OK;
        bytes[i / 8] ^= 1U << i % 8;
    }
    cr_assert(ran > 100 && ran < 4 * the.bytes.size);
}
