#include "tests/support/support.h"

wn_error error;

wn_context *make_context(int threads, const wn_catalog *plugin, const wn_table *table) {
    wn_context_options options = WN_CONTEXT_OPTIONS_INIT;
    options.threads = threads;
    options.plugins = &plugin;
    options.plugin_count = plugin != NULL;
    options.table = table;
    wn_context *context;
    assert_ok(wn_context_create(&options, &context, &error));
    return context;
}

wn_problem problem_of(const wn_context *context, const char *text) {
    wn_problem problem;
    assert_ok(wn_problem_scan(context->ops, context->op_count, text, &problem, &error));
    return problem;
}

wn_choice choice_of(const wn_context *context, const char *text) {
    wn_choice choice;
    cr_assert(wn_choice_parse(context, text, &choice), "no choice %s", text);
    return choice;
}

wn_plan *draft_of(const wn_context *context, const char *problem, const char *choice) {
    const wn_problem parsed = problem_of(context, problem);
    const wn_choice forced = choice ? choice_of(context, choice) : (wn_choice){0};
    wn_plan *plan;
    assert_ok(wn_plan_build(context, &(wn_plan_request){&parsed, .choice = choice ? &forced : NULL}, &plan, &error));
    return plan;
}

wn_verdict verdict_of(const wn_context *context, const char *problem, const char *choice) {
    const wn_problem parsed = problem_of(context, problem);
    const wn_choice forced = choice_of(context, choice);
    wn_case *subject;
    wn_verdict verdict;
    assert_ok(wn_case_create(context, &parsed, 1, &subject, &error));
    assert_ok(wn_case_check(subject, &forced, false, WN_CHECK_THOROUGH, &verdict, &error));
    wn_case_destroy(subject);
    return verdict;
}
