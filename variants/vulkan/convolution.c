/* Convolutions: as products under a window, channel by channel, and around a matmul of patches. */
#include "ops/product.h"
#include "variants/vulkan/product.h"

extern const wn_shader wn_shader_depthwise, wn_shader_patches;

static int64_t groups_of(const wn_problem *problem) {
    return problem->attributes[WN_GROUPS].ints[0];
}

/* Products */

static wn_status convolve(const wn_problem *problem, wn_multiply *style, const int *knobs, wn_plan_builder *plan) {
    wn_product product = wn_grouped(wn_scene_of(problem, plan), groups_of(problem));
    wn_pack_columns(problem, plan, &product);
    return style(plan, &product, knobs);
}

#define WINDOW_VARIANT(id, op_name, style, ...)                                                                        \
    PRODUCT_VARIANT(id, op_name, convolve, style, .takes_strides = true, __VA_ARGS__)

WINDOW_VARIANT(conv2d_direct, "conv2d", direct, .dtypes = WN_DTYPES_SHADED);
WINDOW_VARIANT(conv2d_tiled, "conv2d", tiled, .dtypes = WN_DTYPES_SHADED);
WINDOW_VARIANT(conv2d_split, "conv2d", split, .dtypes = WN_DTYPES_SHADED);
WINDOW_VARIANT(conv2d_coopmat, "conv2d", coopmat, .dtypes = WN_DTYPE_BIT(WN_F16));
WINDOW_VARIANT(conv2d_coopmat_f16, "conv2d", coopmat, .dtypes = WN_DTYPES_F32, .numerics = WN_NUMERICS_FAST);
WINDOW_VARIANT(transpose_conv2d_direct, "transpose_conv2d", direct, .dtypes = WN_DTYPES_SHADED);
WINDOW_VARIANT(transpose_conv2d_tiled, "transpose_conv2d", tiled, .dtypes = WN_DTYPES_SHADED);

/* One channel to a group */

/* The most inputs of a row that a thread holds. */
#define LONGEST_LINE 20

static const wn_knob depthwise_knobs[] = {WN_THREADS_KNOB, {"pixels", WN_VALUES(1, 2, 4, 8)}};

static wn_status prepare_depthwise(const wn_problem *problem, const int *knobs, wn_plan_builder *plan) {
    wn_product product = {wn_scene_of(problem, plan)};
    wn_scene *scene = &product.scene;
    wn_operand *weights = &scene->weights.layout;
    if (weights->shape.rank == 3) {
        weights->shape.dims[weights->shape.rank++] = 1;
        *weights = wn_permuted(weights, (const int[]){2, 0, 1, 3});
    }
    const wn_window_axis *across = &scene->window.x;
    const int pixels = knobs[1];
    if (wn_dim(weights, 3) != 1)
        return wn_decline(plan, "needs one channel to a group");
    if (pixels > 1 && pixels >= 2 * across->out)
        return wn_decline(plan, "has more pixels than a row");
    if (!wn_window_fits(&scene->window))
        return wn_decline(plan, WN_WINDOW_TOO_WIDE);
    wn_pack_columns(problem, plan, &product);
    wn_launch launch = {&wn_shader_depthwise, knobs[0]};
    struct image_arguments given = {.ending = wn_ending_of(scene),
                                    .multiplier = (int32_t)(wn_dim(weights, 0) / wn_dim(&scene->x.layout, 3))};
    const int64_t cells = wn_set_scene(scene, pixels, &launch, &given.window);
    launch.slots[2].quads |= product.padded;
    const int64_t reach = (pixels - 1) * across->stride + across->taps;
    const bool slides =
        !scene->transposed && across->dilation == 1 && across->stride <= across->taps && reach <= LONGEST_LINE;
    memcpy(&launch.constants[OWN_CONSTANT], (int32_t[]){pixels, slides ? (int32_t)reach : 1, given.multiplier > 1},
           3 * sizeof(int32_t));
    WN_ARGUMENTS(launch, given);
    const double rows = (double)scene->window.y.taps, taps = rows * (double)across->taps;
    const double inputs = slides ? rows * (double)reach : taps * pixels;
    wn_toil toil = wn_ending_toil(scene, 4.0 * pixels);
    toil.operations += 80 + 10 * inputs + 4 * taps * pixels;
    toil.loads += 4 * (inputs + taps);
    toil.loops = taps;
    return wn_launch_items(plan, &launch, cells, toil);
}

#define DEPTHWISE_VARIANT(id, op_name)                                                                                 \
    VULKAN_VARIANT(id, op_name, .dtypes = WN_DTYPES_SHADED, .takes_strides = true, .knobs = WN_LIST(depthwise_knobs),  \
                   prepare_depthwise)

DEPTHWISE_VARIANT(depthwise_conv2d, "depthwise_conv2d");
DEPTHWISE_VARIANT(transpose_conv2d_depthwise, "transpose_conv2d");

/* Patches */

/* Scratch with a row of taps and channels for each pixel of an image, seen as that image under its first tap. */
static wn_plan_region patches_of(wn_plan_builder *plan, const wn_operand *image, wn_dtype dtype, int64_t taps,
                                 int64_t channels) {
    wn_shape shape = image->shape;
    shape.dims[3] = taps * channels;
    return wn_scratch_region(plan, dtype, &shape);
}

static wn_status launch_patches(wn_plan_builder *plan, wn_scene scene, int64_t channels, int threads) {
    wn_plan_region *patches = scene.transposed ? &scene.x : &scene.y;
    const wn_span whole = wn_span_of(&patches->layout);
    const double taps = (double)(scene.window.y.taps * scene.window.x.taps);
    patches->layout.shape.dims[3] = channels;
    scene.weights = (wn_plan_region){0};
    wn_launch launch = {&wn_shader_patches, threads};
    struct image_arguments given = {.ending = wn_ending_of(&scene)};
    const int64_t cells = wn_set_scene(&scene, 1, &launch, &given.window);
    launch.slots[scene.transposed].span = whole;
    WN_ARGUMENTS(launch, given);
    return wn_launch_items(plan, &launch, cells, (wn_toil){80 + 15 * taps, 8 * taps, .loops = taps});
}

static const char *patch_refusal(const wn_problem *problem, const wn_scene *scene) {
    if (groups_of(problem) != 1)
        return "needs one group";
    if (scene->window.y.taps * scene->window.x.taps == 1)
        return "needs a window of several taps";
    return wn_window_fits(&scene->window) ? NULL : WN_WINDOW_TOO_WIDE;
}

static wn_operand as_matrix(const wn_operand *image) {
    const int64_t columns = wn_dim(image, -1);
    return wn_dense(image->dtype, 2, (const int64_t[]){wn_elements(image) / columns, columns});
}

static wn_status prepare_im2col(const wn_problem *problem, const int *knobs, wn_plan_builder *plan) {
    const wn_scene whole = wn_scene_of(problem, plan);
    if (patch_refusal(problem, &whole))
        return wn_decline(plan, patch_refusal(problem, &whole));
    const wn_operand *x = &whole.x.layout, *weights = &whole.weights.layout;
    const int64_t taps = whole.window.y.taps * whole.window.x.taps;
    const wn_scene unfolding = {whole.x, .y = patches_of(plan, problem->outputs, x->dtype, taps, wn_dim(x, 3)),
                                whole.window};
    WN_TRY(launch_patches(plan, unfolding, wn_dim(x, 3), knobs[0]));

    wn_problem child;
    wn_buffer inputs[WN_MAX_INPUTS];
    WN_TRY(wn_start_product(problem, "matmul", plan, &child, inputs));
    child.inputs[WN_SOURCE] = as_matrix(&unfolding.y.layout);
    inputs[WN_SOURCE] = unfolding.y.buffer;
    const wn_operand filters = wn_dense(weights->dtype, 2, (const int64_t[]){wn_dim(weights, 0), taps * wn_dim(x, 3)});
    child.inputs[WN_WEIGHTS] = wn_permuted(&filters, (const int[]){1, 0});
    child.outputs[0] = as_matrix(problem->outputs);
    if (wn_is_present(&whole.residual.layout))
        child.inputs[WN_RESIDUAL] = child.outputs[0];
    return wn_add_child(plan, &child, inputs, &whole.y.buffer);
}

/* A matmul for each tap gives what each input pixel adds to an output. */
static wn_status prepare_overlap(const wn_problem *problem, const int *knobs, wn_plan_builder *plan) {
    wn_scene scene = wn_scene_of(problem, plan);
    if (patch_refusal(problem, &scene))
        return wn_decline(plan, patch_refusal(problem, &scene));
    const wn_operand *x = &scene.x.layout;
    const int64_t taps = scene.window.y.taps * scene.window.x.taps, outputs = wn_dim(problem->outputs, 3);
    const wn_plan_region patches = patches_of(plan, x, WN_F32, taps, outputs);
    wn_problem child;
    WN_TRY(wn_start_child(plan, "matmul", &child));
    child.inputs[WN_SOURCE] = as_matrix(x);
    const wn_operand filters = wn_dense(x->dtype, 3, (const int64_t[]){outputs, taps, wn_dim(x, 3)});
    const wn_operand sums = wn_dense(WN_F32, 3, (const int64_t[]){wn_dim(child.inputs, 0), taps, outputs});
    child.inputs[WN_WEIGHTS] = wn_permuted(&filters, (const int[]){1, 2, 0});
    child.outputs[0] = wn_permuted(&sums, (const int[]){1, 0, 2});
    WN_TRY(wn_add_child(plan, &child, (const wn_buffer[WN_MAX_INPUTS]){scene.x.buffer, scene.weights.buffer},
                        &patches.buffer));
    scene.x = patches;
    return launch_patches(plan, scene, outputs, knobs[0]);
}

VULKAN_VARIANT(conv2d_im2col, "conv2d", .dtypes = WN_DTYPES_SHADED, .knobs = depthwise_knobs, 1, prepare_im2col);
VULKAN_VARIANT(transpose_conv2d_overlap, "transpose_conv2d", .dtypes = WN_DTYPES_SHADED, .knobs = depthwise_knobs, 1,
               prepare_overlap);
