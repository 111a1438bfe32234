/* Rules on their way from the database through a table to a plan. */
#include <locale.h>
#include <math.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "db/rules.h"
#include "db/table_writer.h"
#include "tests/db/sandbox.h"
#include "tests/support/support.h"

#define SKELETON "matmul f32[#,#] f32[#,#]:const"
#define SWEPT "matmul f32 f32:const -> f32 rows=# columns=# height=# channels=# depth=# shrink=#"
#define PACKED "simd." BASE_ISA ".matmul_packed"
#define NARROW PACKED ":vectors=1,block=24,depth=0"
#define WIDE PACKED ":vectors=3,block=24,depth=0"
#define OUTSIDER "outside.matmul"

static wn_device device;
static wn_db *db;
static wn_table *table;
static wn_context *context;
static wn_plan *plan;

static void set_up(void) {
    sandbox_enter();
    wn_device_detect(&device);
}

static void unload(void) {
    wn_plan_destroy(plan);
    wn_context_destroy(context);
    wn_table_close(table);
    plan = NULL;
}

static void tear_down(void) {
    unload();
    wn_db_close(db);
    sandbox_leave();
}

TestSuite(rules, .init = set_up, .fini = tear_down);

static wn_status do_nothing(const wn_problem *problem, const int *knobs, wn_plan_builder *builder) {
    (void)problem, (void)knobs, (void)builder;
    return WN_OK;
}

static const wn_variant outsider = {sizeof(wn_variant), OUTSIDER, "matmul", .prepare = do_nothing};
static const wn_variant *const outsiders[] = {&outsider};
static const wn_catalog plugin = CATALOG_OF(outsiders);

static void load_rows(wn_table_row *rows, size_t count, int threads) {
    unload();
    assert_ok(wn_table_of(NULL, (wn_device_rows){device, NULL, rows, count}, &table, &error));
    context = make_context(threads, &plugin, table);
}

#define RULE(key, value) ((wn_table_row){key, value, {1}, WN_ROW_RULE})
#define LOAD(...) load_rows(WN_LIST(((wn_table_row[]){__VA_ARGS__})), 1)

static const wn_plan_info *planned(const char *problem) {
    wn_plan_destroy(plan);
    plan = draft_of(context, problem, NULL);
    return wn_plan_describe(plan);
}

/* The choice for this many rows, or "" unless it came from a rule. */
static const char *ruled(int rows) {
    char problem[64];
    snprintf(problem, sizeof problem, "matmul f32[%d,64] f32[64,48]:const", rows);
    return planned(problem)->source == WN_SOURCE_RULE ? plan->info.choice : "";
}

Test(rules, a_key_splits_into_a_skeleton_and_numbers) {
    wn_place place;
    cr_assert(wn_range_place("op f32[12,37]:strides=0,1,384:const i8[] pad=-1,2 alpha=0.5 act=relu6 out=f16"
                             " out1_strides=9,1",
                             &place));
    cr_assert_str_eq(place.skeleton,
                     "op f32[#,#]:strides=0,1,*:const i8[] pad=#,# alpha=0.5 act=relu6 out=f16 out1_strides=*,1");
    cr_assert_eq(place.count, 4);
    cr_assert_arr_eq(place.numbers, ((const int64_t[]){12, 37, -1, 2}), 4 * sizeof(int64_t));

    char key[512] = "op a=1";
    for (size_t i = 0; i < WN_MAX_RULE_NUMBERS; i++)
        memcpy(key + 6 + 2 * i, ",1", sizeof ",1");
    cr_assert_not(wn_range_place(key, &place));
}

Test(rules, an_unmeasured_shape_takes_the_rule_that_holds_it_and_a_winner_comes_first) {
    LOAD(RULE(SKELETON, "1..40,64,64,48 0 " NARROW " 1"), RULE(SKELETON, "41..512,64,64,48 0 " WIDE " 1"),
         {"matmul f32[7,64] f32[64,48]:const", WIDE, {1}});
    cr_assert_str_eq(ruled(40), NARROW);
    cr_assert_str_eq(ruled(41), WIDE);
    cr_assert_str_eq(ruled(7), "");
    cr_assert_eq(plan->info.source, WN_SOURCE_WINNER);
}

Test(rules, a_range_reaches_a_little_way_and_only_along_what_it_varied) {
    LOAD(RULE(SKELETON, "8..40,64,64,48 0 " NARROW " 1"), RULE(SKELETON, "100..200,64,64,48 0 " WIDE " 1"));
    cr_assert_str_eq(ruled(60), NARROW);
    cr_assert_str_eq(ruled(66), WIDE);
    cr_assert_str_eq(ruled(800), WIDE);
    cr_assert_str_eq(ruled(801), "");
    cr_assert_eq(planned("matmul f32[20,64] f32[64,49]:const")->source, WN_SOURCE_DEFAULT);
    cr_assert_eq(planned("matmul f32[20,64] f32[64,48]:const act=relu")->source, WN_SOURCE_DEFAULT);
}

Test(rules, the_lowest_estimate_times_factor_serves) {
    LOAD(RULE(SKELETON, "1..9,64,64,48 0 " NARROW " 1 " WIDE " 100"),
         RULE(SKELETON, "10..19,64,64,48 0 " NARROW " 100 " WIDE " 1"),
         RULE(SKELETON, "20..29,64,64,48 0 " NARROW " 100 default 1"));
    cr_assert_str_eq(ruled(5), NARROW);
    cr_assert_str_eq(ruled(15), WIDE);
    cr_assert_str_neq(ruled(25), "");
    const wn_problem problem = problem_of(context, plan->info.problem);
    wn_choice choice;
    cr_assert(wn_default_choice(context, &problem, false, &choice) && wn_same_choice(&choice, &plan->choice));
}

Test(rules, a_range_comes_before_the_sweep_which_serves_once_the_ranges_variant_is_gone) {
    LOAD(RULE(SKELETON, "1..9,64,64,48 0 " NARROW " 1"), RULE(SKELETON, "10..19,64,64,48 0 simd.gone 1 portable.add 1"),
         RULE(SWEPT, "1..99,32..64,1..99,64,100..200,1 0 " WIDE " 1"));
    cr_assert_str_eq(ruled(5), NARROW);
    cr_assert_str_eq(ruled(15), WIDE);
    cr_assert_str_eq(planned("matmul f32[20,70] f32[70,50]:const f32[50]:const act=relu")->choice, WIDE);
    cr_assert_eq(planned("matmul f32[20,700] f32[700,50]:const")->source, WN_SOURCE_DEFAULT);
}

Test(rules, with_a_margin_the_default_stays_unless_it_is_listed_and_clearly_beaten) {
    LOAD(RULE(SWEPT, "1..99,48,1..99,64,128,1 0.05 portable.matmul 1e-6"));
    cr_assert_str_eq(ruled(20), "");
    const wn_problem problem = problem_of(context, plan->info.problem);
    const wn_choice rival = choice_of(context, "portable.matmul");
    const double even = plan->cycles / wn_plan_probe(context, &problem, &rival, false).cycles;
    char incumbent[WN_CHOICE_TEXT_SIZE], value[1024];
    wn_choice_text(&plan->choice, incumbent);
    for (int percent = 2; percent <= 8; percent += 6) {
        snprintf(value, sizeof value, "1..99,48,1..99,64,128,1 0.05 %s 1 portable.matmul %g", incumbent,
                 even * (100 - percent) / 100);
        LOAD(RULE(SWEPT, value));
        cr_assert_str_eq(ruled(20), percent > 5 ? "portable.matmul" : "");
    }
}

Test(rules, a_variant_from_outside_serves_only_within_a_range) {
    LOAD(RULE(SKELETON, "8..40,64,64,48 0 " OUTSIDER " 1"), RULE(SWEPT, "1..99,48,1..99,64,128,1 0 " OUTSIDER " 1"));
    cr_assert_str_eq(ruled(40), OUTSIDER);
    cr_assert_str_eq(ruled(41), "");
}

Test(rules, the_nearest_setting_serves_but_never_looser_numerics) {
    LOAD({SKELETON, "1..40,64,64,48 0 " WIDE " 1", {1, 0, WN_NUMERICS_FAST}, WN_ROW_RULE},
         {SKELETON, "1..9,64,64,48 0 " WIDE " 1", {8}, WN_ROW_RULE},
         {SKELETON, "1..9,64,64,48 0 " NARROW " 1", {2}, WN_ROW_RULE});
    cr_assert_str_eq(ruled(5), NARROW);
    cr_assert_str_eq(ruled(40), "");
}

Test(rules, a_ban_holds_against_a_rule) {
    LOAD(RULE(SKELETON, "1..40,64,64,48 0 " NARROW " 1e-9 portable.matmul 1"));
    wn_context_options options = wn_context_options_of(context);
    options.bans = (const char *const[]){PACKED};
    options.ban_count = 1;
    wn_context *banning;
    assert_ok(wn_context_create(&options, &banning, &error));
    wn_plan *draft = draft_of(banning, "matmul f32[5,64] f32[64,48]:const", NULL);
    cr_assert_str_eq(draft->info.choice, "portable.matmul");
    wn_plan_destroy(draft);
    wn_context_destroy(banning);
}

Test(rules, damaged_text_gives_the_default) {
    static const char *const values[] = {"",
                                         "1..40,64,64,48",
                                         "1..40,64,64 0 " NARROW " 1",
                                         "40..1,64,64,48 0 " NARROW " 1",
                                         "1..99999999999999999999,64,64,48 0 " NARROW " 1",
                                         "1..40,64,64,48 nan " NARROW " 1",
                                         "1..40,64,64,48 0 " NARROW,
                                         "1..40,64,64,48 0 " NARROW " 1,5",
                                         "1..40,64,64,48 0 " NARROW " -1",
                                         "1..40,64,64,48 0 " NARROW NARROW NARROW NARROW NARROW NARROW NARROW NARROW
                                         " 1"};
    for (size_t i = 0; i < WN_COUNT(values); i++) {
        LOAD(RULE(SKELETON, values[i]));
        cr_assert_str_eq(ruled(5), "", "%s", values[i]);
    }
}

Test(rules, one_of_twenty_thousand_is_found) {
    enum { COUNT = 20000 };
    static char values[COUNT][96];
    static wn_table_row rows[COUNT];
    for (int i = 0; i < COUNT; i++) {
        snprintf(values[i], sizeof values[i], "%d..%d,64,64,48 0 %s 1", 2 * i + 1, 2 * i + 2, i == 777 ? WIDE : NARROW);
        rows[i] = RULE(SKELETON, values[i]);
    }
    load_rows(rows, COUNT, 1);
    cr_assert_str_eq(ruled(1554), NARROW);
    cr_assert_str_eq(ruled(1555), WIDE);
}

static void store_check(const char *choice, const char *variant, uint64_t fingerprint, const char *result,
                        bool thorough) {
    if (!db)
        assert_ok(wn_db_open(NULL, "w.db", WN_DB_WRITE, &db, &error));
    wn_measurement measured = {choice, variant, "simd", fingerprint, .outcome = result, .thorough = thorough};
    const wn_race_record race = {"matmul",
                                 "any key",
                                 "any problem",
                                 .setting = {1},
                                 .decision = "tie",
                                 .method = "measured",
                                 .measurements = &measured,
                                 .measurement_count = 1};
    assert_ok(wn_db_add_race(db, &device, &race, &error));
}

static void store_rule(const char *choice, size_t count) {
    wn_rule_option option = {choice, PACKED, 1, 1.25};
    wn_rule rule = {{4, {1, 64, 64, 48}, {40, 64, 64, 48}}, 0, &option, 1, 9, {2, 0.01, 0.02, NAN}};
    const wn_rule_set set = {WN_RULE_RANGE, SKELETON, "a scope", {1}, UINT64_MAX, true, &rule, count};
    assert_ok(wn_db_replace_rules(db, &device, &set, &error));
}

static const char *ruled_from_db(void) {
    unload();
    assert_ok(wn_db_make_table(db, &device, &table, &error));
    context = make_context(1, NULL, table);
    return ruled(5);
}

Test(rules, a_stored_set_serves_is_read_back_replaced_and_withdrawn) {
    store_check(NARROW, PACKED, 1, "passed", true);
    store_check(WIDE, PACKED, 1, "passed", true);
    store_rule(WIDE, 1);
    store_rule(NARROW, 1);
    cr_assert_str_eq(ruled_from_db(), NARROW);

    wn_pool pool = {.allocator = &context->allocator};
    const wn_problem problem = problem_of(context, plan->info.problem);
    wn_table_row row;
    wn_rule_set sets[2] = {{.scope = "a scope", .setting = {1}}};
    assert_ok(wn_db_find_rules(db, &device, &pool, &sets[0], &error));
    cr_assert(wn_serving_rule(context, &problem, false, &row));
    assert_ok(wn_db_find_rule(db, &device, &row, &pool, &sets[1], &error));
    for (const wn_rule_set *set = sets; set < sets + 2; set++) {
        cr_assert(set->finished && set->fingerprint == UINT64_MAX && set->rule_count == 1);
        const wn_rule *rule = set->rules;
        cr_assert(rule->box.high[0] == 40 && rule->fitted == 9 && rule->loss.count == 2 && rule->loss.worst == 0.02);
        cr_assert(rule->option_count == 1 && rule->options->factor == 1.25 && isnan(rule->loss.default_mean));
    }
    wn_pool_release(&pool);

    store_rule(NARROW, 0);
    cr_assert_str_eq(ruled_from_db(), "");
    cr_assert_str_eq(query("w.db", "SELECT count(*) FROM rule_choices"), "0");
}

/* Few machines have such a locale, so this compiles one. localedef fails it for its missing parts, yet writes it. */
static bool use_decimal_commas(void) {
    write_text("numbers", "LC_NUMERIC\ndecimal_point \"<U002C>\"\nthousands_sep \"\"\ngrouping -1\nEND LC_NUMERIC\n");
    write_text("ascii",
               "<code_set_name> ANSI_X3.4-1968\n<escape_char> /\nCHARMAP\n<U0000>..<U007F> /x00\nEND CHARMAP\n");
    char *const words[] = {"localedef", "--quiet", "-c", "-f", "./ascii", "-i", "./numbers", "./comma", NULL};
    pid_t child;
    return posix_spawnp(&child, words[0], NULL, NULL, words, environ) == 0 && waitpid(child, NULL, 0) == child &&
           setenv("LOCPATH", ".", 1) == 0 && setlocale(LC_NUMERIC, "comma") && *localeconv()->decimal_point == ',';
}

Test(rules, an_applications_decimal_commas_change_neither_rules_nor_problems) {
    if (!use_decimal_commas())
        cr_skip_test("localedef cannot make a locale here");
    store_check(NARROW, PACKED, 1, "passed", true);
    store_rule(NARROW, 1);
    cr_assert_str_eq(ruled_from_db(), NARROW);
    const wn_problem problem = problem_of(context, plan->info.problem);
    wn_table_row row;
    cr_assert(wn_serving_rule(context, &problem, false, &row));
    assert_contains(row.value, NARROW " 1.25");
    assert_contains(planned("layer_norm f32[2,8] f32[8] f32[8] epsilon=0.125")->problem, "epsilon=0.125");
    setlocale(LC_NUMERIC, "C");
}

Test(rules, a_choice_that_was_only_screened_stands_in_no_rule) {
    store_check(NARROW, PACKED, 1, "passed", false);
    store_rule(NARROW, 1);
    cr_assert_str_eq(ruled_from_db(), "");
}

Test(rules, a_later_rejection_of_any_form_or_build_of_a_variant_takes_it_out) {
    store_check(NARROW, PACKED, 1, "passed", true);
    store_rule(NARROW, 1);
    store_check(WIDE, PACKED, 1, "declined", false);
    cr_assert_str_eq(ruled_from_db(), NARROW);
    store_check("threaded", "openmp." BASE_ISA ".matmul_packed", 2, "wrong_value", false);
    cr_assert_str_eq(ruled_from_db(), "");

    /* A build that has since been replaced is not held against a newer rule. */
    query("w.db", "UPDATE races SET recorded_at = '2000-01-01'");
    cr_assert_str_eq(ruled_from_db(), NARROW);
    query("w.db", "UPDATE variants SET fingerprint = '0000000000000001'");
    cr_assert_str_eq(ruled_from_db(), "");
    bool rejected;
    assert_ok(wn_db_variant_rejected(db, &device, PACKED, 1, &rejected, &error));
    cr_assert(rejected);
    assert_ok(wn_db_variant_rejected(db, &device, PACKED, 3, &rejected, &error));
    cr_assert_not(rejected);
}
