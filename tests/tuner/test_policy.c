/* The policy, as the commands apply it and tell of it. */
#include <stdlib.h>
#include <unistd.h>

#include "tests/tuner/command.h"

TestSuite(policy, .init = sandbox_enter, .fini = commands_leave, .timeout = 300);

#define ROW "matmul f32[1,64] f32[64,32]:const"
#define EXPLAIN(...) json_array_get(report_of(WINNOW("explain", ROW, "--threads=1", "--json", __VA_ARGS__)), 0)

Test(policy, commands_say_what_the_environment_overrides) {
    cr_assert_str_empty(WINNOW("explain", ROW, "--untuned").err);
    setenv("WINNOW_BAN", "*winograd", 1);
    ASSERT_HAS(WINNOW("tune", ROW, "--threads=1").err, "the environment sets WINNOW_BAN=*winograd");
    setenv("WINNOW_REFERENCE", "1", 1);
    ASSERT_HAS(WINNOW("bench", ROW, "--time=1ms").err, "WINNOW_REFERENCE is set");
}

Test(policy, doctor_names_a_counter_that_does_not_exist) {
    setenv("WINNOW_COUNTERS", "cycles=,cache-misses=PAPI_L2_DCM,energy_uj=", 1);
    ASSERT_HAS(WINNOW("doctor").out, "\"cache-misses=PAPI_L2_DCM\" in WINNOW_COUNTERS is ignored");
}

Test(policy, a_bad_value_creates_no_database) {
    static const char *const options[] = {"--device=a\nb",    "--pin=nothing",  "--ban=nothing",
                                          "--numerics=exact", "--max-memory=0", "--cores=1-0"};
    for (size_t i = 0; i < WN_COUNT(options); i++) {
        expect_status(2, WORDS("winnow", "tune", ROW, options[i]));
        cr_assert_neq(access("winnow.db", F_OK), 0, "%s", options[i]);
    }
}

Test(policy, a_winner_of_reduced_precision_serves_fast_numerics_alone) {
    WINNOW("tune", ROW, "--threads=1", "--numerics=fast", "--pin=*matmul_bf16");
    ASSERT_HAS(wn_text_at(EXPLAIN("--numerics=fast"), "choice"), "matmul_bf16");
    cr_assert_str_eq(wn_text_at(EXPLAIN("--numerics=standard"), "source"), "default");
    cr_assert_str_eq(wn_text_at(EXPLAIN("--numerics=reproducible"), "source"), "default");
}

/* See planted_packing.c. */
static const char *winner_of(const char *problem) {
    const json_t *report =
        report_of(expect_status(0, WORDS("winnow-planted-packing", "tune", problem, "--threads=1", "--json")));
    cr_assert_eq(json_array_size(json_object_get(report, "rejected")), 0);
    return wn_text_at(json_array_get(json_object_get(report, "results"), 0), "choice");
}

Test(policy, a_packing_is_timed_if_each_call_pays_for_it_and_only_then) {
    cr_assert_str_eq(winner_of("relay i32[32]"), "planted.plain");
    cr_assert_str_eq(winner_of("relay i32[32]:const"), "planted.packed");
}
