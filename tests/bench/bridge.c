/* The two things that Python needs beyond the public interface, all of which is linked in beside them. */
#include "dispatch/plan.h"
#include "variants/simd/peak.h"

/* As wn_plan_create, but with references only. */
wn_status wn_bridge_reference_plan(const wn_context *context, const wn_problem *problem, const void *const *constants,
                                   wn_plan **plan, wn_error *error);

/* wn_simd_peak_work, on the widest vectors that the context's device has. */
double wn_bridge_peak_work(const wn_context *context, int64_t iterations);

wn_status wn_bridge_reference_plan(const wn_context *context, const wn_problem *problem, const void *const *constants,
                                   wn_plan **plan, wn_error *error) {
    wn_constant given[WN_MAX_INPUTS] = {0};
    for (int i = 0; i < problem->input_count; i++) {
        if (problem->inputs[i].constant)
            given[i] = (wn_constant){.id = (uint64_t)i + 1, .data = constants[i]};
    }
    const wn_plan_request request = {.problem = problem, .reference = true, .constants = given};
    return wn_plan_build(context, &request, plan, error);
}

double wn_bridge_peak_work(const wn_context *context, int64_t iterations) {
    return wn_simd_peak_work(context->device.features, iterations);
}
