#include "variants/vulkan/product.h"

static wn_status multiply(const wn_problem *problem, wn_multiply *style, const int *knobs, wn_plan_builder *plan) {
    if (problem->outputs[0].shape.rank > WN_MAX_RANK - 2)
        return wn_decline(plan, "needs a batch of at most four dimensions");
    const wn_plan_region a = {wn_matmul_operand(problem, WN_SOURCE), wn_input(plan, WN_SOURCE)};
    const wn_plan_region b = {wn_matmul_operand(problem, WN_WEIGHTS), wn_input(plan, WN_WEIGHTS)};
    wn_product product = {wn_scene_between(wn_as_image(a), wn_as_image(wn_output_region(problem, plan)))};
    product.scene.weights = wn_as_weights(b);
    product.scene.bias = wn_input_region(problem, plan, WN_BIAS);
    product.scene.residual = wn_as_image(wn_input_region(problem, plan, WN_RESIDUAL));
    product.scene.activation = wn_activation_of(problem);
    wn_pack_columns(problem, plan, &product);
    return style(plan, &product, knobs);
}

#define MATMUL_VARIANT(id, style, ...)                                                                                 \
    PRODUCT_VARIANT(id, "matmul", multiply, style, .takes_strides = true, __VA_ARGS__)

MATMUL_VARIANT(matmul_direct, direct, .dtypes = WN_DTYPES_SHADED);
MATMUL_VARIANT(matmul_tiled, tiled, .dtypes = WN_DTYPES_SHADED);
MATMUL_VARIANT(matmul_split, split, .dtypes = WN_DTYPES_SHADED);
MATMUL_VARIANT(matmul_coopmat, coopmat, .dtypes = WN_DTYPE_BIT(WN_F16));
MATMUL_VARIANT(matmul_coopmat_f16, coopmat, .dtypes = WN_DTYPES_F32, .numerics = WN_NUMERICS_FAST);
