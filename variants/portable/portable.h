/* The portable family: plain C11. References compute in f64 or i64 whatever the dtype, and round once. */
#ifndef WN_VARIANTS_PORTABLE_H
#define WN_VARIANTS_PORTABLE_H

#include "ops/variant.h"

/* Defines "portable.ID". The build finds these lines, and lists them in the built-in catalog. */
#define PORTABLE_VARIANT(id, op_name, ...)                                                                             \
    WN_BUILT_IN(wn_variant_portable_##id, "portable." #id, op_name, WN_FAMILY_PORTABLE, __VA_ARGS__)

#define REFERENCE_VARIANT(id, function)                                                                                \
    PORTABLE_VARIANT(id, #id, .reference = true, .takes_strides = true, .prepare = (function))

/* For one that has a single unit. */
#define SERIAL_REFERENCE_VARIANT(id, function)                                                                         \
    PORTABLE_VARIANT(id, #id, .reference = true, .serial = true, .takes_strides = true, .prepare = (function))

/* What a reference's step is given. The buffers are the inputs in order, and then the outputs. */
typedef struct wn_reference {
    wn_problem problem;
    const void *formula; /* the variant's own constant data */
} wn_reference;

/* Adds a reference's one step. `cycles` is per operation of the op's cost, and `scratch` is in bytes per thread. */
wn_status wn_add_reference_with(const wn_problem *problem, wn_plan_builder *plan, wn_step_function *run, int64_t units,
                                double cycles, const void *formula, size_t scratch);

static inline wn_status wn_add_reference(const wn_problem *problem, wn_plan_builder *plan, wn_step_function *run,
                                         int64_t units, double cycles, const void *formula) {
    return wn_add_reference_with(problem, plan, run, units, cycles, formula, 0);
}

#endif
