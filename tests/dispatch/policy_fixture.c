#include "tests/dispatch/policy_fixture.h"

#include <stdlib.h>

#include "db/table_writer.h"

#define MOST 256

static wn_context *contexts[MOST];
static wn_table *tables[MOST];
static wn_plan *plans[MOST];
static size_t context_count, table_count, plan_count;

wn_context *context_with(const wn_context_options *options) {
    cr_assert_lt(context_count, MOST);
    assert_ok(wn_context_create(options, &contexts[context_count], &error));
    return contexts[context_count++];
}

const wn_table *table_with(wn_table_row *rows, size_t count) {
    wn_device here;
    wn_device_detect(&here);
    cr_assert_lt(table_count, MOST);
    assert_ok(wn_table_of(NULL, (wn_device_rows){here, NULL, rows, count}, &tables[table_count], &error));
    return tables[table_count++];
}

const wn_plan *dispatched(const wn_context *context, const char *problem) {
    cr_assert_lt(plan_count, MOST);
    plans[plan_count] = draft_of(context, problem, NULL);
    return plans[plan_count++];
}

void clear_environment(void) {
    unsetenv("WINNOW_REFERENCE");
    unsetenv("WINNOW_PIN");
    unsetenv("WINNOW_BAN");
}

void release_all(void) {
    while (plan_count)
        wn_plan_destroy(plans[--plan_count]);
    while (context_count)
        wn_context_destroy(contexts[--context_count]);
    while (table_count)
        wn_table_close(tables[--table_count]);
}
