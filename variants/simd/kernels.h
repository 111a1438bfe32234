/* The kernels of the elementwise ops, and their driver. A kernel exists per compute type, in kernels_TYPE.c. Operands
 * of any other dtype are converted on the way, in tiles that stay in the first cache. */
#ifndef WN_VARIANTS_SIMD_KERNELS_H
#define WN_VARIANTS_SIMD_KERNELS_H

#include "ops/pattern.h"
#include "variants/simd/vector.h"

typedef struct wn_kernel {
    wn_block_function *run; /* for blocks whose steps are 1, or 0 for all inputs but one */
    double cycles;          /* per vector of its last input */
    wn_dtype dtypes[WN_BLOCK_OPERANDS];
} wn_kernel;

#define WN_KERNEL(id, type) WN_JOIN(WN_PER_ISA(wn_kernel_##id), type)

/* One formula's kernels, by compute type. */
typedef struct wn_kernels {
    const wn_kernel *f32, *f64, *i32, *i64, *u64, *logical;
} wn_kernels;

/* Each of these defines ID_kernels. */
#define FLOAT_KERNELS(id)                                                                                              \
    extern const wn_kernel WN_KERNEL(id, f32), WN_KERNEL(id, f64);                                                     \
    static const wn_kernels id##_kernels = {&WN_KERNEL(id, f32), &WN_KERNEL(id, f64)}
#define INTEGER_KERNELS(id)                                                                                            \
    extern const wn_kernel WN_KERNEL(id, i32), WN_KERNEL(id, i64), WN_KERNEL(id, u64);                                 \
    static const wn_kernels id##_kernels = {NULL, NULL, &WN_KERNEL(id, i32), &WN_KERNEL(id, i64), &WN_KERNEL(id, u64)}
#define NUMBER_KERNELS(id)                                                                                             \
    extern const wn_kernel WN_KERNEL(id, f32), WN_KERNEL(id, f64), WN_KERNEL(id, i32), WN_KERNEL(id, i64),             \
        WN_KERNEL(id, u64);                                                                                            \
    static const wn_kernels id##_kernels = {&WN_KERNEL(id, f32), &WN_KERNEL(id, f64), &WN_KERNEL(id, i32),             \
                                            &WN_KERNEL(id, i64), &WN_KERNEL(id, u64)}

/* How kernels serve one problem. Float kernels read the args, and integer kernels the ints. */
typedef struct wn_formula {
    const wn_kernels *kernels;
    wn_typing typing;
    double args[3];
    int64_t ints[3];
} wn_formula;

/* With the op's own typing, and its float attributes as the args. */
static inline wn_formula wn_formula_of(const wn_problem *problem, const wn_kernels *kernels) {
    wn_formula formula = {kernels, problem->op->pattern(problem)};
    wn_elementwise_args(problem, formula.args);
    return formula;
}

/* For integer kernels that must know the result's width: the ints are its bits as a mask, and their count. */
static inline wn_formula wn_formula_on_bits(const wn_problem *problem, const wn_kernels *kernels) {
    wn_formula formula = wn_formula_of(problem, kernels);
    formula.ints[1] = wn_dtype_bits(formula.typing.result);
    formula.ints[0] = (int64_t)(UINT64_MAX >> (64 - formula.ints[1]));
    return formula;
}

/* Adds the step, with any conversions and the problem's act. */
#define wn_add_formula WN_PER_ISA(wn_add_formula)
wn_status wn_add_formula(const wn_problem *problem, wn_plan_builder *plan, const wn_formula *formula);

/* The variant of an op for all its dtypes, from an expression in `problem` that gives a wn_formula. */
#define FORMULA_VARIANT(id, expression)                                                                                \
    static wn_status prepare_##id(const wn_problem *problem, const int *knobs, wn_plan_builder *plan) {                \
        const wn_formula formula = (expression);                                                                       \
        (void)knobs;                                                                                                   \
        return wn_add_formula(problem, plan, &formula);                                                                \
    }                                                                                                                  \
    SIMD_TYPED_VARIANT(id, #id, 0, .prepare = prepare_##id)

/* The same where the kernels have the op's name. */
#define FLOAT_VARIANT(id)                                                                                              \
    FLOAT_KERNELS(id);                                                                                                 \
    FORMULA_VARIANT(id, wn_formula_of(problem, &id##_kernels))
#define INTEGER_VARIANT(id)                                                                                            \
    INTEGER_KERNELS(id);                                                                                               \
    FORMULA_VARIANT(id, wn_formula_of(problem, &id##_kernels))
#define NUMBER_VARIANT(id)                                                                                             \
    NUMBER_KERNELS(id);                                                                                                \
    FORMULA_VARIANT(id, wn_formula_of(problem, &id##_kernels))

#endif
