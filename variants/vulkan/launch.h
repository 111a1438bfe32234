/* What the vulkan variants share: slots, walks, teams, estimates and the GPU's limits. */
#ifndef WN_VARIANTS_VULKAN_LAUNCH_H
#define WN_VARIANTS_VULKAN_LAUNCH_H

#include <string.h>

#include "ops/regions.h"
#include "variants/vulkan/shader.h"

/* Defines "vulkan.ID". The build finds these lines, and lists them in the built-in catalog. */
#define VULKAN_VARIANT(id, op_name, ...)                                                                               \
    WN_BUILT_IN(wn_variant_vulkan_##id, "vulkan." #id, op_name, WN_FAMILY_VULKAN, .serial = true, __VA_ARGS__)

#define WN_DTYPES_SHADED (WN_DTYPES_F32 | WN_DTYPE_BIT(WN_F16))
#define WN_DTYPES_SHADED_OR_I32 (WN_DTYPES_SHADED | WN_DTYPE_BIT(WN_I32))

#define WN_THREADS_KNOB                                                                                                \
    { "workgroup", WN_VALUES(64, 128, 256) }

/* Slots */

#define WN_NO_AXIS WN_MAX_RANK

/* `axis` is the one along which the shader takes quads, and may be negative. A region may be absent. */
wn_slot wn_slot_of(wn_plan_region region, int axis);

static inline wn_slot wn_written(wn_plan_region region, int axis) {
    wn_slot slot = wn_slot_of(region, axis);
    slot.written = true;
    return slot;
}

static inline wn_plan_region wn_nth_output(const wn_problem *problem, wn_plan_builder *plan, int index) {
    return (wn_plan_region){problem->outputs[index], wn_output(plan, index)};
}

/* Whether each of the problem's operands that is a float is one that shaders read. */
bool wn_floats_are_shaded(const wn_problem *problem);

#define WN_UNSHADED "needs its floats in f32 or f16"

/* Sets a walk over the first `rank` dimensions of up to four operands, any of which may be NULL but the first. Returns
 * the value for RANK_CONSTANT. */
int wn_set_walk(struct walk_part *walk, const wn_operand *const operands[4], int rank);

/* Makes the walk's threads take `width` neighbours each, and returns how many threads that makes. */
int64_t wn_widen_walk(struct walk_part *walk, int rank, int width, ivec4 along);

/* Elements of 8 bytes become pairs of words, in one more dimension. False if there is no room for that. */
bool wn_see_as_words(wn_operand *operand);

/* Launching */

#define WN_ARGUMENTS(launch, value)                                                                                    \
    do {                                                                                                               \
        _Static_assert(sizeof(value) <= WN_MAX_ARGUMENT_BYTES, "too many arguments");                                  \
        memcpy((launch).arguments, &(value), sizeof(value));                                                           \
    } while (0)

/* What one thread does. Loads and stores count elements. */
typedef struct wn_toil {
    double operations, loads;
    double common_loads; /* which all threads of a workgroup make alike */
    double shared_loads, barriers;
    double loops;         /* iterations, of those that are not unrolled */
    int64_t shared_bytes; /* of its workgroup */
} wn_toil;

/* Sets the estimate and adds the launch, or declines where the GPU's limits or this build rule it out. */
wn_status wn_launch_with(wn_plan_builder *plan, wn_launch *launch, wn_toil toil);

/* The same with a thread for each item. */
static inline wn_status wn_launch_items(wn_plan_builder *plan, wn_launch *launch, int64_t items, wn_toil toil) {
    launch->groups = wn_ceil_div(items, launch->threads);
    return wn_launch_with(plan, launch, toil);
}

/* Teams: see shaders/team.glsl */

typedef struct wn_teams {
    int threads, lanes;
    bool subgroups;
} wn_teams;

/* For a variant's first knobs. */
#define WN_TEAM_KNOBS                                                                                                  \
    WN_THREADS_KNOB, {                                                                                                 \
        "lanes", WN_VALUES(1, 4, 16, 64, 256)                                                                          \
    }

static inline wn_teams wn_teams_of(const int *knobs) {
    return (wn_teams){knobs[0], knobs[1]};
}

/* For a variant whose first knob is WN_THREADS_KNOB. */
static inline wn_teams wn_subgroups_of(const int *knobs, const wn_plan_builder *plan) {
    return (wn_teams){knobs[0], (int)wn_max(wn_gpu_of(plan)->subgroup, 1), true};
}

/* A shader, and its form for subgroups. */
#define WN_TEAM_SHADERS(name)                                                                                          \
    { &wn_shader_##name, &wn_shader_##name##_subgroups }

typedef struct wn_team_work {
    const wn_shader *shaders[2];
    int64_t items, parts; /* each item has so many parts to share out */
    bool interleaved;     /* neighbouring items lie closer than neighbouring parts */
    wn_toil per_part;
    double folds;
} wn_team_work;

wn_status wn_launch_teams(wn_plan_builder *plan, wn_launch *launch, wn_teams teams, const wn_team_work *work);

/* Defines a variant "ID" with teams in shared memory, and "ID_subgroup". The function takes a problem, wn_teams and
 * the builder. */
#define WN_TEAM_PREPARES(id, function)                                                                                 \
    static wn_status prepare_##id(const wn_problem *problem, const int *knobs, wn_plan_builder *plan) {                \
        return function(problem, wn_teams_of(knobs), plan);                                                            \
    }                                                                                                                  \
    static wn_status prepare_##id##_subgroup(const wn_problem *problem, const int *knobs, wn_plan_builder *plan) {     \
        return function(problem, wn_subgroups_of(knobs, plan), plan);                                                  \
    }

extern const wn_knob wn_team_knobs[2];

#define TEAM_VARIANT(id, op_name, function, ...)                                                                       \
    WN_TEAM_PREPARES(id, function)                                                                                     \
    VULKAN_VARIANT(id, op_name, .knobs = wn_team_knobs, 2, prepare_##id, __VA_ARGS__);                                 \
    VULKAN_VARIANT(id##_subgroup, op_name, .knobs = wn_team_knobs, 1, prepare_##id##_subgroup, __VA_ARGS__)

#endif
