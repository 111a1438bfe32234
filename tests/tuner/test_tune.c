/* Tuning from end to end, with variants that are registered from outside. */
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/tuner/command.h"

TestSuite(tuner, .init = sandbox_enter, .fini = commands_leave, .timeout = 300);

#define TWICE "twice f32[4099]"
#define MATMUL "matmul f32[17,70] f32[70,33]:const"

#define TUNE(...) report_of(PLANTED("tune", "--threads=1", "--json", __VA_ARGS__))

static void plant(const char *variants) {
    setenv("PLANTED", variants, 1);
}

static const char *winners(void) {
    return query("winnow.db", "SELECT choice FROM winners JOIN measurements m ON m.id = measurement_id ORDER BY m.id");
}

static const char *rejections(void) {
    return query("winnow.db", "SELECT choice, outcome, samples, median_us FROM measurements"
                              " WHERE outcome != 'passed' ORDER BY choice");
}

Test(tuner, fast_but_wrong_variant_never_wins) {
    plant("lazy_matmul");
    const json_t *report = TUNE(MATMUL);
    cr_assert_eq(wn_count_at(report, "tuned"), 1);
    cr_assert_str_eq(rejections(), "planted.lazy_matmul|wrong_value|0|NULL");
    cr_assert_null(strstr(winners(), "planted"));
    row_with(json_object_get(report, "rejected"), "choice", "planted.lazy_matmul");

    const json_t *row = json_array_get(PLANTED("explain", MATMUL, "--threads=1", "--json").json, 0);
    cr_assert_str_eq(wn_text_at(row, "source"), "winner");
    cr_assert_str_neq(wn_text_at(row, "family"), "plugin");
    row_with(json_object_get(json_object_get(row, "race"), "rejected"), "outcome", "wrong_value");
}

Test(tuner, a_fused_op_races_its_parts) {
    const char *fused = "matmul f32[32,256] f32[256,64]:const f32[64]:const f32[32,64] act=gelu";
    cr_assert_eq(wn_count_at(TUNE(fused), "tuned"), 1);
    const json_t *row = json_array_get(PLANTED("explain", fused, "--threads=1", "--json").json, 0);
    const json_t *rivals = json_object_get(json_object_get(row, "race"), "rivals");
    cr_assert_geq(wn_count_at(row_with(rivals, "choice", "portable.matmul_parts"), "samples"), 2);
    cr_assert_geq(wn_count_at(row_with(rivals, "family", "simd"), "samples"), 2);
}

Test(tuner, verify_that_checks_nothing_is_an_error) {
    ASSERT_HAS(expect_status(2, WORDS("winnow-planted", "verify", TWICE, "--family=simd")).err, "nothing was checked");
}

Test(tuner, correct_outside_variant_wins_whatever_it_estimates) {
    plant("right");
    const json_t *result = json_array_get(json_object_get(TUNE(TWICE), "results"), 0);
    cr_assert_str_eq(wn_text_at(result, "choice"), "planted.right");
    cr_assert_str_eq(wn_text_at(result, "decision"), "confirmed");

    const json_t *bench = PLANTED("bench", TWICE, "--threads=1", "--time=1ms", "--json").json;
    cr_assert_str_eq(wn_text_at(json_array_get(json_object_get(bench, "problems"), 0), "choice"), "planted.right");
    const json_t *race = json_object_get(json_array_get(PLANTED("explain", TWICE, "--json").json, 0), "race");
    cr_assert_str_eq(wn_text_at(race, "winner"), "planted.right");
    cr_assert(wn_figure_at(race, "speedup_low") > 1 && wn_figure_at(race, "margin") > 0);
    cr_assert(wn_flag_at(row_with(json_object_get(race, "rivals"), "choice", "planted.reference"), "default"));

    /* A program that lacks the winner runs on its default. */
    plant("");
    cr_assert_str_eq(wn_text_at(json_array_get(PLANTED("explain", TWICE, "--json").json, 0), "source"), "reference");
}

Test(tuner, default_that_fails_its_check_is_displaced) {
    plant("wrong_default");
    const json_t *report = TUNE(TWICE);
    cr_assert_str_eq(rejections(), "planted.wrong_default|wrong_value|0|NULL");
    cr_assert_str_eq(winners(), "planted.reference");
    cr_assert_str_eq(query("winnow.db", "SELECT decision, default_us FROM races"), "default_rejected|NULL");
    cr_assert(json_is_null(json_object_get(report, "default_us")));
}

Test(tuner, problem_that_nothing_passes_has_no_winner) {
    plant("lazy_matmul");
    const outcome result = expect_status(1, WORDS("winnow-planted", "tune", MATMUL, "--threads=1", "--family=plugin"));
    ASSERT_HAS(result.out, "no choice passed");
    cr_assert_str_eq(winners(), "");
}

Test(tuner, crashes_and_stray_writes_are_recorded_and_tuning_goes_on) {
    plant("crashing dying_late overrunning right");
    cr_assert_eq(wn_count_at(TUNE(TWICE, "twice f32[4001]"), "tuned"), 2);
    cr_assert_str_eq(winners(), "planted.right\nplanted.right");
    cr_assert_str_eq(query("winnow.db", "SELECT choice, outcome, count(*) FROM measurements WHERE outcome != 'passed'"
                                        " GROUP BY 1, 2"),
                     "planted.crashing|crashed|2\nplanted.dying_late|crashed|2\nplanted.overrunning|stray_write|2");
    ASSERT_HAS(query("winnow.db", "SELECT detail FROM measurements WHERE choice = 'planted.crashing'"), "signal 4");
}

Test(tuner, hang_is_recorded_and_tuning_goes_on) {
    plant("hanging right");
    TUNE(TWICE, "--timeout=3s");
    cr_assert_str_eq(rejections(), "planted.hanging|timed_out|0|NULL");
    cr_assert_str_eq(winners(), "planted.right");
}

Test(tuner, budget_ends_even_a_hang_and_keeps_what_was_finished) {
    plant("hanging");
    write_text("w", "1000000 " MATMUL "\n" TWICE);
    TUNE(MATMUL);
    const json_t *report = TUNE("w", "--budget=500ms", "--timeout=1h");
    cr_assert(wn_count_at(report, "current") == 1 && wn_count_at(report, "skipped") == 1);
    cr_assert_str_eq(rejections(), "");
    plant("");
    report = TUNE("w");
    cr_assert(wn_count_at(report, "current") == 1 && wn_count_at(report, "tuned") == 1);
}

/* Waits until a planted variant hangs, and returns the worker. */
static pid_t hanging_worker(pid_t tuner) {
    for (;; usleep(10000)) {
        cr_assert_eq(waitpid(tuner, NULL, WNOHANG), 0, "the tuner ended: %s", read_file("../err", NULL));
        const char *said = strstr(read_file("../err", NULL), "in process ");
        if (said && strchr(said, '\n'))
            return (pid_t)strtol(said + strlen("in process "), NULL, 10);
    }
}

Test(tuner, killed_tuner_takes_its_worker_along_and_loses_only_the_problem_in_hand) {
    cr_assert_eq(prctl(PR_SET_CHILD_SUBREAPER, 1), 0);
    plant("hanging");
    write_text("w", TWICE "\n1000000 " MATMUL);
    const pid_t tuner = start_program(WORDS("winnow-planted", "tune", "w", "--threads=1", "--timeout=1h"));
    const pid_t worker = hanging_worker(tuner);
    int status;
    cr_assert(kill(tuner, SIGKILL) == 0 && waitpid(tuner, &status, 0) == tuner);
    cr_assert(waitpid(worker, &status, 0) == worker && WTERMSIG(status) == SIGKILL);
    cr_assert_str_eq(wn_text_at(json_array_get(WINNOW("explain", MATMUL, "--json").json, 0), "source"), "winner");
}

Test(tuner, second_tune_does_nothing) {
    write_model("m.onnx", "Relu", "y");
    const json_t *first = TUNE("m.onnx", "--dim", "batch=1", "--dim", "rows=2,9", TWICE);
    cr_assert(wn_count_at(first, "problems") == 3 && wn_count_at(first, "tuned") == 3);
    const json_t *compared = row_with(json_object_get(first, "targets"), "name", "m.onnx rows=9");
    cr_assert(wn_flag_at(compared, "outputs_match") && !wn_flag_at(compared, "stored"));

    const uint64_t before = sandbox_state();
    const json_t *second = TUNE("m.onnx", "--dim", "batch=1", "--dim", "rows=2,9", TWICE);
    cr_assert(wn_count_at(second, "tuned") == 0 && wn_count_at(second, "current") == 3);
    cr_assert_eq(wn_figure_at(second, "tuned_us"), wn_figure_at(first, "tuned_us"));
    cr_assert_eq(sandbox_state(), before);
}

Test(tuner, problems_with_one_key_are_tuned_once_in_each_setting) {
    write_text("w", "relu f32[6,100]\nrelu f32[20,30]\n@constants streamed\nrelu f32[600]");
    cr_assert_eq(wn_count_at(TUNE("w"), "tuned"), 2);
    cr_assert_eq(wn_count_at(PLANTED("tune", "w", "--threads=2", "--json").json, "tuned"), 2);
    cr_assert_str_eq(query("winnow.db", "SELECT count(DISTINCT problem_id), count(*) FROM winners"), "1|4");
}

Test(tuner, changed_fingerprint_tunes_only_its_op_again) {
    TUNE(TWICE, MATMUL);
    setenv("PLANTED_FINGERPRINT", "2", 1);
    const json_t *results = json_object_get(TUNE(TWICE, MATMUL), "results");
    cr_assert_str_eq(wn_text_at(row_with(results, "problem", TWICE), "state"), "tuned");
    cr_assert_str_eq(wn_text_at(row_with(results, "problem", MATMUL), "state"), "current");
    plant("right");
    cr_assert_eq(wn_count_at(TUNE(TWICE, MATMUL), "tuned"), 1, "a new variant is a change too");
}

Test(tuner, tuning_one_family_does_not_finish_the_job) {
    plant("lazy_matmul"); /* so that there is a second family on any machine */
    const json_t *report = TUNE(MATMUL, TWICE, "--family=portable");
    cr_assert(wn_count_at(report, "tuned") == 1 && wn_count_at(report, "declined") == 1);
    ASSERT_HAS(winners(), "portable.");
    cr_assert_eq(wn_count_at(TUNE(MATMUL, "--family=portable"), "current"), 1);
    cr_assert_eq(wn_count_at(TUNE(MATMUL), "tuned"), 1);
    cr_assert_eq(wn_count_at(TUNE(MATMUL, "--family=portable"), "current"), 1, "a full result is not thrown away");
    query("winnow.db", "UPDATE races SET effort = 'partial'");
    cr_assert_eq(wn_count_at(TUNE(MATMUL, "--family=portable", "--exhaustive"), "current"), 1, "however hasty it was");
    cr_assert_str_eq(query("winnow.db", "SELECT count(*) FROM races"), "2");
}

Test(tuner, children_are_tuned_before_their_parent) {
    plant("sum");
    const json_t *report = TUNE(TWICE);
    cr_assert(wn_count_at(report, "problems") == 1 && wn_count_at(report, "children") == 1);
    cr_assert_str_eq(query("winnow.db", "SELECT op FROM races r JOIN problems p ON p.id = problem_id ORDER BY r.id"),
                     "add\ntwice");
    const json_t *row = json_array_get(PLANTED("explain", TWICE, "--threads=1", "--json").json, 0);
    cr_assert_str_eq(wn_text_at(row, "choice"), "planted.sum");
    cr_assert_str_eq(wn_text_at(json_array_get(json_object_get(row, "children"), 0), "source"), "winner");
}

Test(tuner, what_a_variant_prints_stays_out_of_the_json) {
    plant("talkative");
    const outcome result = PLANTED("tune", TWICE, "--threads=1", "--json");
    cr_assert_not_null(result.json);
    ASSERT_HAS(result.err, "a variant says hello");
}

Test(tuner, verify_reports_wrong_and_crashing_variants) {
    plant("right");
    const json_t *report = PLANTED("verify", "--family=plugin", "--threads=1", "--json").json;
    cr_assert(wn_count_at(report, "variants") == 2 && wn_count_at(report, "failed") == 0);

    plant("right crashing lazy_matmul");
    const uint64_t before = sandbox_state();
    report = expect_status(1, WORDS("winnow-planted", "verify", "--family=plugin", "--threads=1", "--json")).json;
    const json_t *failures = json_object_get(report, "failures");
    cr_assert_eq(wn_count_at(report, "failed"), 2);
    cr_assert_str_eq(wn_text_at(row_with(failures, "choice", "planted.crashing"), "outcome"), "crashed");
    cr_assert_str_eq(wn_text_at(row_with(failures, "choice", "planted.lazy_matmul"), "outcome"), "wrong_value");
    ASSERT_HAS(expect_status(1, WORDS("winnow-planted", "verify", MATMUL)).out, "FAILED: planted.lazy_matmul");
    cr_assert_eq(sandbox_state(), before);
}

Test(tuner, counters_that_the_machine_has_are_stored_and_no_others) {
    const json_t *real = json_object_get(WINNOW("doctor", "--json").json, "counters");
    if (!json_array_size(json_object_get(real, "available")))
        cr_skip_test("PAPI can open no event here, not even the task clock");
    setenv("PLANTED_PERF", "most", 1);
    plant("right crashing");
    TUNE(TWICE);
    cr_assert_str_eq(query("winnow.db", "SELECT name, count(*), min(value) > 0 FROM counters GROUP BY name"),
                     "cache_misses|2|1\ncycles|2|1\ninstructions|2|1\ntask_clock_ns|2|1");
    ASSERT_HAS(PLANTED("explain", TWICE).out, " cycles ");
    ASSERT_HAS(PLANTED("doctor").out, "missing: branch_misses");
}

Test(tuner, with_no_counters_tuning_works_and_doctor_says_why) {
    setenv("PLANTED_PERF", "none", 1);
    cr_assert_eq(wn_count_at(TUNE(TWICE), "tuned"), 1);
    cr_assert_str_eq(query("winnow.db", "SELECT count(*) FROM counters"), "0");
    const json_t *counters = json_object_get(PLANTED("doctor", "--json").json, "counters");
    cr_assert_eq(json_array_size(json_object_get(counters, "available")), 0);
    ASSERT_HAS(wn_text_at(counters, "reason"), "PAPI");
}
