#include "variants/portable/portable.h"

wn_status wn_add_reference_with(const wn_problem *problem, wn_plan_builder *plan, wn_step_function *run, int64_t units,
                                double cycles, const void *formula, size_t scratch) {
    const wn_reference params = {*problem, formula};
    const double operations = wn_problem_cost(problem).operations, outputs = (double)wn_elements(&problem->outputs[0]);
    wn_step step = {.run = run,
                    .units = units,
                    WN_PARAMS(params),
                    .thread_scratch = scratch,
                    .cycles = cycles * operations + 60 * outputs};
    for (int i = 0; i < problem->input_count; i++)
        step.buffers[i] = wn_input(plan, i);
    for (int i = 0; i < problem->output_count; i++)
        step.buffers[problem->input_count + i] = wn_output(plan, i);
    return wn_add_step(plan, &step);
}
