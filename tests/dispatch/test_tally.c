/* Counting plans, and recording the problems that missed. */
#include <stdlib.h>
#include <unistd.h>

#include "db/table_writer.h"
#include "dispatch/tally.h"
#include "tests/support/support.h"

static void plan_once(const wn_context *context, const char *text) {
    const wn_problem problem = problem_of(context, text);
    wn_plan *plan;
    assert_ok(wn_plan_create(context, &problem, NULL, &plan, &error));
    wn_plan_destroy(plan);
}

Test(tally, plans_are_counted_by_source_and_only_misses_are_recorded) {
    wn_device_rows rows = {.rows = &(wn_table_row){"relu f32[8]", "portable.relu", {1}}, 1};
    wn_device_detect(&rows.device);
    wn_table *table;
    assert_ok(wn_table_of(NULL, rows, &table, &error));
    const wn_context_options options = {sizeof options, wn_builtin_catalog(), .table = table, .threads = 1,
                                        .record_misses = true};
    wn_context *context;
    assert_ok(wn_context_create(&options, &context, &error));
    static const char *const problems[] = {"exp f32[900]", "relu f32[2,4]", "relu f32[900]", "exp f32[900]"};
    for (size_t i = 0; i < WN_COUNT(problems); i++)
        plan_once(context, problems[i]);
    cr_assert(wn_context_plan_count(context, WN_SOURCE_WINNER) == 1 &&
              wn_context_plan_count(context, WN_SOURCE_DEFAULT) == 3);
    static const char expected[] = "@version 1\n2 exp f32[900]\n1 relu f32[900]\n";
    char text[sizeof expected];
    cr_assert_eq(wn_context_misses(context, NULL, 0), strlen(expected));
    cr_assert_eq(wn_context_misses(context, text, sizeof text), strlen(expected));
    cr_assert_str_eq(text, expected);
    wn_context_destroy(context);
    wn_table_close(table);
}

Test(tally, contexts_add_to_one_file_at_once_and_within_bounds) {
    char path[] = "/tmp/winnow-record-XXXXXX", text[4096] = "";
    const int file = mkstemp(path);
    setenv("WINNOW_RECORD", path, 1);
    wn_context *first = make_context(1, NULL, NULL), *second = make_context(1, NULL, NULL);
    plan_once(first, "exp f32[1]");
    plan_once(first, "exp f32[2]");
    plan_once(second, "exp f32[3]");
    for (int i = 0; i < 500; i++)
        plan_once(first, "exp f32[4]");
    const ssize_t size = read(file, text, sizeof text - 1);
    unlink(path);
    close(file);
#define HEAD "\n@version 1\n@constants cached\n"
    static const char start[] = HEAD "exp f32[1]\nexp f32[2]\n" HEAD "exp f32[3]\n" HEAD;
    cr_assert_eq(strncmp(text, start, strlen(start)), 0, "%s", text);
    cr_assert_eq((size_t)size, strlen(start) + 100 * strlen("exp f32[4]\n"));
    wn_context_destroy(first);
    wn_context_destroy(second);
}

Test(tally, a_file_that_cannot_be_written_fails_no_plan) {
    setenv("WINNOW_RECORD", "/no/such/folder/misses", 1);
    wn_context *context = make_context(1, NULL, NULL);
    plan_once(context, "exp f32[1]");
    char text[256];
    wn_context_misses(context, text, sizeof text);
    assert_contains(text, "# WINNOW_RECORD: /no/such/folder/misses: No such file or directory\n1 exp f32[1]\n");
    wn_context_destroy(context);
}
