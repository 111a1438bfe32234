/* Graph hashes, and which lineup a program takes. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "db/table_writer.h"
#include "dispatch/lineup.h"
#include "tests/graph/fixture.h"

TestSuite(lineups, .init = set_up, .fini = tear_down, .timeout = 300);

#define ASSERT_OK(call) cr_assert_eq(call, WN_OK, "%s", the.error.message)

static message convolution(const char *output, const char *attributes, float weight) {
    message g = {0};
    add_input(&g, "x", SHAPE(1, 2, -1, 8));
    add_weight(&g, "w", SHAPE(1, 2, 1, 2), (const float[]){weight, 2, 3, 4});
    add_node(&g, "Conv x w -> %s %s", output, attributes);
    add_output(&g, output);
    return finish_model(g);
}

static uint64_t hash_of(message bytes, wn_shape shape) {
    wn_model *model;
    wn_program *program;
    ASSERT_OK(wn_model_open_bytes(the.context, bytes.data, bytes.size, &model, &the.error));
    ASSERT_OK(wn_program_build(model, &(wn_program_request){&shape, .draft = true}, &program, &the.error));
    const uint64_t hash = wn_program_graph_hash(program);
    wn_program_destroy(program);
    wn_model_close(model);
    free(bytes.data);
    return hash;
}

Test(lineups, hash_ignores_weights_and_names_but_not_shapes_or_attributes) {
    const uint64_t hash = hash_of(convolution("y", "strides=1,1", 1), SHAPE(1, 2, 8, 8));
    cr_assert_eq(hash_of(convolution("z", "strides=1,1", 5), SHAPE(1, 2, 8, 8)), hash);
    cr_assert_neq(hash_of(convolution("y", "strides=1,1", 1), SHAPE(1, 2, 9, 8)), hash);
    cr_assert_neq(hash_of(convolution("y", "strides=1,2", 1), SHAPE(1, 2, 8, 8)), hash);
}

static message after_a_cut(const char *op) {
    message g = {0};
    add_input(&g, "x", SHAPE(-1));
    add_node(&g, "NonZero x -> i");
    add_node(&g, "Cast i -> f to:1");
    add_node(&g, "%s f -> y", op);
    add_output(&g, "y");
    return finish_model(g);
}

Test(lineups, hash_covers_what_comes_after_a_shape_that_data_decides) {
    cr_assert_eq(hash_of(after_a_cut("Exp"), SHAPE(5)), hash_of(after_a_cut("Exp"), SHAPE(5)));
    cr_assert_neq(hash_of(after_a_cut("Exp"), SHAPE(5)), hash_of(after_a_cut("Tanh"), SHAPE(5)));
}

static message exponential(void) {
    message g = {0};
    add_input(&g, "x", SHAPE(64));
    add_node(&g, "Exp x -> y");
    add_output(&g, "y");
    return finish_model(g);
}

/* Users' databases hold these, so one must not change with the target or the release. */
Test(lineups, hash_is_of_fixed_bytes) {
    static const char bytes[] = "\0\0\0\0\0\0\0\0"
                                "\1\0\0\0\0\0\0\0"
                                "\100\0\0\0\0\0\0\0"
                                "exp f32[64]";
    char expected[sizeof bytes];
    memcpy(expected, bytes, sizeof bytes);
    expected[0] = WN_F32;
    cr_assert_eq(hash_of(exponential(), SHAPE(64)), wn_hash(WN_HASH_SEED, expected, sizeof expected));
}

static const char *entries_of_reference(char *text, size_t size) {
    snprintf(text, size, "exp f32[6]\tother\nno entry\nexp f32[64]\t%s\nexp f32[64]\tlater\n",
             wn_reference_entry(the.context, wn_context_op(the.context, "exp"))->name);
    return text;
}

static wn_source source_with(const char *entries) {
    wn_program *program;
    ASSERT_OK(wn_program_build(the.model, &(wn_program_request){.lineup = entries}, &program, &the.error));
    const wn_source source = wn_program_plan(program, 0)->source;
    wn_program_destroy(program);
    return source;
}

Test(lineups, entry_counts_as_a_winner_and_one_that_cannot_serve_falls_through) {
    open_model(exponential());
    char text[256];
    cr_assert_eq(source_with(entries_of_reference(text, sizeof text)), WN_SOURCE_WINNER);
    cr_assert_neq(source_with("exp f32[64]\tsimd.gone\n"), WN_SOURCE_WINNER);
    cr_assert_neq(source_with("exp f32[64]"), WN_SOURCE_WINNER);
    snprintf(text, sizeof text, "exp f32[64]\t%s\n",
             wn_reference_entry(the.context, wn_context_op(the.context, "matmul"))->name);
    cr_assert_neq(source_with(text), WN_SOURCE_WINNER);
}

static const char *found_in(wn_table_row *rows, size_t count, wn_setting setting) {
    static char found[32];
    wn_table *table;
    wn_context context = *the.context;
    ASSERT_OK(wn_table_of(NULL, (wn_device_rows){context.device, NULL, rows, count}, &table, &the.error));
    wn_context_use_table(&context, table);
    context.setting = setting;
    const char *entries = wn_lineup_find(&context, 0xabc, setting.streamed).entries;
    snprintf(found, sizeof found, "%s", entries ? entries : "none");
    wn_table_close(table);
    return found;
}

Test(lineups, serves_only_as_many_threads_and_no_stricter_numerics) {
    wn_table_row rows[] = {
        {"0000000000000abc", "two", {.threads = 2}, WN_ROW_LINEUP},
        {"0000000000000abc", "", {.threads = 2, .streamed = true, .paced = true}, WN_ROW_LINEUP},
        {"0000000000000abd", "another model's", {.threads = 4}, WN_ROW_LINEUP},
    };
    cr_assert_str_eq(found_in(WN_LIST(rows), (wn_setting){.threads = 2}), "two");
    cr_assert_str_eq(found_in(WN_LIST(rows), (wn_setting){.threads = 2, .numerics = WN_NUMERICS_FAST}), "two");
    cr_assert_str_eq(found_in(WN_LIST(rows), (wn_setting){.threads = 2, .streamed = true, .paced = true}), "");
    cr_assert_str_eq(found_in(WN_LIST(rows), (wn_setting){.threads = 4}), "none");
    cr_assert_str_eq(found_in(WN_LIST(rows), (wn_setting){.threads = 2, .numerics = WN_NUMERICS_REPRODUCIBLE}), "none");
}
