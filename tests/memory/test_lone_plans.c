/* What choices say of their memory, their repacking and lean forms, and the limit on one plan. */
#include <stdlib.h>

#include "dispatch/menu.h"
#include "ops/testing.h"
#include "tests/support/support.h"

enum { PROBLEMS_PER_OP = 24, WEIGHT_BYTES = 64 * 3 * 3 * 64 * 4 };

static const char convolution[] = "conv2d f32[1,28,28,64] f32[64,3,3,64]:const pad=1,1,1,1";
static const float weights[WEIGHT_BYTES / 4];

static wn_context *context;

static void limit_to(size_t bytes) {
    wn_context_destroy(context);
    wn_context_options options = WN_CONTEXT_OPTIONS_INIT;
    options.threads = 2;
    options.max_memory = bytes;
    assert_ok(wn_context_create(&options, &context, &error));
}

static void set_up(void) {
    limit_to(0);
}

static void tear_down(void) {
    wn_context_destroy(context);
}

TestSuite(lone_plans, .init = set_up, .fini = tear_down);

static wn_status create(const char *text, wn_plan **plan) {
    const wn_problem problem = problem_of(context, text);
    return wn_plan_create(context, &problem, (const void *[WN_MAX_INPUTS]){NULL, weights}, plan, &error);
}

/* Also asserts that the probe's figures are those of the plan. */
static uint64_t hash_of_run(wn_case *subject, const wn_problem *problem, const wn_choice *choice) {
    const wn_probe probe = wn_plan_probe(context, problem, choice, false);
    wn_constant constants[WN_MAX_INPUTS];
    for (int i = 0; i < WN_MAX_INPUTS; i++)
        constants[i] = (wn_constant){.id = (uint64_t)i, .data = wn_case_inputs(subject)[i], .lasting = true};
    wn_plan *plan;
    assert_ok(
        wn_plan_build(context, &(wn_plan_request){problem, .choice = choice, .constants = constants}, &plan, &error));
    cr_assert_eq(probe.scratch_bytes, plan->shared_scratch + wn_schedule_thread_bytes(&plan->schedule), "%s",
                 plan->info.choice);
    /* A probe counts a packing each time that it is asked for. */
    cr_assert(plan->children.count > 1 ? probe.packed_bytes >= wn_plan_packed_size(plan)
                                       : probe.packed_bytes == wn_plan_packed_size(plan),
              "%s on %s", plan->info.choice, plan->info.problem);
    cr_assert(!choice->repack || wn_plan_packed_size(plan) == 0, "%s on %s", plan->info.choice, plan->info.problem);
    void *scratch = malloc(wn_plan_scratch_size(plan) + 1);
    memset(scratch, 0xff, wn_plan_scratch_size(plan));
    assert_ok(wn_plan_run(plan, wn_case_inputs(subject), wn_case_outputs(subject), scratch, &error));
    free(scratch);
    wn_plan_destroy(plan);
    const wn_span span = wn_span_of(problem->outputs);
    const int64_t size = (int64_t)wn_dtype_size(problem->outputs->dtype);
    return wn_hash(WN_HASH_SEED, (char *)wn_case_outputs(subject)[0] + span.low * size,
                   (size_t)((span.high - span.low) * size));
}

static bool has_state(const wn_op *op) {
    bool state = false;
    for (int i = 0; i < WN_MAX_INPUTS; i++)
        state |= op->inputs[i].state;
    return state;
}

/* Tries one choice of each variant that packs something, and returns how many. */
static int compare_forms(const wn_problem *problem, wn_random *random) {
    const wn_entry_range entries = wn_context_entries(context, problem->op);
    wn_case *subject = NULL;
    int compared = 0;
    for (const wn_entry *entry = entries.items; entry < entries.items + entries.count; entry++) {
        const size_t count = wn_choice_count(context, entry);
        wn_choice choice =
            wn_choice_at(context, entry, wn_one_in(random, 2) || !count ? 0 : wn_random_bits(random) % count);
        const wn_probe probe = wn_plan_probe(context, problem, &choice, false);
        if (!count || probe.declined || !probe.packed_bytes)
            continue;
        if (!subject)
            assert_ok(wn_case_create(context, problem, 1, &subject, &error));
        const uint64_t packed_once = hash_of_run(subject, problem, &choice);
        choice.repack = true;
        cr_assert_eq(hash_of_run(subject, problem, &choice), packed_once, "%s", entry->name);
        choice.lean = true;
        wn_verdict verdict;
        assert_ok(wn_case_check(subject, &choice, false, WN_CHECK_SCREEN, &verdict, &error));
        cr_assert_eq(verdict.outcome, WN_OUTCOME_PASSED, "%s: %s", entry->name, verdict.detail);
        compared++;
    }
    wn_case_destroy(subject);
    return compared;
}

Test(lone_plans, every_variant_that_packs_has_a_form_that_holds_nothing_and_gives_the_same_bits) {
    int compared = 0;
    for (size_t i = 0; i < context->op_count; i++) {
        const wn_op *op = context->ops[i];
        wn_random random = {wn_hash(1, op->name, strlen(op->name))};
        for (int n = 0; n < PROBLEMS_PER_OP && !has_state(op);) {
            const wn_dtype dtype =
                wn_one_in(&random, 8) ? WN_F32 : (wn_dtype)wn_random_int(&random, 1, WN_DTYPE_COUNT - 1);
            if (!wn_dtype_in(dtype, wn_op_dtypes(op)))
                continue;
            wn_problem problem;
            assert_ok(wn_random_problem(op, dtype, &random, &problem, &error));
            compared += compare_forms(&problem, &random);
            n++;
        }
    }
    cr_assert_geq(compared, 100);
}

Test(lone_plans, the_forms_are_part_of_a_choices_text) {
    static const char *const texts[] = {"portable.conv2d:repack=1", "portable.conv2d_parts:repack=1,lean=1"};
    char text[WN_CHOICE_TEXT_SIZE];
    for (size_t i = 0; i < WN_COUNT(texts); i++) {
        const wn_choice choice = choice_of(context, texts[i]);
        wn_choice_text(&choice, text);
        cr_assert_str_eq(text, texts[i]);
    }
    cr_assert_not(wn_choice_parse(context, "portable.conv2d:repack=2", &(wn_choice){0}));
}

Test(lone_plans, a_lean_choice_has_children_that_take_less) {
    const wn_problem problem = problem_of(context, "conv2d f32[1,28,28,64] f32[64,3,3,64]:const pad=1,1,1,1 act=relu");
    wn_choice choice = choice_of(context, "portable.conv2d_parts");
    const wn_probe usual = wn_plan_probe(context, &problem, &choice, false);
    choice.lean = true;
    const wn_probe lean = wn_plan_probe(context, &problem, &choice, false);
    cr_assert(!usual.declined && !lean.declined);
    cr_assert_gt(usual.packed_bytes, WEIGHT_BYTES);
    cr_assert_eq(lean.packed_bytes, WEIGHT_BYTES);
}

Test(lone_plans, a_choice_that_alone_is_too_large_declines_and_is_no_default) {
    wn_plan *usual = draft_of(context, convolution, NULL);
    char text[WN_CHOICE_TEXT_SIZE];
    wn_choice_text(&usual->choice, text);
    wn_plan_destroy(usual);
    limit_to(WEIGHT_BYTES * 3 / 2);
    const wn_problem problem = problem_of(context, convolution);
    wn_choice choice = choice_of(context, text);
    assert_contains(wn_plan_probe(context, &problem, &choice, false).declined, "memory limit");
    cr_assert_eq(wn_plan_build(context, &(wn_plan_request){&problem, .choice = &choice}, &usual, &error),
                 WN_ERROR_UNSUPPORTED);
    cr_assert(wn_default_choice(context, &problem, false, &choice));
    cr_assert(!wn_plan_probe(context, &problem, &choice, false).declined && !choice.entry->variant->reference);
}

Test(lone_plans, a_plan_keeps_the_limit_and_says_so) {
    limit_to(WEIGHT_BYTES * 3 / 2);
    wn_plan *plan;
    assert_ok(create(convolution, &plan));
    cr_assert_geq(wn_plan_packed_size(plan), WEIGHT_BYTES);
    cr_assert_leq(wn_plan_packed_size(plan) + wn_plan_scratch_size(plan), WEIGHT_BYTES * 3 / 2);
    cr_assert_eq(plan->info.source, WN_SOURCE_OVERRIDE);
    assert_contains(plan->info.reason, "memory limit");
    wn_plan_destroy(plan);
}

Test(lone_plans, a_limit_that_nothing_keeps_gives_the_least_that_would_do) {
    limit_to(1000);
    wn_plan *plan;
    cr_assert_eq(create(convolution, &plan), WN_ERROR_MEMORY);
    assert_contains(error.message, "need at least ");
    const size_t least = strtoull(strstr(error.message, "at least ") + strlen("at least "), NULL, 10);
    limit_to(least - 1);
    cr_assert_eq(create(convolution, &plan), WN_ERROR_MEMORY);
    limit_to(least);
    assert_ok(create(convolution, &plan));
    cr_assert_eq(wn_plan_packed_size(plan) + wn_plan_scratch_size(plan), least);
    cr_assert_eq(plan->info.source, WN_SOURCE_REFERENCE);
    assert_contains(plan->info.reason, "far slower");
    wn_plan_destroy(plan);
}
