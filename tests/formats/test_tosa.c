/* Custom ops through the public interface, and TOSA files that are damaged or meet a lack of memory. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <winnow/custom.h>

#include "tests/graph/fixture.h"

TestSuite(tosa, .init = set_up, .fini = tear_down, .timeout = 120);

/* A FlatBuffer, written from the root down. Each function fills the offset at `slot`, and gives the place of the slots
 * that it makes, which have 4 bytes each. */

static struct {
    _Alignas(8) unsigned char data[2048];
    size_t size;
} file;

static void put(size_t at, size_t value) {
    memcpy(file.data + at, &(uint32_t){(uint32_t)value}, 4);
}

static size_t append(size_t slot, size_t head, size_t bytes) {
    const size_t start = file.size;
    put(slot, start - slot);
    put(start, head);
    file.size += 4 + (bytes + 3) / 4 * 4;
    return start + 4;
}

static size_t table(size_t slot, uint16_t fields) {
    const size_t start = file.size;
    uint16_t directory[8] = {(uint16_t)(4 + 2 * fields), (uint16_t)(4 + 4 * fields)};
    for (int i = 0; i < fields; i++)
        directory[2 + i] = (uint16_t)(4 + 4 * i);
    memcpy(file.data + start, directory, sizeof directory);
    file.size += sizeof directory;
    return append(slot, sizeof directory, (size_t)4 * fields);
}

static size_t list(size_t slot, size_t count) {
    return append(slot, count, 4 * count);
}

static void text(size_t slot, const char *letters, size_t length) {
    memcpy(file.data + append(slot, length, length + 1), letters, length);
}

/* Each letter is the name of a tensor. */
static void names(size_t slot, const char *letters) {
    const size_t items = list(slot, strlen(letters));
    for (size_t i = 0; letters[i]; i++)
        text(items + 4 * i, letters + i, 1);
}

enum { ADD = 15, CUSTOM = 69, INT32 = 5, FP32 = 7, LENGTH = 5 };

/* Gives the slots of its attributes. */
static size_t node(size_t slot, size_t op, const char *inputs, const char *outputs) {
    const size_t fields = table(slot, 5);
    put(fields, op);
    put(fields + 4, op);
    names(fields + 12, inputs);
    names(fields + 16, outputs);
    return table(fields + 8, op == CUSTOM ? 3 : 0);
}

static const char settings[] = {3, 0, -1};

/* d = x + x; s, n = acme.scale(d, x); y = s + x. The outputs are y, and n, which is an i32 of rank 0. */
static void write_model(void) {
    static const char tensors[] = "xdsyn";
    file.size = 8;
    memcpy(file.data + 4, "TOSA", 4);
    const size_t root = table(0, 2);
    put(table(root, 2), 1);
    const size_t region = table(list(root + 4, 1), 2);
    text(region, "main", 4);
    const size_t block = table(list(region + 4, 1), 5), nodes = list(block + 4, 3), declared = list(block + 8, 5);
    text(block, "main", 4);
    names(block + 12, "x");
    names(block + 16, "yn");
    for (size_t i = 0; tensors[i]; i++) {
        const size_t fields = table(declared + 4 * i, 3);
        const bool count = tensors[i] == 'n';
        text(fields, tensors + i, 1);
        const size_t dims = list(fields + 4, count ? 0 : 1);
        if (!count)
            put(dims, LENGTH);
        put(fields + 8, count ? INT32 : FP32);
    }
    node(nodes, ADD, "xx", "d");
    const size_t attributes = node(nodes + 4, CUSTOM, "dx", "sn");
    text(attributes, "scale", 5);
    text(attributes + 4, "acme", 4);
    text(attributes + 8, settings, sizeof settings);
    node(nodes + 8, ADD, "sx", "y");
}

static bool is_vector(const wn_tensor_info *info) {
    return info && info->dtype == WN_F32 && info->shape.rank == 1 && info->shape.dims[0] == LENGTH;
}

/* Gives a * settings[0] + b * settings[2], and how often it has run. */
static wn_status scale(void *user, const wn_custom_call *call, const void *const *inputs, void *const *outputs,
                       wn_error *error) {
    size_t bytes = 0;
    const signed char *factors = wn_custom_attributes(call, &bytes);
    const bool counts = wn_custom_input_count(call) == 2 && wn_custom_output_count(call) == 2 && bytes == 3 &&
                        !wn_custom_input(call, 2) && !wn_custom_output(call, 2);
    if (!counts || !is_vector(wn_custom_input(call, 0)) || !is_vector(wn_custom_input(call, 1)) ||
        !is_vector(wn_custom_output(call, 0)) || wn_custom_output(call, 1)->dtype != WN_I32 ||
        wn_custom_output(call, 1)->shape.rank != 0)
        return WN_ERROR_ARGUMENT;
    const float *a = inputs[0], *b = inputs[1];
    if (b[0] < 0) {
        snprintf(error->message, sizeof error->message, "the first element is negative");
        return WN_ERROR_DATA;
    }
    for (int i = 0; i < LENGTH; i++)
        ((float *)outputs[0])[i] = a[i] * (float)factors[0] + b[i] * (float)factors[2];
    *(int32_t *)outputs[1] = ++*(int32_t *)user;
    return WN_OK;
}

static int32_t calls;

/* Replaces the fixture's context by one with the same allocator. */
static wn_status register_ops(const wn_custom_op *first, const wn_custom_op *second) {
    const wn_allocator allocator = the.context->allocator;
    wn_context_options options = WN_CONTEXT_OPTIONS_INIT;
    options.allocator = &allocator;
    options.threads = 1;
    options.loop_limit = 50;
    options.custom_ops = (const wn_custom_op *[]){first, second};
    options.custom_op_count = second ? 2 : 1;
    wn_context *context = NULL;
    WN_TRY(wn_context_create(&options, &context, &the.error));
    wn_context_destroy(the.context);
    the.context = context;
    return WN_OK;
}

static const wn_custom_op acme_scale = {sizeof(wn_custom_op), "acme", "scale", scale, &calls};

static void open_written_model(void) {
    write_model();
    cr_assert_eq(wn_model_open_bytes(the.context, file.data, file.size, &the.model, &the.error), WN_OK, "%s",
                 the.error.message);
}

Test(tosa, custom_op_runs_between_other_nodes_with_its_attributes) {
    int32_t other_calls = 0, count = 0;
    char domain[] = "acme";
    cr_assert_eq(register_ops(&(wn_custom_op){sizeof(wn_custom_op), "other", "scale", scale, &other_calls},
                              &(wn_custom_op){sizeof(wn_custom_op), domain, "scale", scale, &calls}),
                 WN_OK);
    domain[0] = '?';
    open_written_model();
    wn_program *program = bind_model(NULL);
    float x[LENGTH] = {1, 2, 3, 4, 5}, y[LENGTH];
    for (int32_t run = 1; run <= 3; run++) {
        const long allocations = the.allocations;
        x[1] = (float)run;
        cr_assert_eq(wn_program_run(program, (const void *[]){x}, (void *[]){y, &count}, &the.error), WN_OK, "%s",
                     the.error.message);
        for (int i = 0; i < LENGTH; i++)
            cr_assert_eq(y[i], 6 * x[i]);
        cr_assert_eq(count, run);
        cr_assert(run == 1 || the.allocations == allocations);
    }
    cr_assert_eq(other_calls, 0);
    wn_program_destroy(program);
}

Test(tosa, failure_of_a_custom_op_names_the_node) {
    cr_assert_eq(register_ops(&acme_scale, NULL), WN_OK);
    open_written_model();
    wn_program *program = bind_model(NULL);
    const void *inputs[] = {(const float[LENGTH]){-1}};
    cr_assert_eq(wn_program_run(program, inputs, NULL, NULL), WN_ERROR_DATA);
    cr_assert_eq(wn_program_run(program, inputs, NULL, &the.error), WN_ERROR_DATA);
    assert_message_has("node \"s\"");
    assert_message_has("\"scale\" failed: the first element is negative");
    wn_program_destroy(program);
}

Test(tosa, unregistered_op_is_refused_by_name_but_gives_a_draft) {
    cr_assert_eq(register_ops(&(wn_custom_op){sizeof(wn_custom_op), "other", "scale", scale},
                              &(wn_custom_op){sizeof(wn_custom_op), "acme", "shift", scale}),
                 WN_OK);
    open_written_model();
    wn_program *program = NULL;
    cr_assert_eq(wn_program_create(the.model, NULL, &program, &the.error), WN_ERROR_UNSUPPORTED);
    assert_message_has("\"scale\" of the domain \"acme\" is not registered");
    cr_assert_eq(wn_program_build(the.model, &(wn_program_request){.draft = true}, &program, &the.error), WN_OK);
    cr_assert_geq(wn_program_plan_count(program), 2);
    wn_program_destroy(program);
}

Test(tosa, bad_registrations_are_refused) {
    cr_assert_eq(register_ops(&acme_scale, &acme_scale), WN_ERROR_ARGUMENT);
    assert_message_has("two custom ops");
    cr_assert_eq(register_ops(&(wn_custom_op){sizeof(wn_custom_op), "acme", "scale"}, NULL), WN_ERROR_ARGUMENT);
    assert_message_has("a function");
    cr_assert_eq(register_ops(&(wn_custom_op){0, "acme", "scale", scale}, NULL), WN_ERROR_ARGUMENT);
    cr_assert_eq(register_ops(NULL, NULL), WN_ERROR_ARGUMENT);
}

/* Damage */

enum { MOST_INPUTS = 4, INPUT_BYTES = 1 << 16 };

static bool has_small_inputs(const wn_model *model) {
    for (size_t i = 0; i < wn_model_input_count(model); i++) {
        const wn_tensor_info *input = wn_model_input(model, i);
        if (i == MOST_INPUTS || input->shape.rank < 0 ||
            wn_shape_elements(&input->shape) > INPUT_BYTES / (int64_t)wn_dtype_size(input->dtype))
            return false;
    }
    return true;
}

/* Opens, binds and runs a copy that ends where its block does. Any failure must come with a message. */
static wn_status try_model(const void *bytes, size_t size) {
    static const int64_t zeros[INPUT_BYTES / 8];
    void *copy = malloc(size);
    cr_assert(copy);
    wn_model *model = NULL;
    wn_program *program = NULL;
    the.error.message[0] = '\0';
    wn_status status = wn_model_open_bytes(the.context, memcpy(copy, bytes, size), size, &model, &the.error);
    if (status == WN_OK && has_small_inputs(model))
        status = wn_program_create(model, NULL, &program, &the.error);
    if (program)
        status = wn_program_run(program, (const void *[MOST_INPUTS]){zeros, zeros, zeros, zeros}, NULL, &the.error);
    wn_program_destroy(program);
    wn_model_close(model);
    free(copy);
    if (status != WN_OK && !the.error.message[0])
        cr_assert_fail("status %d has no message", status);
    return status;
}

static void try_damage(unsigned char *bytes, size_t size) {
    static const unsigned char values[] = {0, 1, 2, 4, 7, 16, 127, 128, 255};
    cr_assert_eq(try_model(bytes, size), WN_OK, "%s", the.error.message);
    for (size_t cut = 8; cut + 16 < size; cut += 1 + size / 300) { /* nothing may read the padding at the end */
        cr_assert_eq(try_model(bytes, cut), WN_ERROR_FORMAT, "cut at %zu", cut);
        assert_message_has("truncated");
    }
    wn_random random = {size};
    int refused = 0;
    for (int round = 0; round < 1000; round++) {
        const size_t at = (size_t)wn_random_int(&random, 8, (int64_t)size - 1);
        const unsigned char kept = bytes[at];
        bytes[at] = round % 3 ? values[round % (int)sizeof values] : (unsigned char)(kept + 1);
        refused += try_model(bytes, size) != WN_OK;
        bytes[at] = kept;
    }
    cr_assert_gt(refused, 100);
}

static void try_each_allocation(const void *bytes, size_t size) {
    for (long nth = 1;; nth++) {
        the.refused = the.allocations + nth;
        const wn_status status = try_model(bytes, size);
        if (the.allocations < the.refused)
            break;
        cr_assert(status == WN_ERROR_MEMORY || status == WN_OK, "%s", the.error.message);
    }
    the.refused = 0;
}

Test(tosa, damage_and_lack_of_memory_are_errors_with_a_custom_op) {
    cr_assert_eq(register_ops(&acme_scale, NULL), WN_OK);
    write_model();
    try_damage(file.data, file.size);
    try_each_allocation(file.data, file.size);
}

Test(tosa, damage_and_lack_of_memory_are_errors_in_real_files) {
    static const char *const models[] = {"conv2d_i8", "lstm_f32", "maxpool2d"};
    static unsigned char bytes[1 << 14];
    cr_assert_eq(register_ops(&acme_scale, NULL), WN_OK);
    for (size_t i = 0; i < WN_COUNT(models); i++) {
        char path[1024];
        snprintf(path, sizeof path, "%s/models/tosa/%s/model.tosa", WN_TEST_SHARED_DIR, models[i]);
        FILE *stream = fopen(path, "rb");
        if (!stream)
            cr_skip_test("%s is missing", path);
        const size_t size = fread(bytes, 1, sizeof bytes, stream);
        fclose(stream);
        try_damage(bytes, size);
        try_each_allocation(bytes, size);
    }
}
