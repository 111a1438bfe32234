/* A wrong kernel never wins, however fast it is, and the database says what was wrong with it. */
#include <stdio.h>
#include <stdlib.h>

#include "core/text.h"
#include "tests/tuner/command.h"

TestSuite(planted, .init = sandbox_enter, .fini = commands_leave, .timeout = 300);

#define PRODUCT "matmul f32[9,4608] f32[4608,35]:const"

static void tune(int status, const char *variants, const char *problem, const char *option) {
    setenv("PLANTED", variants, 1);
    expect_status(status, WORDS("winnow-planted-faults", "tune", problem, "--threads=1", option));
}

static const char *winner(void) {
    return query("winnow.db", "SELECT choice FROM winners JOIN measurements m ON m.id = measurement_id");
}

static void assert_rejected(const char *variant, const char *reason) {
    char sql[200];
    snprintf(sql, sizeof sql, "SELECT outcome || ': ' || detail FROM measurements WHERE choice GLOB '%s:*'", variant);
    ASSERT_HAS(query("winnow.db", sql), reason);
    cr_assert_null(strstr(winner(), "fault="), "%s won", winner());
}

/* So the others lose for their faults alone. */
Test(planted, without_a_fault_it_wins) {
    tune(0, "faultless", PRODUCT, NULL);
    cr_assert_str_eq(winner(), "faultless:fault=0");
}

Test(planted, each_fault_is_rejected_with_its_own_reason) {
    static const char *const faults[][2] = {
        {"wrong_tail", "wrong_value: output 314 is"},
        {"drops_term", "wrong_value: output 157 is"},
        {"half_precision", " of 315 are wrong"},
        {"loses_nan", "is 0, not nan"},
        {"writes_past_output", "stray_write: it wrote past the end of its output"},
        {"reads_old_output", "stale_read: output 0 depends on what its output held before"},
        {"changes_input", "changed_input: it changed its input a"},
        {"illegal", "crashed: "},
        {"does_nothing", "unwritten: it wrote none of its outputs"},
        {"reads_past_input", "stray_read: it read past the end of its input a"},
        {"wavers", "unrepeatable: output 5 differs from one run to the next"},
    };
    char names[400];
    wn_text list = wn_text_over(names, sizeof names);
    for (size_t i = 0; i < WN_COUNT(faults); i++)
        wn_print(&list, "%s ", faults[i][0]);
    tune(0, names, PRODUCT, NULL);
    for (size_t i = 0; i < WN_COUNT(faults); i++)
        assert_rejected(faults[i][0], faults[i][1]);
    cr_assert_str_not_empty(winner());
}

Test(planted, a_hang_is_rejected) {
    tune(0, "hangs", PRODUCT, "--timeout=2s");
    assert_rejected("hangs", "timed_out: ");
}

Test(planted, a_wrong_edge_of_a_large_problem_is_rejected) {
    tune(1, "wrong_edge", "matmul f32[300,1024] f32[1024,1030]:const", "--family=plugin");
    assert_rejected("wrong_edge", "wrong_value: output 104029 is");
}
