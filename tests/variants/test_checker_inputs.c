/* What a case holds must leave a wrong kernel nowhere to hide. */
#include <math.h>

#include "tests/support/support.h"
#include "tuner/check/case.h"

static wn_context *context;

static void set_up(void) {
    context = make_context(1, NULL, NULL);
}

static void tear_down(void) {
    wn_context_destroy(context);
}

TestSuite(cases, .init = set_up, .fini = tear_down);

Test(cases, vary_all_that_keys_leave_out) {
    static const char *const pairs[][2] = {
        {"add i32[8] i32[8]", "add i32[8] i32[8] alpha=3"},
        {"add bool[8] bool[8]", "add bool[8] bool[8] alpha=0"},
        {"clamp i8[8]", "clamp i8[8] min=3 max=110"},
        {"clamp f32[8] min=0 max=6", "clamp f32[8] min=1.125 max=1.5"},
        {"neg i8[8] input_zero_point=3", "neg i8[8] input_zero_point=4 output_zero_point=3"},
        {"avg_pool2d u8[1,4,4,8]", "avg_pool2d u8[1,4,4,8] input_zero_point=3 output_zero_point=3"},
        {"quantized_add i8[8] i8[8]", "quantized_add i8[8] i8[8] range=3,110 scales=0.25,0.625,1 zero_points=3,110,23"},
        {"matmul i8[2,8] i8[8,4] out=i8", "matmul i8[2,8] i8[8,4] range=3,110 out=i8"},
        {"matmul i8[2,8] i8[8,4] range=0,6 out=i8", "matmul i8[2,8] i8[8,4] out=i8"},
        {"attention f32[1,1,2,4] f32[1,1,2,4] f32[1,1,2,4]",
         "attention f32[1,1,2,4] f32[1,1,2,4] f32[1,1,2,4] scale=1.125 softcap=1.5"},
        {"attention f32[1,1,2,4] f32[1,1,2,4] f32[1,1,2,4] softcap=30",
         "attention f32[1,1,2,4] f32[1,1,2,4] f32[1,1,2,4] scale=1.125"},
    };
    for (size_t i = 0; i < WN_COUNT(pairs); i++) {
        wn_problem problem = problem_of(context, pairs[i][0]);
        char text[200], key[200], varied_key[200];
        wn_problem_key(&problem, key, sizeof key);
        cr_expect(wn_vary_attributes(&problem), "%s", pairs[i][0]);
        wn_problem_text(&problem, text, sizeof text);
        wn_problem_key(&problem, varied_key, sizeof varied_key);
        cr_expect_str_eq(text, pairs[i][1]);
        cr_expect_str_eq(varied_key, key);
    }
}

/* Whether some round would notice a kernel that repeats one output over all of the last `count`. */
static bool end_varies(const char *text, uint64_t seed, int64_t count) {
    const wn_problem problem = problem_of(context, text);
    const int64_t last = wn_elements(problem.outputs) - 1;
    wn_case *subject;
    assert_ok(wn_case_create(context, &problem, seed, &subject, &error));
    bool varies = false;
    for (wn_trial_kind kind = 0; kind <= WN_TRIAL_EXTREME; kind++) {
        wn_trial *trial = &subject->trials[kind];
        assert_ok(wn_trial_fill(subject, kind, &error));
        assert_ok(wn_expect(subject, trial, WN_CHECK_THOROUGH, NULL, &error));
        const double *allowed = trial->expected.allowed[0];
        const void *values = trial->expected.values.outputs[0];
        const wn_dtype dtype = allowed ? WN_F64 : problem.outputs[0].dtype;
        const double repeated = wn_load_float(dtype, values, last - count);
        for (int64_t i = last; i > last - count; i--)
            varies |= fabs(wn_load_float(dtype, values, i) - repeated) > (allowed ? allowed[i] : 0);
    }
    wn_case_destroy(subject);
    return varies;
}

Test(cases, have_results_that_vary_to_the_end) {
    for (uint64_t seed = 1; seed <= 8; seed++) {
        cr_expect(end_varies("equal f32[100] f32[]", seed, 32));
        cr_expect(end_varies("logical_or f32[100] f32[]", seed, 32));
        cr_expect(end_varies("logical_and i32[100] bool[]", seed, 32));
    }
    cr_expect(end_varies("quantized_softmax i8[1,32000] scale=0.1", 1, 1));
    cr_expect(end_varies("cumulative_sum f32[400000]", 1, 1));
    cr_expect(end_varies("cumulative_log_sum_exp f32[50000]", 1, 16));
}

Test(cases, have_valid_indices_where_tuples_overlap) {
    const wn_verdict verdict = verdict_of(context, "gather_nd f32[2,50] i32[30,2]:strides=1,1", "portable.gather_nd");
    cr_expect_eq(verdict.outcome, WN_OUTCOME_PASSED, "%s", verdict.detail);
}
