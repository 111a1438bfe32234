/* Attributes that name dimensions. */
#ifndef WN_OPS_AXES_H
#define WN_OPS_AXES_H

#include "ops/op.h"

/* Checks an axis of an operand, and counts a negative one from the front. */
static inline wn_status wn_resolve_axis(const wn_operand *operand, int64_t *axis, wn_error *error) {
    const int rank = operand->shape.rank;
    if (*axis < -rank || *axis >= rank)
        return wn_fail(error, WN_ERROR_ARGUMENT, "there is no axis %lld in an operand of rank %d", (long long)*axis,
                       rank);
    *axis += *axis < 0 ? rank : 0;
    return WN_OK;
}

/* A bit for each dimension of input 0 that the op works along: those that its first attribute lists, or else the last.
 */
static inline unsigned wn_axes_of(const wn_problem *problem) {
    const int rank = problem->inputs[0].shape.rank;
    if (problem->op->attributes[0].kind != WN_ATTRIBUTE_INTS)
        return (1U << rank) >> 1;
    unsigned axes = 0;
    for (int i = 0; i < problem->attributes[0].count; i++) {
        const int64_t axis = problem->attributes[0].ints[i];
        axes |= 1U << (axis < 0 ? axis + rank : axis);
    }
    return axes;
}

/* Input 0 and the output, each split into the dimensions that the op works along and the others. */
typedef struct wn_lines {
    wn_operand along, across;
    wn_operand output_along, output_across;
} wn_lines;

static inline wn_lines wn_lines_of(const wn_problem *problem) {
    const unsigned axes = wn_axes_of(problem);
    return (wn_lines){wn_selected_dims(&problem->inputs[0], axes), wn_selected_dims(&problem->inputs[0], ~axes),
                      wn_selected_dims(&problem->outputs[0], axes), wn_selected_dims(&problem->outputs[0], ~axes)};
}

#endif
