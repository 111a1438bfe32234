/* What explain shows of a race, and of a program. */
#include <unistd.h>

#include "tests/tuner/command.h"

TestSuite(explain, .init = sandbox_enter, .fini = commands_leave, .timeout = 300);

#define PRODUCT "matmul f32[5,9] f32[9,7]:const"

Test(explain, shows_the_intervals_and_circumstances_that_were_stored) {
    WINNOW("tune", PRODUCT, "--threads=1", "--exhaustive");
    query("winnow.db", "UPDATE races SET winner_us = 2, drift = 0.031, effort = 'partial';"
                       "UPDATE measurements SET low_us = 1.5, high_us = 2.5, disturbed = 7 WHERE is_winner;"
                       "UPDATE measurements SET relative = 1.2, relative_low = 1.1, relative_high = 1.3, thorough = 0,"
                       " carried = 1, disturbed = 0 WHERE NOT is_winner");
    const char *said = WINNOW("explain", PRODUCT, "--threads=1").out;
    static const char *const parts[] = {"2.00 us (1.50 us to 2.50 us); margin +20.0%", "partial effort",
                                        "and 7 disturbed; drift 3.1%", "+20.0% (+10.0 to +30.0)",
                                        "(screened only) (from an earlier race)"};
    for (size_t i = 0; i < WN_COUNT(parts); i++)
        ASSERT_HAS(said, parts[i]);
    const json_t *race = json_object_get(json_array_get(WINNOW("explain", PRODUCT, "--json").json, 0), "race");
    const json_t *winner = row_with(json_object_get(race, "rivals"), "choice", wn_text_at(race, "winner"));
    cr_assert_str_eq(wn_text_at(winner, "check"), "thorough");
    cr_assert(wn_figure_at(race, "tuned_high_us") == 2.5 && wn_count_at(winner, "disturbed") == 7);
}

Test(explain, counts_a_models_plans_as_workload_does) {
    write_model("m.onnx", "Relu", "y");
    const json_t *problems = WINNOW("workload", "m.onnx", "--dim=batch=1,2", "--dim=rows=2,4", "--json").json;
    const json_t *plans = WINNOW("explain", "m.onnx", "--dim=batch=1,2", "--dim=rows=2,4", "--json").json;
    cr_assert(json_array_size(plans) > 1 && json_array_size(plans) == json_array_size(problems));
    for (size_t i = 0; i < json_array_size(problems); i++) {
        const json_t *problem = json_array_get(problems, i);
        cr_assert_eq(wn_count_at(row_with(plans, "problem", wn_text_at(problem, "problem")), "count"),
                     wn_count_at(problem, "count"));
    }
}

Test(explain, shows_the_plans_that_a_memory_limit_changed_for_the_whole_program) {
    const char *model = WN_TEST_SHARED_DIR "/models/onnx/ultraface/model.onnx";
    if (access(model, R_OK) != 0)
        cr_skip_test("there is no %s", model);
    const json_t *usual =
        json_object_get(WINNOW("bench", model, "--untuned", "--threads=1", "--time=1ms", "--json").json, "memory");
    char limit[64];
    snprintf(limit, sizeof limit, "--max-memory=%lld",
             wn_count_at(usual, "packed_bytes") + wn_count_at(usual, "scratch_bytes") - 1);
    const json_t *plans = WINNOW("explain", model, "--untuned", "--threads=1", limit, "--json").json;
    ASSERT_HAS(wn_text_at(row_with(plans, "source", "override"), "reason"), "memory limit");
}
