/* The ops that read bool: the logical ones, and select. */
#include "variants/simd/typed/maps.h"

#define LOGICAL_VARIANT(id, inputs, result)                                                                            \
    CONDITION_FUNCTION(id, uint8_t, inputs, result)                                                                    \
    static const wn_kernel id##_kernel = {id##_block, 2.5, {WN_BOOL, WN_BOOL, WN_BOOL}};                               \
    static const wn_kernels id##_kernels = {.logical = &id##_kernel};                                                  \
    FORMULA_VARIANT(id, wn_formula_of(problem, &id##_kernels))

LOGICAL_VARIANT(logical_not, 1, a ^ 1);
LOGICAL_VARIANT(logical_and, 2, (a & b));
LOGICAL_VARIANT(logical_or, 2, a | b);
LOGICAL_VARIANT(logical_xor, 2, a ^ b);

/* The common select reads its condition as it is, and chooses by masking so that no load is conditional. */
WN_INLINE void select_row(bool a_varies, bool b_varies, uint32_t *to, const uint8_t *condition, const uint32_t *a,
                          const uint32_t *b, int64_t columns) {
    const uint32_t a0 = *a, b0 = *b;
    EACH_COLUMN {
        const uint32_t mask = 0U - condition[i];
        to[i] = ((a_varies ? a[i] : a0) & mask) | ((b_varies ? b[i] : b0) & ~mask);
    }
}

static void select_32(const wn_block *block) {
    for (int64_t row = 0; row < block->rows; row++) {
        uint32_t *to = ROW_OF(uint32_t, 0);
        const uint8_t *condition = ROW_OF(uint8_t, 1);
        const uint32_t *a = ROW_OF(uint32_t, 2), *b = ROW_OF(uint32_t, 3);
        if (block->step[1] == 0) {
            const uint32_t *chosen = *condition ? a : b;
            const int64_t step = block->step[*condition ? 2 : 3];
            for (int64_t i = 0; i < block->columns; i++)
                to[i] = chosen[i * step];
        } else if (block->step[2] && block->step[3]) {
            select_row(true, true, to, condition, a, b, block->columns);
        } else if (block->step[2]) {
            select_row(true, false, to, condition, a, b, block->columns);
        } else if (block->step[3]) {
            select_row(false, true, to, condition, a, b, block->columns);
        } else {
            select_row(false, false, to, condition, a, b, block->columns);
        }
    }
}

static const wn_kernel select_by_bool = {select_32, 3, {WN_I32, WN_BOOL, WN_I32, WN_I32}};
static const wn_kernels select_by_bool_kernels = {.i32 = &select_by_bool};

NUMBER_KERNELS(select);

/* Where nothing is promoted or cast, only the size of the elements matters, and they move as integers. */
static wn_status prepare_select(const wn_problem *problem, const int *knobs, wn_plan_builder *plan) {
    (void)knobs;
    wn_problem seen = *problem;
    const wn_dtype dtype = wn_problem_dtype(problem);
    if (seen.inputs[2].dtype == dtype && seen.outputs[0].dtype == dtype)
        seen.inputs[1].dtype = seen.inputs[2].dtype = seen.outputs[0].dtype = wn_integer_like(dtype);
    wn_formula formula = wn_formula_of(&seen, &select_kernels);
    if (formula.typing.compute == WN_I32 && seen.inputs[0].dtype == WN_BOOL)
        formula.kernels = &select_by_bool_kernels;
    return wn_add_formula(&seen, plan, &formula);
}

SIMD_TYPED_VARIANT(select, "select", 0, .prepare = prepare_select);
