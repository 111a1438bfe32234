/* What the ops that are made of copies share. Their one variant is their parts, and its children do the work. */
#ifndef WN_OPS_REGIONS_H
#define WN_OPS_REGIONS_H

#include "ops/variant.h"

/* The `count` positions start, start + step and so on. */
typedef struct wn_slice {
    int64_t start, count, step;
} wn_slice;

/* As in Python: negative bounds count from the end, and any are cut to fit. The step must not be 0. */
wn_slice wn_slice_of(int64_t size, int64_t start, int64_t end, int64_t step);

/* A tensor, or a part of one, as prepare names it. */
typedef struct wn_plan_region {
    wn_operand layout;
    wn_buffer buffer;
} wn_plan_region;

static inline wn_plan_region wn_input_region(const wn_problem *problem, wn_plan_builder *plan, int input) {
    return (wn_plan_region){problem->inputs[input], wn_input(plan, input)};
}

static inline wn_plan_region wn_output_region(const wn_problem *problem, wn_plan_builder *plan) {
    return (wn_plan_region){problem->outputs[0], wn_output(plan, 0)};
}

/* A dense one. */
wn_plan_region wn_scratch_region(wn_plan_builder *plan, wn_dtype dtype, const wn_shape *shape);

wn_plan_region wn_region_slice(wn_plan_region region, int axis, wn_slice slice);

/* These add a child, unless there is nothing to write. A copy between dtypes is a cast; with no value, a fill writes
 * zero bits. */
wn_status wn_copy_region(wn_plan_builder *plan, wn_plan_region from, wn_plan_region to);
wn_status wn_fill_region(wn_plan_builder *plan, wn_buffer value, wn_plan_region to);

/* Descriptors */

void wn_moves_only(const wn_problem *problem, wn_cost *cost);

/* Refuses an input that is present and does not have rank 0. */
wn_status wn_check_scalar(const wn_problem *problem, int input, wn_error *error);

/* These are for attributes with one value for each of the first few dimensions of input 0. */

static inline int64_t wn_listed(const wn_problem *problem, int attribute, int axis, int64_t missing) {
    return axis < problem->attributes[attribute].count ? problem->attributes[attribute].ints[axis] : missing;
}

wn_status wn_check_list(const wn_problem *problem, int attribute, int64_t least, int64_t most, wn_error *error);
void wn_random_list(wn_problem *problem, int attribute, int64_t least, int64_t most, wn_random *random);

/* Random bits, made valid for the dtype. */
void wn_moved_input(const wn_problem *problem, int input, wn_round round, wn_random *random, void *data);

#define MOVING_OP(id, ...)                                                                                             \
    WN_OP(id, .infer = infer_##id, .signed_zeros = true, .cost = wn_moves_only, .parts = id##_parts,                   \
          .make_input = wn_moved_input, .make_problem = id##_problem, __VA_ARGS__)

#endif
