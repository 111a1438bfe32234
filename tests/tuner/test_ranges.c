/* `--dim NAME=LO..HI`, from the command line to the plans of sizes that were never measured. */
#include <stdio.h>
#include <stdlib.h>

#include "tests/tuner/command.h"

static void set_up(void) {
    sandbox_enter();
    write_model("m.onnx", "Identity", "y");
}

TestSuite(ranges, .init = set_up, .fini = commands_leave, .timeout = 300);

#define CROSSING(...) expect_status(0, WORDS("winnow-planted-ranges", __VA_ARGS__, "--threads", "1"))
#define RANGE "m.onnx", "--dim", "batch=1", "--dim", "rows=1..256"
#define TUNE(...) CROSSING("tune", RANGE, "--family", "plugin", __VA_ARGS__)

static outcome explained(int rows, bool json) {
    char dim[32];
    snprintf(dim, sizeof dim, "rows=%d", rows);
    return json ? CROSSING("explain", "m.onnx", "--dim", "batch=1", "--dim", dim, "--json")
                : CROSSING("explain", "m.onnx", "--dim", "batch=1", "--dim", dim);
}

static const json_t *plan_at(int rows) {
    return json_array_get(explained(rows, true).json, 0);
}

/* The first size from `rows` on that has no winner of its own. */
static int unmeasured(int rows) {
    while (strcmp(wn_text_at(plan_at(rows), "source"), "winner") == 0)
        rows++;
    return rows;
}

static const char *state_of(outcome tuned) {
    return wn_text_at(json_array_get(json_object_get(tuned.json, "ranges"), 0), "state");
}

Test(ranges, a_crossover_is_found_and_a_new_length_runs_from_a_rule_without_tuning) {
    cr_assert_str_eq(state_of(TUNE("--json")), "tuned");
    cr_assert_str_eq(query("winnow.db", "SELECT box FROM rules ORDER BY id"), "1..100,4,4,3\n101..256,4,4,3");

    const uint64_t before = sandbox_state();
    const int few = unmeasured(50), many = unmeasured(180);
    cr_assert_str_eq(wn_text_at(plan_at(few), "choice"), "planted.few");
    const json_t *plan = plan_at(many), *rule = json_object_get(plan, "rule");
    cr_assert_str_eq(wn_text_at(plan, "choice"), "planted.many");
    cr_assert_str_eq(wn_text_at(plan, "source"), "rule");
    cr_assert_str_eq(wn_text_at(rule, "shapes"), "matmul f32[101..256,4] f32[4,3]:const");
    cr_assert(wn_count_at(rule, "held_out") > 0 && wn_figure_at(rule, "worst_loss") < 1);
    cr_assert_gt(wn_figure_at(rule, "default_loss"), 3);
    ASSERT_HAS(explained(many, false).out, "behind the best");

    char dim[32];
    snprintf(dim, sizeof dim, "rows=%d", many);
    const outcome ran = CROSSING("bench", "m.onnx", "--dim", "batch=1", "--dim", dim, "--time", "1ms", "--json");
    cr_assert_eq(wn_count_at(json_object_get(ran.json, "sources"), "rule"), 1);
    cr_assert_str_eq(wn_text_at(plan_at(257), "choice"), "planted.sluggish",
                     "nothing checked the plug-in past the range");
    cr_assert_eq(sandbox_state(), before);
}

Test(ranges, the_same_command_resumes_and_then_does_nothing) {
    TUNE("--budget", "300ms");
    ASSERT_HAS(TUNE("--budget", "10m").out, "2 rules");
    static const char work[] = "SELECT (SELECT count(*) FROM races), id, recorded_at FROM rule_sets";
    const char *done = query("winnow.db", work);
    cr_assert_str_eq(state_of(TUNE("--json")), "current");
    cr_assert_str_eq(query("winnow.db", work), done);
}

Test(ranges, a_variant_that_is_wrong_at_one_size_serves_at_no_unmeasured_one) {
    setenv("PLANTED", "wrong", 1);
    TUNE("--json");
    cr_assert_str_neq(wn_text_at(plan_at(unmeasured(50)), "choice"), "planted.few");
    cr_assert_str_eq(wn_text_at(plan_at(unmeasured(180)), "choice"), "planted.many");
}

Test(ranges, fixed_sizes_make_no_rule) {
    CROSSING("tune", "m.onnx", "--dim", "batch=1", "--dim", "rows=4,8", "--family", "plugin");
    cr_assert_str_eq(query("winnow.db", "SELECT count(*) FROM rule_sets"), "0");
}

Test(ranges, workload_lists_the_sampled_points_of_ranges_and_lists_together) {
    static const char *const parts[] = {"[21,4]", "[35,4]", "[900,4]", "[1500,4]"};
    const json_t *rows = WINNOW("workload", "m.onnx", "--dim", "batch=3,5", "--dim", "rows=7..300", "--json").json;
    cr_assert_geq(json_array_size(rows), 14);
    for (size_t i = 0; i < WN_COUNT(parts); i++) {
        char key[64];
        snprintf(key, sizeof key, "matmul f32%s f32[4,3]:const", parts[i]);
        row_with(rows, "key", key);
    }
    row_with(WINNOW("workload", "m.onnx", "--dim", "batch=2..9", "--dim", "rows=7..300", "--json").json, "key",
             "matmul f32[63,4] f32[4,3]:const");
}

Test(ranges, a_bad_range_gets_one_message_and_creates_nothing) {
    static const char *const cases[][3] = {
        {"tune", "rows=9..2", "from its smaller end"},       {"tune", "rows=1..", "a range is two sizes"},
        {"tune", "rows=..9", "a range is two sizes"},        {"tune", "rows=1..9,12", "and nothing else"},
        {"tune", "rows=-1..9", "a range is two sizes"},      {"tune", "rows=1..99999999999", "at most"},
        {"bench", "rows=1..9", "give each --dim one value"},
    };
    const uint64_t before = sandbox_state();
    for (size_t i = 0; i < WN_COUNT(cases); i++) {
        const outcome refused =
            expect_status(2, WORDS("winnow", cases[i][0], "m.onnx", "--dim", "batch=1", "--dim", cases[i][1]));
        ASSERT_HAS(refused.err, cases[i][2]);
    }
    cr_assert_eq(sandbox_state(), before);
}
