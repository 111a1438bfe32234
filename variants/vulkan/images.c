/* Pools, resizing and sampling. A thread has four channels of one output pixel. */
#include "ops/pool.h"
#include "ops/resize.h"
#include "ops/sampling.h"
#include "variants/vulkan/window.h"

extern const wn_shader wn_shader_pool, wn_shader_resize, wn_shader_sampling;

static const wn_knob workgroup[] = {WN_THREADS_KNOB};

static wn_scene scene_of(const wn_problem *problem, wn_plan_builder *plan) {
    return wn_scene_between(wn_input_region(problem, plan, 0), wn_output_region(problem, plan));
}

/* Pools */

static wn_status prepare_pool(const wn_problem *problem, const int *knobs, wn_plan_builder *plan) {
    const bool averages = wn_problem_attribute(problem, "counted_pad");
    wn_scene scene = scene_of(problem, plan);
    scene.window = wn_window_of(problem);
    if (!wn_window_fits(&scene.window))
        return wn_decline(plan, WN_WINDOW_TOO_WIDE);
    const wn_window counted = averages ? wn_counted_window(problem) : scene.window;
    wn_launch launch = {&wn_shader_pool, knobs[0],
                        .constants = {[OWN_CONSTANT] = averages, !averages && wn_pool_ignores_nan(problem)}};
    struct image_arguments given = {.counted = {(int32_t)(scene.window.y.pad - counted.y.pad),
                                                (int32_t)(scene.window.x.pad - counted.x.pad), (int32_t)counted.y.in,
                                                (int32_t)counted.x.in}};
    const int64_t cells = wn_set_scene(&scene, 1, &launch, &given.window);
    WN_ARGUMENTS(launch, given);
    const double taps = wn_tap_count(&scene.window);
    return wn_launch_items(plan, &launch, cells, (wn_toil){80 + 30 * taps, 4 * taps + 4, .loops = 2 * taps});
}

#define IMAGE_VARIANT(name, function, ...)                                                                             \
    VULKAN_VARIANT(name, #name, .dtypes = WN_DTYPES_SHADED, .knobs = WN_LIST(workgroup), function, __VA_ARGS__)

IMAGE_VARIANT(max_pool2d, prepare_pool, .takes_strides = true);
IMAGE_VARIANT(avg_pool2d, prepare_pool, .takes_strides = true);

/* resize */

/* So that the shader's estimate of a quotient is off by at most one, and its remainder fits. */
enum { MOST_PIXELS = 1 << 19, MOST_DENOMINATOR = 1 << 29 };

static int64_t floored(int64_t a, int64_t b) {
    return a / b - (a % b < 0);
}

static bool set_axis(const wn_problem *problem, int index, struct resize_axis_part *set) {
    const wn_resize_axis axis = wn_resize_axis_of(problem, index);
    const int64_t unit = axis.denominator, whole = floored(axis.offset, unit), step = floored(axis.step, unit);
    const int64_t least_for_high[] = {(unit + 1) / 2, unit / 2 + 1, unit, 1};
    if (axis.size > MOST_PIXELS || unit > MOST_DENOMINATOR ||
        wn_max(whole, -whole) + (wn_max(step, -step) + 1) * axis.size > INT32_MAX / 2)
        return false;
    *set = (struct resize_axis_part){(int32_t)whole,
                                     (int32_t)step,
                                     (int32_t)(axis.offset - whole * unit),
                                     (int32_t)(axis.step - step * unit),
                                     (int32_t)unit,
                                     (int32_t)least_for_high[problem->attributes[WN_RESIZE_ROUNDING].ints[0]]};
    return true;
}

static wn_status prepare_resize(const wn_problem *problem, const int *knobs, wn_plan_builder *plan) {
    const bool linear = wn_resize_is_linear(problem);
    struct resize_arguments given;
    if (!set_axis(problem, 0, &given.down) || !set_axis(problem, 1, &given.across))
        return wn_decline(plan, "needs positions that 32 bits can follow");
    const wn_scene scene = scene_of(problem, plan);
    wn_launch launch = {&wn_shader_resize, knobs[0], .constants = {[OWN_CONSTANT] = linear}};
    const int64_t cells = wn_set_scene(&scene, 1, &launch, &given.window);
    WN_ARGUMENTS(launch, given);
    return wn_launch_items(plan, &launch, cells, (wn_toil){linear ? 300 : 120, linear ? 20 : 8});
}

IMAGE_VARIANT(resize, prepare_resize, .takes_strides = true);

/* Sampling */

static wn_status sample(const wn_problem *problem, wn_launch *launch, float scale, double pixels,
                        wn_plan_builder *plan) {
    const wn_scene scene = scene_of(problem, plan);
    if (wn_max(scene.window.y.in, scene.window.x.in) > MOST_PIXELS)
        return wn_decline(plan, "needs a smaller image");
    struct sampling_arguments given = {.images = (int32_t)wn_dim(problem->inputs, 0), scale};
    const int64_t cells = wn_set_scene(&scene, 1, launch, &given.window);
    for (int i = 1; i < problem->input_count; i++)
        launch->slots[1 + i] = wn_slot_of(wn_input_region(problem, plan, i), WN_NO_AXIS);
    WN_ARGUMENTS(*launch, given);
    return wn_launch_items(plan, launch, cells, (wn_toil){200, 24, .loops = 2 * pixels});
}

static wn_status prepare_grid_sample(const wn_problem *problem, const int *knobs, wn_plan_builder *plan) {
    const wn_grid_axis axis = wn_grid_axis_of(problem, 0);
    if (problem->inputs[0].shape.rank != 4 || axis.mode == WN_GRID_CUBIC || axis.padding == WN_GRID_REFLECTION)
        return wn_decline(plan, "needs an image, and neither cubic weights nor reflection");
    wn_launch launch = {&wn_shader_sampling, knobs[0],
                        .constants = {[OWN_CONSTANT] = axis.mode == WN_GRID_NEAREST,
                                      axis.padding == WN_GRID_BORDER,
                                      axis.align_corners}};
    return sample(problem, &launch, 1, 4, plan);
}

static wn_status prepare_roi_pool(const wn_problem *problem, const int *knobs, wn_plan_builder *plan) {
    wn_launch launch = {&wn_shader_sampling, knobs[0], .may_fail = true};
    const double pixels = (double)(wn_dim(problem->inputs, 1) * wn_dim(problem->inputs, 2));
    return sample(problem, &launch, problem->attributes[WN_ROI_SCALE].floats[0], pixels, plan);
}

IMAGE_VARIANT(grid_sample, prepare_grid_sample, .takes_strides = false);
IMAGE_VARIANT(roi_pool, prepare_roi_pool, .takes_strides = false);
