/* What limits a winner: the verdicts on made-up figures, and the way of real ones into the database and out. */
#include <math.h>

#include "tests/tuner/command.h"
#include "tuner/measure/roofline.h"

TestSuite(roofline, .init = sandbox_enter, .fini = commands_leave, .timeout = 300);

#define SQUARE "matmul f32[500,500] f32[500,500]:const" /* 250 million operations, and 3 MB */
#define ROW "matmul f32[1,500] f32[500,500]:const"      /* 1 MB of weights */
#define ADD "add f32[4000] f32[4000]"

static const wn_roofline device = {1, 0, 100, 50, {32e3, 512e3, 8e6}, {200, 100, 50, 10}};

static wn_bound bound_on(const wn_roofline *roofline, const char *text, bool streamed, double microseconds) {
    wn_context *context;
    wn_problem *problem;
    wn_error error;
    const wn_context_options options = WN_CONTEXT_OPTIONS_INIT;
    cr_assert_eq(wn_context_create(&options, &context, &error), WN_OK);
    cr_assert_eq(wn_problem_parse(context, text, &problem, &error), WN_OK, "%s", error.message);
    const wn_bound bound = wn_bound_of(roofline, problem, streamed, microseconds);
    wn_problem_destroy(problem);
    wn_context_destroy(context);
    return bound;
}

Test(roofline, a_large_product_is_bound_by_the_peak_of_its_type) {
    const wn_bound single = bound_on(&device, SQUARE, false, 5000);
    cr_assert_eq(single.kind, WN_BOUND_COMPUTE);
    cr_assert_float_eq(single.compute_share, 0.5, 0.01);
    cr_assert_float_eq(bound_on(&device, "matmul f64[500,500] f64[500,500]", false, 5000).compute_share, 1, 0.01);
    cr_assert_gt(bound_on(&device, SQUARE, false, 2000).compute_share, 1, "a share is not cut off");
}

Test(roofline, data_comes_from_the_first_level_that_holds_it_and_streamed_constants_from_memory) {
    const wn_bound cached = bound_on(&device, ROW, false, 25), streamed = bound_on(&device, ROW, true, 125);
    cr_assert(cached.kind == WN_BOUND_MEMORY && cached.level == 2);
    cr_assert(streamed.kind == WN_BOUND_MEMORY && streamed.level == WN_LEVEL_MEMORY);
    cr_assert_float_eq(cached.memory_share, 0.8, 0.01);
    cr_assert_float_eq(streamed.memory_share, 0.8, 0.01);
    cr_assert_eq(bound_on(&device, ADD, true, 1).level, 1);
    cr_assert_eq(bound_on(&device, "add f32[1000000] f32[1000000]", false, 2000).level, WN_LEVEL_MEMORY);
}

Test(roofline, a_limit_that_was_not_measured_is_not_blamed_or_ruled_out) {
    const wn_bound narrow = bound_on(&device, "matmul f16[500,500] f16[500,500]", false, 5000);
    cr_assert(narrow.kind == WN_BOUND_UNKNOWN && isnan(narrow.compute_share));
    cr_assert_eq(bound_on(&device, "add i8[100000] i8[100000]", false, 4).kind, WN_BOUND_MEMORY);
    wn_roofline partial = device;
    partial.gbps[WN_LEVEL_MEMORY] = NAN;
    cr_assert_eq(bound_on(&partial, ROW, true, 125).kind, WN_BOUND_UNKNOWN);
    cr_assert_eq(bound_on(&partial, SQUARE, true, 3000).kind, WN_BOUND_COMPUTE);
}

Test(roofline, a_tiny_problem_is_bound_by_overhead_and_sooner_with_a_team) {
    cr_assert_eq(bound_on(&device, "add f32[8] f32[8]", false, 0.03).kind, WN_BOUND_OVERHEAD);
    cr_assert_eq(bound_on(&device, ADD, false, 2).kind, WN_BOUND_MEMORY);
    wn_roofline team = device;
    team.team_us = 1;
    cr_assert_eq(bound_on(&team, ADD, false, 2).kind, WN_BOUND_OVERHEAD);
}

Test(roofline, is_stored_once_and_again_on_request_and_explain_uses_the_newest) {
    WINNOW("tune", ADD, "--threads=1");
    WINNOW("tune", "add f32[9] f32[9]", "--threads=1");
    cr_assert_str_eq(query("winnow.db", "SELECT count(*), f32_gflops > 0 FROM rooflines"), "1|1");
    WINNOW("tune", ADD, "--threads=1", "--again");
    cr_assert_str_eq(query("winnow.db", "SELECT count(*) FROM rooflines"), "2");
    query("winnow.db", "UPDATE races SET winner_us = 1; UPDATE rooflines SET f32_gflops = 100, l1_team_bytes = 65536,"
                       " l1_gbps = 60 WHERE id = 2");
    const json_t *bound = json_object_get(json_array_get(WINNOW("explain", ADD, "--json").json, 0), "bound");
    cr_assert_str_eq(wn_text_at(bound, "by"), "memory");
    cr_assert_float_eq(wn_figure_at(bound, "memory_share"), 0.8, 1e-6);
    ASSERT_HAS(WINNOW("explain", ADD).out, "48.0 GB/s is 80% of what l1 allows");
    query("winnow.db", "UPDATE rooflines SET f32_gflops = 2");
    ASSERT_HAS(WINNOW("explain", ADD).out, "over 100%: it does less than the nominal arithmetic");
    query("winnow.db", "DELETE FROM rooflines");
    cr_assert(json_is_null(json_object_get(json_array_get(WINNOW("explain", ADD, "--json").json, 0), "bound")));
}
