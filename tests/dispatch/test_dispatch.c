/* Which choice serves a problem. */
#include "db/table_writer.h"
#include "tests/support/support.h"

#define PROBLEM "matmul f32[2,8,64] f32[64,48]:const"
#define KEY "matmul f32[16,64] f32[64,48]:const"
#define NARROW "simd." BASE_ISA ".matmul_packed:vectors=1,block=24,depth=0"
#define WIDE "simd." BASE_ISA ".matmul_packed:vectors=3,block=24,depth=0"

static wn_table *table;
static wn_context *context;
static wn_plan *plan;

static void tear_down(void) {
    wn_plan_destroy(plan);
    wn_context_destroy(context);
    wn_table_close(table);
}

TestSuite(dispatch, .fini = tear_down);

/* Plans PROBLEM with a table of these rows. */
static const wn_plan_info *dispatched(const wn_table_row *rows, size_t count, int threads, const wn_catalog *plugin) {
    wn_table_row sorted[8];
    wn_device_rows here = {.rows = sorted, .count = count};
    wn_device_detect(&here.device);
    for (size_t i = 0; i < count; i++)
        sorted[i] = rows[i];
    tear_down();
    assert_ok(wn_table_of(NULL, here, &table, &error));
    context = make_context(threads, plugin, table);
    plan = draft_of(context, PROBLEM, NULL);
    return wn_plan_describe(plan);
}

static const wn_plan_info *with_winner(const char *choice, const wn_catalog *plugin) {
    return dispatched(&(wn_table_row){KEY, choice, {1}}, 1, 1, plugin);
}

static wn_status do_nothing(const wn_problem *problem, const int *knobs, wn_plan_builder *builder) {
    (void)problem, (void)knobs, (void)builder;
    return WN_OK;
}

Test(dispatch, the_winner_of_the_key_runs) {
    const wn_table_row rows[] = {
        {"add f32[4] f32[4]", "portable.add", {1}}, {KEY, NARROW, {1}}, {"relu f32[4]", "x", {1}}};
    const wn_plan_info *info = dispatched(WN_LIST(rows), 1, NULL);
    cr_assert_str_eq(info->choice, NARROW);
    cr_assert_eq(info->source, WN_SOURCE_WINNER);
    cr_assert_str_eq(info->problem, PROBLEM);
    cr_assert_str_eq(info->key, KEY);
}

Test(dispatch, an_untuned_key_gets_the_choice_with_the_lowest_estimate) {
    const wn_plan_info *info = dispatched(NULL, 0, 1, NULL);
    cr_assert(info->source == WN_SOURCE_DEFAULT && info->family == WN_FAMILY_SIMD);
    assert_contains(info->reason, "not been tuned");
    const wn_problem problem = problem_of(context, PROBLEM);
    const wn_entry_range entries = wn_context_entries(context, problem.op);
    for (const wn_entry *entry = entries.items; entry < entries.items + entries.count; entry++) {
        for (size_t i = 0; i < wn_choice_count(context, entry); i++) {
            const wn_choice choice = wn_choice_at(context, entry, i);
            const wn_probe probe = wn_plan_probe(context, &problem, &choice, false);
            cr_assert(probe.declined || probe.cycles >= plan->cycles);
        }
    }
}

Test(dispatch, winner_for_a_missing_isa_falls_back_to_the_default) {
    static const wn_variant future = {sizeof future, "future", "matmul", .needs = UINT64_C(1) << 63,
                                      .prepare = do_nothing};
    static const wn_variant *const variants[] = {&future};
    static const wn_catalog plugin = CATALOG_OF(variants);
    cr_assert_eq(with_winner("future", &plugin)->source, WN_SOURCE_DEFAULT);
}

Test(dispatch, winner_that_is_unknown_or_does_not_fit_falls_back_to_the_default) {
    static const char *const winners[] = {"gone",
                                          "portable.add",
                                          "simd." BASE_ISA ".matmul_gemv",
                                          NARROW ",new=1",
                                          "simd." BASE_ISA ".matmul_packed:vectors=99",
                                          ""};
    for (size_t i = 0; i < WN_COUNT(winners); i++) {
        const wn_plan_info *info = with_winner(winners[i], NULL);
        cr_assert_eq(info->source, WN_SOURCE_DEFAULT, "%s", winners[i]);
        assert_contains(info->reason, "its winner");
    }
}

Test(dispatch, a_missing_setting_takes_the_nearest_but_never_looser_numerics) {
    const wn_table_row rows[] = {{KEY, NARROW, {1, .streamed = true}},
                                 {KEY, "portable.matmul", {3, .numerics = WN_NUMERICS_FAST}},
                                 {KEY, WIDE, {4}}};
    cr_assert_str_eq(dispatched(WN_LIST(rows), 1, NULL)->choice, NARROW);
    cr_assert_str_eq(dispatched(WN_LIST(rows), 3, NULL)->choice, WIDE);
    assert_contains(plan->info.reason, "another thread count");
}

Test(dispatch, a_winner_never_takes_more_threads_than_the_budget) {
    const wn_table_row row = {KEY, "openmp." BASE_ISA ".matmul_packed:vectors=1,block=24,depth=0,threads=8", {8}};
    cr_assert_eq(dispatched(&row, 1, 2, NULL)->source, WN_SOURCE_WINNER);
    cr_assert_eq(plan->schedule.threads, 2);
}

Test(dispatch, a_winner_for_one_thread_uses_a_larger_budget) {
    const wn_plan_info *info = dispatched(&(wn_table_row){KEY, NARROW, {1}}, 1, 4, NULL);
    cr_assert_eq(info->source, WN_SOURCE_WINNER);
    cr_assert_str_eq(info->choice, "openmp." BASE_ISA ".matmul_packed:vectors=1,block=24,depth=0,threads=4");
}

Test(dispatch, an_outside_variant_runs_only_once_it_has_won) {
    static const wn_variant free_of_cost = {sizeof free_of_cost, "free_of_cost", "matmul", WN_FAMILY_SIMD,
                                            .prepare = do_nothing};
    static const wn_variant *const variants[] = {&free_of_cost};
    static const wn_catalog plugin = CATALOG_OF(variants);
    cr_assert_eq(dispatched(NULL, 0, 1, &plugin)->family, WN_FAMILY_SIMD);
    cr_assert_eq(with_winner("free_of_cost", &plugin)->family, WN_FAMILY_PLUGIN);
}

Test(dispatch, a_preferred_family_overrides_a_winner_of_another) {
    with_winner(NARROW, NULL);
    const wn_family families[] = {WN_FAMILY_PORTABLE, WN_FAMILY_SIMD, WN_FAMILY_HIFI};
    for (size_t i = 0; i < WN_COUNT(families); i++) {
        context->family = families[i];
        wn_plan *preferred = draft_of(context, PROBLEM, NULL);
        cr_assert_str_eq(preferred->info.choice, i == 0 ? "portable.matmul" : NARROW);
        cr_assert_eq(preferred->info.source, i == 0 ? WN_SOURCE_OVERRIDE : WN_SOURCE_WINNER);
        wn_plan_destroy(preferred);
    }
}

Test(dispatch, the_reference_is_the_last_resort) {
    context = make_context(1, NULL, NULL);
    plan = draft_of(context, "matmul f32[2,0] f32[0,4]", NULL);
    cr_assert_eq(plan->info.source, WN_SOURCE_REFERENCE);
}

Test(dispatch, children_have_winners_of_their_own) {
    with_winner(NARROW, NULL);
    wn_plan *parent = draft_of(context, PROBLEM " act=tanh", "portable.matmul_parts");
    cr_assert_str_eq(parent->children.items[0].choice, NARROW);
    cr_assert_eq(parent->children.items[0].source, WN_SOURCE_WINNER);
    cr_assert_eq(parent->children.items[1].source, WN_SOURCE_DEFAULT);
    wn_plan_destroy(parent);
}

Test(dispatch, a_bad_catalog_is_refused_by_name) {
    static const struct {
        wn_variant variant;
        const char *message;
    } bad[] = {
        {{sizeof(wn_variant), "portable.add", "add", .prepare = do_nothing}, "two variants are named portable.add"},
        {{sizeof(wn_variant), "mine", "addd", .prepare = do_nothing}, "no catalog has its op, \"addd\""},
        {{sizeof(wn_variant), "my:own", "add", .prepare = do_nothing}, "no space, colon"},
        {{sizeof(wn_variant), "mine", "add", .reference = true, .prepare = do_nothing}, "may give its reference"},
        {{sizeof(wn_variant), "mine", "add"}, "needs a prepare function"},
    };
    for (size_t i = 0; i < WN_COUNT(bad); i++) {
        const wn_variant *const variants[] = {&bad[i].variant};
        const wn_catalog catalog = CATALOG_OF(variants), *plugin = &catalog;
        const wn_context_options options = {sizeof options, wn_builtin_catalog(), &plugin, 1};
        cr_assert_eq(wn_context_create(&options, &context, &error), WN_ERROR_ARGUMENT);
        assert_contains(error.message, bad[i].message);
    }
}
