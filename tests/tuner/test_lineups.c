/* The last phase of tuning, on a model whose variants tests/tuner/planted_lineups.c describes. */
#include <stdlib.h>

#include "tests/tuner/command.h"
#include "tuner/measure/clock.h"

static void enter(void) {
    sandbox_enter();
    write_chain("m.onnx", WORDS("Neg", "Abs", "Floor"), "y", 1);
}

TestSuite(lineups, .init = enter, .fini = commands_leave, .timeout = 300);

#define ON(status, command, ...)                                                                                       \
    expect_status(status, WORDS("winnow-planted-lineups", command, "--family=plugin", "--threads=1", __VA_ARGS__))
#define SHAPES "--dim=batch=1", "--dim=rows=16"
#define MODEL_ROW(status, ...)                                                                                         \
    json_array_get(json_object_get(ON(status, "tune", "m.onnx", SHAPES, __VA_ARGS__).json, "targets"), 0)

static const json_t *tune(const char *planted, int status) {
    setenv("PLANTED", planted, 1);
    return MODEL_ROW(status, "--json");
}

static const json_t *row_of_op(const json_t *rows, const char *op) {
    for (size_t i = 0; i < json_array_size(rows); i++)
        if (strncmp(wn_text_at(json_array_get(rows, i), "problem"), op, strlen(op)) == 0)
            return json_array_get(rows, i);
    cr_assert_fail("no row for %s", op);
    return NULL;
}

static const char *choice_in(const char *model, const char *op) {
    return wn_text_at(row_of_op(ON(0, "explain", model, SHAPES, "--json").json, op), "choice");
}

Test(lineups, winners_that_gain_together_stay_as_they_are) {
    const json_t *row = tune("quick_floor", 0);
    cr_assert_str_eq(wn_text_at(row, "decision"), "faster");
    cr_assert(wn_flag_at(row, "outputs_match") && wn_figure_at(row, "speedup_low") > 1);
    cr_assert_eq(json_array_size(json_object_get(row, "lineup")), 0);
    cr_assert_str_eq(choice_in("m.onnx", "floor"), "planted.quick_floor");
}

Test(lineups, winner_that_ruins_its_neighbour_is_kept_out_and_stays_the_winner) {
    const json_t *row = tune("spoiling quick_floor", 0);
    cr_assert_str_eq(wn_text_at(row, "decision"), "faster");
    cr_assert_str_eq(wn_text_at(row, "leader"), "winners_pruned");
    cr_assert_eq(json_array_size(json_object_get(row, "lineup")), 1);

    const json_t *rows = ON(0, "explain", "m.onnx", SHAPES, "--json").json, *neg = row_of_op(rows, "neg");
    cr_assert_str_eq(wn_text_at(neg, "choice"), "planted.slow_neg");
    cr_assert_str_eq(wn_text_at(neg, "source"), "winner");
    cr_assert_str_eq(wn_text_at(json_object_get(neg, "race"), "winner"), "planted.spoiling");
    cr_assert_gt(wn_figure_at(row_with(json_object_get(json_object_get(neg, "lineup"), "trials"), "name", "winners"),
                              "relative"),
                 2);
    cr_assert(json_is_null(json_object_get(row_of_op(rows, "floor"), "lineup")));
    cr_assert_str_eq(wn_text_at(row_of_op(rows, "floor"), "choice"), "planted.quick_floor");
    ASSERT_HAS(ON(0, "explain", "m.onnx", SHAPES).out, "it is in this model's lineup");
    cr_assert_str_eq(
        wn_text_at(json_array_get(ON(0, "explain", wn_text_at(neg, "problem"), "--json").json, 0), "choice"),
        "planted.spoiling");
    cr_assert_str_eq(query("winnow.db", "SELECT min(thorough) FROM measurements JOIN lineup_entries USING (choice)"),
                     "1");
}

Test(lineups, tuned_is_never_slower_than_untuned) {
    const json_t *row = tune("spoiling", 0);
    cr_assert_str_eq(wn_text_at(row, "decision"), "not_faster");
    cr_assert(wn_figure_at(row, "leader_speedup") < 0.5 && wn_figure_at(row, "speedup") == 1);
    cr_assert_eq(wn_figure_at(row, "tuned_us"), wn_figure_at(row, "default_us"));
    cr_assert_str_eq(choice_in("m.onnx", "neg"), "planted.slow_neg");
}

Test(lineups, retrained_weights_keep_the_lineup_and_another_graph_does_not) {
    tune("spoiling", 0);
    write_chain("retrained.onnx", WORDS("Neg", "Abs", "Floor"), "other_name", 3);
    write_chain("other.onnx", WORDS("Neg", "Floor"), "y", 1);
    cr_assert_str_eq(choice_in("retrained.onnx", "neg"), "planted.slow_neg");
    cr_assert_str_eq(choice_in("other.onnx", "neg"), "planted.spoiling");
}

Test(lineups, second_tune_reuses_the_comparison_and_again_replaces_it) {
    tune("spoiling", 0);
    const uint64_t before = sandbox_state();
    cr_assert(wn_flag_at(tune("spoiling", 0), "stored"));
    cr_assert_eq(sandbox_state(), before);
    cr_assert_not(wn_flag_at(MODEL_ROW(0, "--json", "--again"), "stored"));
    cr_assert_str_eq(
        query("winnow.db", "SELECT count(*), (SELECT group_concat(comparison_id) FROM lineups) FROM comparisons"),
        "2|2");
}

Test(lineups, outputs_that_differ_bring_the_defaults_back_and_name_the_choice) {
    const json_t *row = tune("corrupting quick_floor", 1);
    cr_assert_str_eq(wn_text_at(row, "decision"), "outputs_differ");
    cr_assert(json_is_false(json_object_get(row, "outputs_match")) && wn_figure_at(row, "difference") > 1);
    ASSERT_HAS(wn_text_at(row, "detail"), "because of planted.corrupting on neg ");
    cr_assert_str_eq(choice_in("m.onnx", "neg"), "planted.slow_neg");
    ASSERT_HAS(ON(1, "tune", "m.onnx", SHAPES).out, "FAILED: the outputs differ");
}

Test(lineups, crash_of_the_whole_program_is_survived) {
    const json_t *row = tune("lethal quick_floor", 1);
    cr_assert_str_eq(wn_text_at(row, "decision"), "failed");
    ASSERT_HAS(wn_text_at(row, "detail"), "crashed: ");
    ASSERT_HAS(wn_text_at(row, "detail"), "planted.lethal");
    ON(0, "bench", "m.onnx", SHAPES, "--time=1ms");
}

Test(lineups, rejected_default_does_not_come_back) {
    const json_t *row = tune("spoiling wrong_floor", 0);
    cr_assert_str_eq(wn_text_at(row, "decision"), "not_faster");
    cr_assert_str_eq(choice_in("m.onnx", "neg"), "planted.slow_neg");
    cr_assert_str_eq(choice_in("m.onnx", "floor"), "planted.slow_floor");
}

Test(lineups, entry_that_a_later_race_rejects_is_left_out) {
    tune("spoiling", 0);
    query("winnow.db", "UPDATE measurements SET outcome = 'wrong_value' WHERE choice = 'planted.slow_neg'");
    cr_assert_str_eq(choice_in("m.onnx", "neg"), "planted.spoiling");
}

Test(lineups, budget_cuts_a_program_that_hangs_and_leaves_it_unconfirmed) {
    setenv("PLANTED", "stalling", 1);
    write_text("problems", expect_status(0, WORDS("winnow", "workload", "m.onnx", SHAPES)).out);
    ON(0, "tune", "problems");
    const double begun = wn_now();
    const json_t *row = MODEL_ROW(0, "--json", "--budget=300ms");
    cr_assert_lt(wn_now() - begun, 25, "it waited for the time-out of a load");
    cr_assert_str_eq(wn_text_at(row, "decision"), "unconfirmed");
    cr_assert_str_eq(wn_text_at(row, "method"), "predicted");
    cr_assert(json_is_null(json_object_get(row, "outputs_match")) && wn_figure_at(row, "tuned_us") > 0);
    cr_assert_str_eq(query("winnow.db", "SELECT count(*) FROM comparisons"), "0");
}

Test(lineups, paced_program_idles_between_runs_and_has_a_lineup_of_its_own) {
    setenv("PLANTED", "quick_floor", 1);
    const json_t *report = ON(0, "tune", "m.onnx", SHAPES, "--period=2ms", "--json").json;
    const json_t *row = json_array_get(json_object_get(report, "targets"), 0);
    cr_assert_geq(wn_figure_at(report, "seconds"), 2 * 2e-3 * (double)wn_count_at(row, "pairs"));
    cr_assert_gt(wn_count_at(row, "pairs"), 0);
    cr_assert_str_eq(query("winnow.db", "SELECT paced, streamed FROM lineups JOIN settings s ON s.id = setting_id"),
                     "1|1");
}

Test(lineups, trials_on_other_thread_counts_leave_only_checked_choices) {
    write_chain("m.onnx", WORDS("Tanh", "Softmax"), "y", 1);
    const json_t *report = WINNOW("tune", "m.onnx", "--dim=batch=1", "--dim=rows=512", "--threads=2", "--json").json;
    const json_t *row = json_array_get(json_object_get(report, "targets"), 0);
    cr_assert(wn_flag_at(row, "outputs_match") && wn_figure_at(row, "speedup") >= 1);
    cr_assert_str_eq(query("winnow.db", "SELECT count(*) FROM lineups"), "2");
    cr_assert_str_eq(query("winnow.db", "SELECT count(*) FROM lineup_entries e WHERE NOT EXISTS (SELECT 1"
                                        " FROM measurements m JOIN races r ON r.id = race_id JOIN problems p"
                                        " ON p.id = problem_id WHERE (p.key, m.choice) = (e.key, e.choice)"
                                        " AND thorough AND outcome = 'passed')"),
                     "0");
}

Test(lineups, users_input_is_always_tried) {
    write_model("m.onnx", "Neg", "y");
    write_input("x.npy", 4);
    WINNOW("tune", "m.onnx", "--dim=batch=1", "--dim=rows=2", "--threads=1");
    const json_t *report = WINNOW("tune", "m.onnx", "--input=x.npy", "--threads=1", "--json").json;
    const json_t *row = json_array_get(json_object_get(report, "targets"), 0);
    cr_assert(wn_flag_at(row, "outputs_match") && !wn_flag_at(row, "stored"));
}
