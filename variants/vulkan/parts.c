/* Ops that are made of others. On the GPU, so are their parts. */
#include "variants/vulkan/launch.h"

static wn_status prepare(const wn_problem *problem, const int *knobs, wn_plan_builder *plan) {
    (void)knobs;
    return problem->op->parts(problem, plan);
}

#define PARTS_VARIANT(name, set) VULKAN_VARIANT(name, #name, .dtypes = (set), .takes_strides = true, .prepare = prepare)

PARTS_VARIANT(concat, 0);
PARTS_VARIANT(fill, 0);
PARTS_VARIANT(from_blocks, 0);
PARTS_VARIANT(indexed_copy, 0);
PARTS_VARIANT(pad, 0);
PARTS_VARIANT(reverse, 0);
PARTS_VARIANT(slice, 0);
PARTS_VARIANT(tile, 0);
PARTS_VARIANT(to_blocks, 0);
PARTS_VARIANT(transpose, 0);
PARTS_VARIANT(conv_chain, WN_DTYPES_F32);
