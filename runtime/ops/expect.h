/* For descriptors whose inputs have fixed ranks. An absent input meets every expectation. */
#ifndef WN_OPS_EXPECT_H
#define WN_OPS_EXPECT_H

#include "ops/op.h"

#define WN_SHAPE(...) ((wn_shape){(int)(sizeof((int64_t[]){__VA_ARGS__}) / sizeof(int64_t)), {__VA_ARGS__}})

static inline wn_operand wn_shaped(wn_dtype dtype, wn_shape shape) {
    return wn_dense(dtype, shape.rank, shape.dims);
}

/* `layout` names the dimensions for the message, as in "[B,T,C]". */
static inline wn_status wn_expect_rank(const wn_problem *problem, int input, int rank, const char *layout,
                                       wn_error *error) {
    const wn_operand *operand = &problem->inputs[input];
    if (!wn_is_present(operand) || operand->shape.rank == rank)
        return WN_OK;
    return wn_fail(error, WN_ERROR_ARGUMENT, "%s has rank %d, but must be %s", problem->op->inputs[input].name,
                   operand->shape.rank, layout);
}

static inline wn_status wn_expect_shape(const wn_problem *problem, int input, wn_shape shape, wn_error *error) {
    const wn_operand *operand = &problem->inputs[input];
    if (!wn_is_present(operand) || wn_same_shape(&operand->shape, &shape))
        return WN_OK;
    char shapes[400];
    wn_text text = wn_text_over(shapes, sizeof shapes);
    wn_print_shape(&text, &shape);
    wn_print(&text, ", not ");
    wn_print_shape(&text, &operand->shape);
    return wn_fail(error, WN_ERROR_ARGUMENT, "%s must have the shape %s", problem->op->inputs[input].name, shapes);
}

/* For each value of an attribute. */
static inline wn_status wn_expect_within(const wn_problem *problem, int attribute, int64_t low, int64_t high,
                                         wn_error *error) {
    const wn_attribute_value *value = &problem->attributes[attribute];
    for (int i = 0; i < value->count; i++)
        if (value->ints[i] < low || value->ints[i] > high)
            return wn_fail(error, WN_ERROR_ARGUMENT, "%s is %lld, but must be from %lld to %lld",
                           problem->op->attributes[attribute].name, (long long)value->ints[i], (long long)low,
                           (long long)high);
    return WN_OK;
}

#endif
