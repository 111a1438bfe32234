/* `winnow tune` with no target. */
#include <stdlib.h>

#include "tests/tuner/command.h"

TestSuite(sweep, .init = sandbox_enter, .fini = commands_leave, .timeout = 300);

#define MISJUDGED(...) expect_status(0, WORDS("winnow-planted-sweep", __VA_ARGS__, "--threads", "1"))
#define SWEEP(...) MISJUDGED("tune", "--family", "hifi", __VA_ARGS__).json

static double share_done(const json_t *report) {
    return wn_figure_at(json_object_get(report, "sweep"), "share_done");
}

/* Its size is a prime, which no grown problem's is. */
static const json_t *unseen_problem(void) {
    return json_array_get(MISJUDGED("explain", "halve f32[10007]", "--json").json, 0);
}

Test(sweep, an_unseen_problem_gets_the_choice_that_is_truly_faster_and_never_a_wrong_one) {
    cr_assert_str_eq(wn_text_at(unseen_problem(), "choice"), "planted.slow");
    const json_t *report = SWEEP("--json");
    cr_assert(share_done(report) == 1 && wn_flag_at(report, "complete"));
    cr_assert_geq(wn_count_at(report, "tuned"), 10);
    const json_t *kind =
        row_with(json_object_get(json_object_get(report, "sweep"), "kinds"), "kind", "halve f32 -> f32");
    cr_assert_eq(wn_count_at(kind, "rules"), 1);
    cr_assert_eq(wn_count_at(kind, "held_out"), 2);
    cr_assert(wn_figure_at(kind, "loss") == 0 && wn_figure_at(kind, "default_loss") > 1);

    const json_t *served = unseen_problem();
    cr_assert_str_eq(wn_text_at(served, "choice"), "planted.sound");
    cr_assert_str_eq(wn_text_at(served, "source"), "rule");
}

Test(sweep, the_same_command_races_nothing_again_and_keeps_the_rules_until_a_variant_changes) {
    const long long tuned = wn_count_at(SWEEP("--json"), "tuned");
    const json_t *again = SWEEP("--json");
    cr_assert_eq(wn_count_at(again, "tuned"), 0);
    cr_assert_eq(wn_count_at(again, "current"), tuned);
    const char *text = MISJUDGED("tune", "--family", "hifi").out;
    ASSERT_HAS(text, "Swept 100.0% of the list");
    ASSERT_HAS(text, "halve f32 -> f32");

    const json_t *cut_short = SWEEP("--budget", "1ms", "--json");
    cr_assert(share_done(cut_short) < 1 && !wn_flag_at(cut_short, "complete"));
    cr_assert_str_eq(wn_text_at(unseen_problem(), "source"), "rule");

    setenv("PLANTED_FINGERPRINT", "7", 1);
    cr_assert_eq(wn_count_at(SWEEP("--json"), "tuned"), tuned);
    cr_assert_str_eq(wn_text_at(unseen_problem(), "source"), "rule");
}

static const json_t *sweep_for(int seconds) {
    char budget[16];
    snprintf(budget, sizeof budget, "%ds", seconds);
    return WINNOW("tune", "--threads", "1", "--budget", budget, "--json").json;
}

/* A slow machine is given more time until it gets somewhere. */
Test(sweep, a_short_budget_keeps_what_it_did_and_the_next_run_goes_on) {
    int seconds = 1;
    const json_t *first = sweep_for(seconds);
    while (share_done(first) == 0)
        first = sweep_for(seconds *= 2);
    cr_assert_lt(share_done(first), 1);
    const json_t *second = sweep_for(seconds);
    while (share_done(second) <= share_done(first))
        second = sweep_for(seconds *= 2);
    cr_assert_gt(wn_count_at(second, "current"), 0);
    cr_assert_eq(wn_count_at(first, "failed") + wn_count_at(second, "failed"), 0);
}
