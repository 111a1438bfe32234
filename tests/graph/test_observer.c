/* Following a run from node to node. */
#include <stdlib.h>

#include "tests/graph/fixture.h"

TestSuite(observer, .init = set_up, .fini = tear_down, .timeout = 300);

typedef struct diary {
    size_t starts, count, plans[256];
} diary;

static void note(void *user, size_t plan) {
    diary *seen = user;
    if (plan == WN_NO_OWNER)
        seen->starts++;
    else if (seen->count < WN_COUNT(seen->plans))
        seen->plans[seen->count++] = plan;
}

static void use_threads(int threads) {
    wn_context_options options = WN_CONTEXT_OPTIONS_INIT;
    options.threads = threads;
    options.family = threads > 1 ? WN_FAMILY_OPENMP : WN_FAMILY_ANY;
    wn_context_destroy(the.context);
    cr_assert_eq(wn_context_create(&options, &the.context, &the.error), WN_OK);
}

static void expect_each_plan_in_order(void) {
    open_model(small_network());
    wn_program *program = bind_model(&SHAPE(1, 4, 40, 6));
    diary seen = {0};
    const wn_observer observer = {note, &seen};
    wn_program_observe(program, &observer);
    free(run_on_pattern(program));
    wn_program_observe(program, NULL);
    free(run_on_pattern(program));
    cr_assert(seen.starts == 1 && seen.count == wn_program_plan_count(program));
    for (size_t i = 0; i < seen.count; i++)
        cr_assert_eq(seen.plans[i], i);
    wn_program_destroy(program);
}

Test(observer, hears_of_each_plan_once_and_in_order) {
    expect_each_plan_in_order();
}

Test(observer, hears_the_same_from_a_team) {
    use_threads(2);
    expect_each_plan_in_order();
}

Test(observer, hears_of_a_loops_body_on_each_iteration) {
    open_model(looping_network());
    wn_program *program = bind_model(&SHAPE(5));
    diary seen = {0};
    const wn_observer observer = {note, &seen};
    wn_program_observe(program, &observer);
    cr_assert_eq(wn_program_run(program, (const void *[]){(float[]){-3, 1, -3, 1, 1}}, NULL, &the.error), WN_OK);
    cr_assert(seen.starts > 5 && seen.count < WN_COUNT(seen.plans));
    for (size_t plan = 0; plan < wn_program_plan_count(program); plan++) {
        int64_t heard = 0;
        for (size_t i = 0; i < seen.count; i++)
            heard += seen.plans[i] == plan;
        cr_assert_eq(heard, wn_program_plan_runs(program, plan), "%s", wn_program_plan(program, plan)->problem);
    }
    wn_program_destroy(program);
}
