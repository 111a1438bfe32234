/* The kernels that are the same in every compute type. */
#ifndef WN_VARIANTS_SIMD_TYPED_CONDITION_KERNELS_H
#define WN_VARIANTS_SIMD_TYPED_CONDITION_KERNELS_H

#include "variants/simd/typed/maps.h"

CONDITION_KERNEL(equal, 2, a == b);
CONDITION_KERNEL(not_equal, 2, a != b);
CONDITION_KERNEL(less, 2, a < b);
CONDITION_KERNEL(less_equal, 2, a <= b);

static void run_swapped(wn_block_function *kernel, const wn_block *block) {
    wn_block swapped = *block;
    for (int i = 1; i <= 2; i++) {
        swapped.data[i] = block->data[3 - i];
        swapped.row_step[i] = block->row_step[3 - i];
        swapped.step[i] = block->step[3 - i];
    }
    kernel(&swapped);
}

static void greater_block(const wn_block *block) {
    run_swapped(less_block, block);
}

static void greater_equal_block(const wn_block *block) {
    run_swapped(less_equal_block, block);
}

KERNEL_OF(greater, greater_block, 2.5, WN_BOOL);
KERNEL_OF(greater_equal, greater_equal_block, 2.5, WN_BOOL);

/* The condition is a signed integer as wide as the others. */
BLOCK_FUNCTION(select, map_compactly, 3, vec_select((vec_mask)a > 0, b, c))
const wn_kernel WN_KERNEL(select, VEC_NAME) = {
    select_block, 4, {VEC_DTYPE, VEC_BY_WIDTH(WN_I32, WN_I64), VEC_DTYPE, VEC_DTYPE}};

#endif
