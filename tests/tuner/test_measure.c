/* Sampling. */
#include "tests/tuner/command.h"
#include "tuner/check/check.h"
#include "tuner/measure/sampler.h"

TestSuite(measure, .init = sandbox_enter, .fini = commands_leave, .timeout = 300);

static wn_error error;

#define ASSERT_OK(call) cr_assert_eq(call, WN_OK, "%s", error.message)

static wn_context *context_with(int threads) {
    wn_context_options options = WN_CONTEXT_OPTIONS_INIT;
    options.threads = threads;
    wn_context *context;
    ASSERT_OK(wn_context_create(&options, &context, &error));
    return context;
}

Test(measure, constants_are_evicted_only_where_they_are_streamed) {
    wn_context *context = context_with(1);
    wn_problem *problem;
    wn_case *subject;
    ASSERT_OK(wn_problem_parse(context, "matmul f32[2,9] f32[9,5]:const", &problem, &error));
    ASSERT_OK(wn_case_create(context, problem, 1, &subject, &error));
    for (int streamed = 0; streamed < 2; streamed++) {
        wn_plan *plan;
        wn_rig rig = {problem, wn_case_inputs(subject), wn_case_outputs(subject), streamed};
        wn_sampler sampler;
        wn_reading reading;
        ASSERT_OK(wn_case_plan(subject, NULL, streamed, &plan, &error));
        ASSERT_OK(wn_sampler_start(&sampler, &rig, plan, &error));
        ASSERT_OK(wn_stopwatch(&sampler.timed, &reading, &error));
        cr_assert(sampler.cold == streamed && reading.seconds > 0);
        wn_rig_release(&rig);
        wn_plan_destroy(plan);
    }
    wn_case_destroy(subject);
    wn_problem_destroy(problem);
    wn_context_destroy(context);
}
