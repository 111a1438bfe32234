/* causal_conv1d and gated_delta_rule. */
#include "ops/linear_attention.h"

#include "variants/vulkan/launch.h"

extern const wn_shader wn_shader_causal, wn_shader_delta, wn_shader_delta_subgroups;

static wn_status prepare_causal(const wn_problem *problem, const int *knobs, wn_plan_builder *plan) {
    const int64_t *dims = problem->inputs[WN_CAUSAL_X].shape.dims, history = wn_dim(&problem->outputs[1], 1);
    const int64_t taps = wn_dim(&problem->inputs[WN_CAUSAL_WEIGHTS], 0);
    for (int moves = 0; moves <= (history > 0); moves++) {
        const int64_t items = dims[0] * (moves ? 1 : dims[1]) * wn_ceil_div(dims[2], 4);
        const struct causal_arguments given = {
            (int32_t)items,   (int32_t)dims[1], (int32_t)dims[2],
            (int32_t)history, (int32_t)taps,    (int32_t)problem->attributes[WN_CAUSAL_DILATION].ints[0]};
        wn_launch launch = {&wn_shader_causal, knobs[0],
                            .constants = {[OWN_CONSTANT] = moves, (int32_t)problem->attributes[WN_CAUSAL_ACT].ints[0]},
                            .slots = {wn_written(wn_nth_output(problem, plan, moves), -1)}};
        for (int i = WN_CAUSAL_X; i <= WN_CAUSAL_STATE; i++)
            launch.slots[1 + i] = wn_slot_of(wn_input_region(problem, plan, i), -1);
        WN_ARGUMENTS(launch, given);
        const double steps = (double)(moves ? history : taps);
        WN_TRY(wn_launch_items(plan, &launch, items, (wn_toil){60 + 15 * steps, 8 * steps, .loops = steps}));
    }
    return WN_OK;
}

VULKAN_VARIANT(causal_conv1d, "causal_conv1d", .dtypes = WN_DTYPES_SHADED, .knobs = wn_team_knobs, 1, prepare_causal);

/* Of a column, that one lane holds. */
#define MOST_ROWS 32

static wn_status follow_rule(const wn_problem *problem, wn_teams teams, wn_plan_builder *plan) {
    const wn_operand *in = problem->inputs;
    const int64_t *state = problem->outputs[1].shape.dims, tokens = wn_dim(in, 1);
    const int64_t rows = wn_ceil_div(state[2], teams.lanes), items = state[0] * state[1] * state[3];
    if (!wn_floats_are_shaded(problem))
        return wn_decline(plan, WN_UNSHADED);
    if (rows > MOST_ROWS)
        return wn_decline(plan, "has more of the state than registers");
    const struct delta_arguments given = {(int32_t)items,
                                          (int32_t)tokens,
                                          (int32_t)state[1],
                                          (int32_t)wn_dim(&in[WN_DELTA_Q], 2),
                                          (int32_t)wn_dim(&in[WN_DELTA_K], 2),
                                          (int32_t)wn_dim(problem->outputs, 2),
                                          (int32_t)state[2],
                                          (int32_t)state[3],
                                          (int32_t)in[WN_DELTA_DECAY].shape.dims[3],
                                          problem->attributes[WN_DELTA_SCALE].floats[0]};
    wn_launch launch = {.constants = {[OWN_CONSTANT] = (int32_t)rows}};
    for (int i = WN_DELTA_Q; i <= WN_DELTA_STATE; i++)
        launch.slots[1 + i] = wn_slot_of(wn_input_region(problem, plan, i), WN_NO_AXIS);
    for (int i = 0; i < problem->output_count; i++)
        launch.slots[i ? 6 + i : 0] = wn_written(wn_nth_output(problem, plan, i), WN_NO_AXIS);
    WN_ARGUMENTS(launch, given);
    const double passes = (double)tokens * (1 + (double)given.result_heads / given.heads);
    const wn_team_work work = {WN_TEAM_SHADERS(delta),
                               items,
                               state[2],
                               true,
                               {8 * passes, passes + 2, .loops = passes / (double)rows},
                               passes};
    return wn_launch_teams(plan, &launch, teams, &work);
}

TEAM_VARIANT(gated_delta_rule, "gated_delta_rule", follow_rule, .dtypes = WN_DTYPES_SHADED);
