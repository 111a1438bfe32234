/* The ways in which shaders multiply. Each serves matrices and convolutions alike. */
#ifndef WN_VARIANTS_VULKAN_PRODUCT_H
#define WN_VARIANTS_VULKAN_PRODUCT_H

#include "variants/vulkan/window.h"

/* A scene whose regions, but for the bias, have the same further dimensions in front: a batch, or groups. */
typedef struct wn_product {
    wn_scene scene;
    bool padded;       /* the weights may be read in whole quads of outputs, past the last */
    int64_t bias_step; /* in channels, from one entry of the batch to the next */
} wn_product;

/* A matrix, or a batch of at most four dimensions of them, as a region of a product. */
wn_plan_region wn_as_image(wn_plan_region matrices);
wn_plan_region wn_as_weights(wn_plan_region matrices);

/* Gives a convolution's product a batch of its groups. */
wn_product wn_grouped(wn_scene scene, int64_t groups);

/* If the problem's weights are constant, has them packed with neighbouring outputs side by side. */
void wn_pack_columns(const wn_problem *problem, wn_plan_builder *plan, wn_product *product);

typedef wn_status wn_multiply(wn_plan_builder *plan, const wn_product *product, const int *knobs);

wn_multiply wn_multiply_direct, wn_multiply_tiled, wn_multiply_split;

/* Factors in i8 give sums in i32, with no ending. Floats are rounded to f16. */
wn_multiply wn_multiply_coopmat;

extern const wn_knob wn_direct_knobs[4], wn_tiled_knobs[3], wn_split_knobs[2], wn_coopmat_knobs[3];

/* Defines "ID" of an op, whose function takes a problem, a wn_multiply, the knobs and the builder. */
#define PRODUCT_VARIANT(id, op_name, function, style, ...)                                                             \
    static wn_status prepare_##id(const wn_problem *problem, const int *knobs, wn_plan_builder *plan) {                \
        return function(problem, wn_multiply_##style, knobs, plan);                                                    \
    }                                                                                                                  \
    VULKAN_VARIANT(id, op_name, .knobs = WN_LIST(wn_##style##_knobs), prepare_##id, __VA_ARGS__)

#endif
