#include "variants/vulkan/launch.h"

#include <math.h>

const wn_knob wn_team_knobs[2] = {WN_TEAM_KNOBS};

wn_slot wn_slot_of(wn_plan_region region, int axis) {
    const wn_operand *layout = &region.layout;
    if (!wn_is_present(layout) || wn_elements(layout) == 0)
        return (wn_slot){0};
    axis += axis < 0 ? layout->shape.rank : 0;
    bool quads = axis >= 0 && axis < layout->shape.rank && wn_dtype_size(layout->dtype) <= 4 &&
                 layout->strides[axis] == 1 && wn_dim(layout, axis) % 4 == 0;
    for (int i = 0; i < layout->shape.rank; i++)
        quads &= i == axis || wn_dim(layout, i) == 1 || layout->strides[i] % 4 == 0;
    return (wn_slot){region.buffer, layout->dtype, wn_span_of(layout), .quads = quads};
}

static bool are_shaded(const wn_operand *operands, int count) {
    for (const wn_operand *operand = operands; operand < operands + count; operand++)
        if (wn_dtype_is_float(operand->dtype) && !wn_dtype_in(operand->dtype, WN_DTYPES_SHADED))
            return false;
    return true;
}

bool wn_floats_are_shaded(const wn_problem *problem) {
    return are_shaded(problem->inputs, problem->input_count) && are_shaded(problem->outputs, problem->output_count);
}

int wn_set_walk(struct walk_part *walk, const wn_operand *const operands[4], int rank) {
    *walk = (struct walk_part){{{1}}};
    int kept = 0;
    for (int axis = rank; axis-- > 0;) {
        if (wn_dim(operands[0], axis) == 1 && kept > 0)
            continue;
        walk->sizes[kept / 4][kept % 4] = (int32_t)wn_dim(operands[0], axis);
        for (int i = 0; i < 4; i++)
            if (operands[i] && wn_is_present(operands[i]) && wn_dim(operands[i], axis) > 1)
                walk->steps[kept][i] = (int32_t)operands[i]->strides[axis];
        kept++;
    }
    return (int)wn_max(kept, 1);
}

int64_t wn_widen_walk(struct walk_part *walk, int rank, int width, ivec4 along) {
    for (int i = 0; i < 4; i++) {
        along[i] = walk->steps[0][i];
        walk->steps[0][i] = (int32_t)((int64_t)along[i] * width);
    }
    int64_t items = walk->sizes[0][0] = (int32_t)wn_ceil_div(walk->sizes[0][0], width);
    for (int axis = 1; axis < rank; axis++)
        items *= walk->sizes[axis / 4][axis % 4];
    return items;
}

bool wn_see_as_words(wn_operand *operand) {
    if (operand->shape.rank == WN_MAX_RANK)
        return false;
    for (int axis = 0; axis < operand->shape.rank; axis++)
        operand->strides[axis] *= 2;
    operand->dtype = WN_I32;
    operand->strides[operand->shape.rank] = 1;
    operand->shape.dims[operand->shape.rank++] = 2;
    return true;
}

/* Only the order of estimates matters: the GPU is never a default, and whether it beats the CPU is measured. A software
 * driver loads lane by lane, and a real GPU needs many threads to hide its waits. */
static double cycles_of(const wn_gpu_info *gpu, const wn_launch *launch, const wn_toil *toil) {
    const double threads = (double)launch->groups * launch->threads;
    if (gpu->kind == WN_GPU_SOFTWARE)
        return 20000 + fmax(threads, 2.0 * launch->threads) *
                           (10 + 0.15 * toil->operations + 3 * (toil->loads + toil->shared_loads) +
                            0.5 * toil->common_loads + 30 * toil->barriers);
    const double at_once = gpu->kind == WN_GPU_DISCRETE ? 16384 : 2048;
    return 4000 + fmax(threads / at_once, 1) * (100 + toil->operations + 8 * toil->loads + 2 * toil->shared_loads +
                                                2 * toil->common_loads + 30 * toil->barriers);
}

static const char *refusal_of(const wn_gpu_info *gpu, const wn_launch *launch, const wn_toil *toil) {
    if (launch->shader->has_subgroups && (!gpu->subgroup || launch->threads % gpu->subgroup != 0))
        return gpu->subgroup ? "needs a workgroup of whole subgroups" : "needs subgroups that can add";
    if (launch->threads > gpu->threads)
        return "needs a larger workgroup than this GPU has";
    if (toil->shared_bytes > gpu->shared_bytes)
        return "needs more shared memory than this GPU has";
    if (toil->loops > (double)gpu->loops)
        return "needs longer loops than this driver runs";
    if (launch->groups > INT32_MAX / 2 / launch->threads)
        return "needs more threads than a launch can count";
    for (const wn_slot *slot = launch->slots; slot < launch->slots + WN_MAX_SLOTS; slot++)
        if ((slot->span.high - slot->span.low) * (int64_t)wn_dtype_size(slot->dtype) > gpu->slot_bytes)
            return "needs a larger buffer than this GPU binds";
    return NULL;
}

wn_status wn_launch_with(wn_plan_builder *plan, wn_launch *launch, wn_toil toil) {
    const wn_gpu_builder *builder = (const wn_gpu_builder *)plan;
    const char *refusal = refusal_of(builder->gpu, launch, &toil);
    if (refusal)
        return wn_decline(plan, refusal);
    launch->cycles = cycles_of(builder->gpu, launch, &toil);
    return launch->groups > 0 ? builder->add_launch(plan, launch) : WN_OK;
}

wn_status wn_launch_teams(wn_plan_builder *plan, wn_launch *launch, wn_teams teams, const wn_team_work *work) {
    if (teams.lanes > teams.threads)
        return wn_decline(plan, "needs a workgroup that holds a team");
    if (!teams.subgroups && teams.lanes >= 4 * work->parts)
        return wn_decline(plan, "has too little work for so many lanes");
    launch->shader = work->shaders[teams.subgroups];
    launch->threads = teams.threads;
    launch->groups = wn_ceil_div(work->items, teams.threads / teams.lanes);
    launch->constants[LANES_CONSTANT] = teams.lanes;
    launch->constants[LANES_CONSTANT + 1] = work->interleaved && !teams.subgroups;
    const double parts = (double)wn_ceil_div(work->parts, teams.lanes), steps = work->folds * log2(teams.lanes);
    const bool coalesced = work->interleaved ? !teams.subgroups && teams.threads >= 4 * teams.lanes : teams.lanes >= 4;
    const bool shares = !teams.subgroups && teams.lanes > 1;
    const double scatter = coalesced || wn_gpu_of(plan)->kind == WN_GPU_SOFTWARE ? 1 : 3;
    return wn_launch_with(plan, launch,
                          (wn_toil){.operations = parts * work->per_part.operations + 8 * steps,
                                    .loads = parts * work->per_part.loads * scatter,
                                    .barriers = shares ? steps + 2 * work->folds : 0,
                                    .loops = parts * work->per_part.loops + steps,
                                    .shared_bytes = shares ? 48 * teams.threads : 0});
}
