/* Pins, bans and the environment; and winners in settings that they were not tuned in. */
#include <stdlib.h>

#include "tests/dispatch/policy_fixture.h"

#define PRODUCT "matmul f32[96,256] f32[256,192]:const"
#define ROW "matmul f32[1,256] f32[256,192]:const"
#define IMAGE "conv2d f32[1,24,24,64] f32[64,3,3,64]:const pad=1,1,1,1"

TestSuite(overrides, .init = clear_environment, .fini = release_all);

/* The name of a matmul variant in some ISA that this CPU has, with knobs. It lasts until the next call. */
static const char *matmul(const char *variant, const char *knobs) {
    static char text[WN_CHOICE_TEXT_SIZE];
    const char *name = dispatched(context_with(OPTIONS(.threads = 1)), PRODUCT)->choice.entry->name;
    wn_text out = wn_text_over(text, sizeof text);
    wn_print(&out, "%.*s.%s%s", (int)(strrchr(name, '.') - name), name, variant, knobs);
    return text;
}

static const wn_table *winner(const char *key, const char *choice, wn_setting setting) {
    return table_with(&(wn_table_row){key, choice, setting}, 1);
}

static void assert_decided(const wn_plan *plan, const char *choice, wn_source source, const char *reason) {
    assert_contains(plan->info.choice, choice);
    cr_assert_str_eq(wn_source_name(plan->info.source), wn_source_name(source), "%s", plan->info.reason);
    assert_contains(plan->info.reason, reason);
}

static void assert_refused(const wn_context_options *options, const char *message) {
    wn_context *context;
    cr_assert_eq(wn_context_create(options, &context, &error), WN_ERROR_ARGUMENT, "%s", message);
    assert_contains(error.message, message);
}

Test(overrides, a_pin_overrides_the_winner_wherever_it_accepts) {
    const wn_table *table = winner(ROW, matmul("matmul_packed", ""), (wn_setting){1});
    const wn_context *context = context_with(OPTIONS(.threads = 1, .table = table, PINS("*.matmul_d?t")));
    assert_decided(dispatched(context, ROW), "matmul_dot", WN_SOURCE_OVERRIDE, "pinned");
    assert_decided(dispatched(context, PRODUCT), "matmul_packed", WN_SOURCE_DEFAULT, "not been tuned");
}

Test(overrides, a_winner_that_matches_the_pin_is_kept) {
    const wn_table *table = winner(PRODUCT, matmul("matmul_packed", ":vectors=1,block=96"), (wn_setting){1});
    const wn_context *open = context_with(OPTIONS(.threads = 1, .table = table, PINS("*packed:block=96")));
    assert_decided(dispatched(open, PRODUCT), "vectors=1,block=96", WN_SOURCE_WINNER, "won");
    const wn_context *other = context_with(OPTIONS(.threads = 1, .table = table, PINS("*packed:block=24")));
    assert_decided(dispatched(other, PRODUCT), "block=24", WN_SOURCE_OVERRIDE, "pinned");
}

Test(overrides, a_pin_covers_the_openmp_form_unless_it_gives_one_thread) {
    const wn_context *any = context_with(OPTIONS(.threads = 4, PINS("simd.*.matmul_packed")));
    cr_assert_eq(dispatched(any, PRODUCT)->schedule.threads, 4);
    const wn_context *three = context_with(OPTIONS(.threads = 4, PINS("simd.*.matmul_packed:vectors=1,threads=3")));
    assert_decided(dispatched(three, PRODUCT), "vectors=1", WN_SOURCE_OVERRIDE, "pinned");
    cr_assert_eq(dispatched(three, PRODUCT)->schedule.threads, 3);
    const wn_context *one = context_with(OPTIONS(.threads = 4, PINS("simd.*.matmul_packed:threads=1")));
    assert_decided(dispatched(one, PRODUCT), "simd.", WN_SOURCE_OVERRIDE, "pinned");
}

Test(overrides, the_earliest_pin_that_applies_decides_children_too) {
    const wn_context *context = context_with(OPTIONS(.threads = 1, PINS("*im2col", "portable.matmul", "simd.*")));
    const wn_plan *plan = dispatched(context, IMAGE);
    assert_decided(plan, "portable.conv2d_im2col", WN_SOURCE_OVERRIDE, "pinned");
    cr_assert_str_eq(plan->children.items[0].choice, "portable.matmul");
    cr_assert_eq(plan->children.items[0].source, WN_SOURCE_OVERRIDE);
}

Test(overrides, only_pinned_choices_are_admitted_where_a_pin_applies) {
    const wn_context *context = context_with(OPTIONS(.threads = 1, PINS("*dot")));
    const wn_choice dot = choice_of(context, matmul("matmul_dot", "")),
                    reference = choice_of(context, "portable.matmul");
    const wn_problem row = problem_of(context, ROW), product = problem_of(context, PRODUCT);
    const wn_admission pinned = wn_admission_of(context, &row, false), free = wn_admission_of(context, &product, false);
    cr_assert_null(wn_choice_refusal(&pinned, &dot));
    assert_contains(wn_choice_refusal(&pinned, &reference), "pinned");
    cr_assert_null(wn_choice_refusal(&free, &reference));
}

Test(overrides, a_banned_variant_is_no_winner_default_pin_or_child) {
    const wn_table *table = winner(PRODUCT, matmul("matmul_packed", ""), (wn_setting){2});
    const wn_context *context =
        context_with(OPTIONS(.threads = 2, .table = table, PINS("*packed", "*im2col"), BANS("simd.*.matmul_*")));
    assert_decided(dispatched(context, PRODUCT), "portable.matmul", WN_SOURCE_DEFAULT, "its winner is banned");
    assert_contains(dispatched(context, IMAGE)->children.items[0].choice, "portable.matmul");
    const wn_problem problem = problem_of(context, PRODUCT);
    const wn_choice named = choice_of(context, matmul("matmul_packed", ""));
    cr_assert_str_eq(wn_plan_probe(context, &problem, &named, false).declined, "is banned");
}

Test(overrides, banning_an_openmp_form_leaves_the_serial_one) {
    const wn_context *context = context_with(OPTIONS(.threads = 4, BANS("openmp.*")));
    assert_decided(dispatched(context, PRODUCT), "simd.", WN_SOURCE_DEFAULT, "no table");
}

Test(overrides, every_op_keeps_its_reference_when_all_is_banned) {
    const wn_context *context = context_with(OPTIONS(.threads = 2, BANS("*")));
    wn_random random = {1};
    for (size_t i = 0; i < context->op_count; i++) {
        const wn_op *op = context->ops[i];
        wn_problem problem;
        wn_choice choice;
        assert_ok(wn_random_problem(op, (wn_dtype)__builtin_ctzll(wn_op_dtypes(op)), &random, &problem, &error));
        cr_assert(wn_default_choice(context, &problem, false, &choice), "%s", op->name);
        cr_assert_eq(choice.entry, wn_reference_entry(context, op), "%s", op->name);
    }
}

Test(overrides, a_pattern_of_the_options_that_can_do_nothing_is_an_error) {
    assert_refused(OPTIONS(PINS("*winograd", "*winogard")), "the pin \"*winogard\" matches no variant");
    assert_refused(OPTIONS(BANS("winograd")), "the ban \"winograd\" matches no variant");
    assert_refused(OPTIONS(PINS("")), "matches no variant");
    assert_refused(OPTIONS(BANS("*a*a*a*a*a*a*a*a*a*a*a*a*a*a*a*a*a*a*a*a*a*a*a*a*b")), "matches no variant");
    assert_refused(OPTIONS(PINS("*winograd:tile=7")), "a knob or a value");
    assert_refused(OPTIONS(PINS("*winograd:")), "a knob or a value");
    assert_refused(OPTIONS(PINS("*winograd:threads=0")), "a knob or a value");
    assert_refused(OPTIONS(BANS("*winograd:tile=4")), "only a whole variant");
    assert_refused(OPTIONS(BANS("portable.matmul")), "cannot be banned");
}

Test(overrides, the_environment_forces_the_generic_kernel_whatever_was_asked_for) {
    const wn_table *table = winner(PRODUCT, matmul("matmul_packed", ""), (wn_setting){2, .numerics = -1});
    setenv("WINNOW_REFERENCE", "1", 1);
    for (wn_numerics numerics = WN_NUMERICS_REPRODUCIBLE; numerics <= WN_NUMERICS_FAST; numerics++) {
        const wn_context *context = context_with(
            OPTIONS(.threads = 2, .table = table, .family = WN_FAMILY_SIMD, .numerics = numerics, PINS("*packed")));
        cr_assert_str_eq(dispatched(context, PRODUCT)->info.choice, "portable.matmul");
        assert_decided(dispatched(context, IMAGE), "portable.conv2d", WN_SOURCE_OVERRIDE, "WINNOW_REFERENCE");
        cr_assert_eq(wn_policy_allows_trials(context, "tune", &error), WN_ERROR_ARGUMENT);
    }
    for (const char *const *off = (const char *const[]){"", "0", "false", "no", "off", NULL}; *off; off++) {
        setenv("WINNOW_REFERENCE", *off, 1);
        cr_assert_eq(dispatched(context_with(OPTIONS(.threads = 1)), PRODUCT)->info.family, WN_FAMILY_SIMD, "%s", *off);
    }
}

Test(overrides, the_environment_adds_patterns_that_prevail_and_is_read_once) {
    setenv("WINNOW_PIN", " *split_k:vectors=1,parts=4,*_direct:block=96 *dot", 1);
    setenv("WINNOW_BAN", "*winograd,*.conv2d_direct", 1);
    const wn_context *context = context_with(OPTIONS(.threads = 1, PINS("*packed", "*winograd")));
    clear_environment();
    cr_assert_null(context->policy->ignored);
    assert_decided(dispatched(context, ROW), "split_k:vectors=1,parts=4", WN_SOURCE_OVERRIDE, "WINNOW_PIN");
    cr_assert_eq(dispatched(context, IMAGE)->info.source, WN_SOURCE_DEFAULT);
    cr_assert_null(strstr(dispatched(context, IMAGE)->info.choice, "_direct"));
}

Test(overrides, a_bad_pattern_in_the_environment_never_stops_a_program) {
    setenv("WINNOW_PIN", "nothing *:=,=,, *dot:tile=9 :", 1);
    setenv("WINNOW_BAN", "portable.matmul,nothing,*packed:block=24 *gemv,", 1);
    const wn_context *context = context_with(OPTIONS(.threads = 1));
    assert_contains(context->policy->ignored, "\"nothing\" in WINNOW_PIN is ignored: it matches no variant");
    assert_decided(dispatched(context, PRODUCT), "matmul_packed", WN_SOURCE_DEFAULT, "no table");
    assert_contains(choice_of(context, matmul("matmul_gemv", "")).entry->banned, "WINNOW_BAN");
}

Test(overrides, a_winner_for_one_thread_gives_way_where_it_cannot_use_many) {
    const char *narrow = "matmul f32[384,2048] f32[2048,4]:const";
    const wn_table *table = winner(narrow, matmul("matmul_packed", ":vectors=1,block=384"), (wn_setting){1});
    assert_decided(dispatched(context_with(OPTIONS(.threads = 1, .table = table)), narrow), "block=384",
                   WN_SOURCE_WINNER, "when tuned");
    assert_decided(dispatched(context_with(OPTIONS(.threads = 8, .table = table)), narrow), "threads=8",
                   WN_SOURCE_DEFAULT, "looks slower");
}

Test(overrides, a_winner_serves_looser_numerics_unless_they_admit_better) {
    const char *wide = "matmul f32[1,2048] f32[2048,2048]:const";
    const wn_setting strict = {1, .numerics = WN_NUMERICS_REPRODUCIBLE};
    const wn_table *table = winner(wide, matmul("matmul_gemv", ""), strict);
    assert_decided(dispatched(context_with(OPTIONS(.threads = 1, .table = table)), wide), "gemv", WN_SOURCE_WINNER,
                   "stricter numerics");
    const wn_context *fast = context_with(OPTIONS(.threads = 1, .table = table, .numerics = WN_NUMERICS_FAST));
    const wn_problem problem = problem_of(fast, wide);
    wn_plan *plan;
    assert_ok(wn_plan_build(fast, &(wn_plan_request){&problem, .streamed = true}, &plan, &error));
    assert_decided(plan, "matmul_bf16", WN_SOURCE_DEFAULT, "looks slower");
    wn_plan_destroy(plan);
}

Test(overrides, reduced_precision_runs_only_under_fast_numerics) {
    const wn_table *table = winner(ROW, matmul("matmul_bf16", ""), (wn_setting){1, .numerics = -1});
    for (wn_numerics numerics = WN_NUMERICS_REPRODUCIBLE; numerics <= WN_NUMERICS_FAST; numerics++) {
        const wn_context *context =
            context_with(OPTIONS(.threads = 1, .table = table, .numerics = numerics, PINS("*bf16")));
        cr_assert_eq(strstr(dispatched(context, ROW)->info.choice, "bf16") != NULL, numerics == WN_NUMERICS_FAST);
    }
}
