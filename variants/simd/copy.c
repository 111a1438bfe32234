/* Copies of 32-bit elements: along rows, and across them. */
#include "ops/elementwise.h"
#include "variants/simd/transpose.h"

#define DTYPES_32 (WN_DTYPES_F32 | WN_DTYPE_BIT(WN_I32))

static void copy_rows(const wn_block *block) {
    const int64_t columns = block->columns;
    const bool repeats = block->step[1] == 0;
    for (int64_t row = 0; row < block->rows; row++) {
        float *to = (float *)block->data[0] + row * block->row_step[0];
        const float *from = (const float *)block->data[1] + row * block->row_step[1];
        uint32_t bits;
        memcpy(&bits, from, sizeof bits);
        const vf32 first = (vf32)((vu32){0} + bits);
        int64_t i = 0;
        for (; i + LANES <= columns; i += LANES)
            vf32_store(to + i, repeats ? first : vf32_load(from + i));
        if (i < columns)
            vf32_store_first(to + i, repeats ? first : vf32_load_first(from + i, columns - i), columns - i);
    }
}

static wn_status prepare_rows(const wn_problem *problem, const int *knobs, wn_plan_builder *plan) {
    (void)knobs;
    const int64_t step = wn_stride(problem->inputs, -1);
    if (wn_stride(problem->outputs, -1) != 1 || (step != 1 && step != 0))
        return wn_decline(plan, "needs rows whose elements are neighbours");
    return wn_add_blocks(problem, plan, copy_rows, 2 + 1.8 * wn_vector_count(wn_dim(problem->outputs, -1)), 0);
}

SIMD_TYPED_VARIANT(copy_rows, "copy", DTYPES_32, .prepare = prepare_rows);

static void transpose_block(const wn_block *block) {
    wn_transpose(block->data[0], block->row_step[0], block->data[1], block->step[1], block->rows, block->columns);
}

/* The dimension along which the input's elements are neighbours becomes the block's rows. */
static wn_status prepare_transposed(const wn_problem *problem, const int *knobs, wn_plan_builder *plan) {
    (void)knobs;
    const int last = problem->outputs[0].shape.rank - 1;
    int order[WN_MAX_RANK] = {0, 1, 2, 3, 4, 5, 6, 7}, along = 0;
    while (along < last && wn_stride(problem->inputs, along) != 1)
        along++;
    if (along == last || wn_stride(problem->outputs, -1) != 1)
        return wn_decline(plan, "needs an input and an output that are contiguous along different dimensions");
    order[along] = last - 1;
    order[last - 1] = along;
    wn_problem turned = *problem;
    turned.inputs[0] = wn_permuted(problem->inputs, order);
    turned.outputs[0] = wn_permuted(problem->outputs, order);
    const bool tiled = wn_dim(turned.outputs, -2) >= 4 && wn_dim(turned.outputs, -1) >= 3;
    return wn_add_blocks(&turned, plan, transpose_block, 0, (tiled ? 0.5 : 2.5) + 0.1 * FMA_CYCLES);
}

SIMD_TYPED_VARIANT(copy_transposed, "copy", DTYPES_32, .prepare = prepare_transposed);
