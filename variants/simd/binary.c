/* Binary ops on f32: a formula in a and b, and its cycles per vector. Along a row, either input may be one value. */
#include "ops/pattern.h"
#include "variants/simd/vector.h"

WN_INLINE void map_rows(vf32_operator *formula, bool a_varies, bool b_varies, const wn_block *block) {
    const int64_t columns = block->columns;
    for (int64_t row = 0; row < block->rows; row++) {
        float *to = (float *)block->data[0] + row * block->row_step[0];
        const float *a = (const float *)block->data[1] + row * block->row_step[1];
        const float *b = (const float *)block->data[2] + row * block->row_step[2];
        const vf32 fixed = vf32_splat(a_varies ? *b : *a);
        int64_t i = 0;
#pragma GCC unroll 2
        for (; i + LANES <= columns; i += LANES)
            vf32_store(to + i, formula(a_varies ? vf32_load(a + i) : fixed, b_varies ? vf32_load(b + i) : fixed));
        if (i < columns)
            vf32_store_first(to + i,
                             formula(a_varies ? vf32_load_first(a + i, columns - i) : fixed,
                                     b_varies ? vf32_load_first(b + i, columns - i) : fixed),
                             columns - i);
    }
}

WN_INLINE void map_block(vf32_operator *formula, const wn_block *block) {
    if (block->step[1] == 0 && block->columns > 1)
        map_rows(formula, false, true, block);
    else if (block->step[2] == 0)
        map_rows(formula, true, false, block);
    else
        map_rows(formula, true, true, block);
}

static wn_status add_kernel(const wn_problem *problem, wn_plan_builder *plan, wn_block_function *kernel,
                            double cycles) {
    if (!wn_is_plain_problem(problem) || problem->outputs[0].dtype != WN_F32)
        return wn_decline(plan, "needs plain f32");
    if (wn_irregular_operands(problem))
        return wn_need_dense(plan, wn_irregular_operands(problem));
    return wn_add_blocks(problem, plan, kernel, 2 + wn_vector_count(wn_dim(problem->outputs, -1)) * cycles, 0);
}

#define BINARY_VARIANT(id, cycles, result)                                                                             \
    WN_INLINE vf32 id##_formula(vf32 a, vf32 b) {                                                                      \
        return result;                                                                                                 \
    }                                                                                                                  \
    static void id##_block(const wn_block *block) {                                                                    \
        map_block(id##_formula, block);                                                                                \
    }                                                                                                                  \
    static wn_status prepare_##id(const wn_problem *problem, const int *knobs, wn_plan_builder *plan) {                \
        (void)knobs;                                                                                                   \
        return add_kernel(problem, plan, id##_block, cycles);                                                          \
    }                                                                                                                  \
    SIMD_VARIANT(id, #id, .prepare = prepare_##id)

BINARY_VARIANT(add, 2.5, a + b);
BINARY_VARIANT(sub, 2.5, a - b);
BINARY_VARIANT(mul, 2.5, (a * b));
BINARY_VARIANT(div, 5, a / b);
BINARY_VARIANT(maximum, 3, vf32_larger(a, b));
BINARY_VARIANT(minimum, 3, vf32_smaller(a, b));
BINARY_VARIANT(prelu, 3, vf32_select(a < 0, (a * b), a));
