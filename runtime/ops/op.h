/* Working with ops' descriptors, whose layout is in winnow/op.h. */
#ifndef WN_OPS_OP_H
#define WN_OPS_OP_H

#include "core/error.h"
#include "ops/problem.h"

static inline wn_dtype_set wn_op_dtypes(const wn_op *op) {
    return op->inputs[op->typed_input].dtypes;
}

wn_cost wn_problem_cost(const wn_problem *problem);

/* NULL if none of the ops has the name. */
const wn_op *wn_find_op(const wn_op *const *ops, size_t count, const char *name, size_t length);

/* The index of the op's attribute, or -1; and the error for a name that has none. */
int wn_find_attribute(const wn_op *op, const char *name, size_t length);
wn_status wn_unknown_attribute(const wn_op *op, const char *name, size_t length, wn_error *error);

/* A seeded, finished problem of a dtype in wn_op_dtypes: small, with tails, and at times with strides and constants. */
wn_status wn_random_problem(const wn_op *op, wn_dtype dtype, wn_random *random, wn_problem *problem, wn_error *error);

/* Defines a descriptor. The build finds these lines, and lists them in the built-in catalog. */
#define WN_OP(id, ...) const wn_op wn_op_##id = {.size = sizeof(wn_op), .name = #id, __VA_ARGS__}

#endif
