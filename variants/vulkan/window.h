/* The arguments of shaders/window.glsl and shaders/ending.glsl. */
#ifndef WN_VARIANTS_VULKAN_WINDOW_H
#define WN_VARIANTS_VULKAN_WINDOW_H

#include "ops/epilogue.h"
#include "ops/window.h"
#include "variants/vulkan/launch.h"

/* The last four dimensions of each region are those of an image, or for the weights [outputs,height,width,channels].
 * The weights, the bias and the residual may be absent. */
typedef struct wn_scene {
    wn_plan_region x, weights, bias, residual, y;
    wn_window window;
    bool transposed;
    wn_activation activation;
} wn_scene;

/* With no weights, window or ending. */
wn_scene wn_scene_between(wn_plan_region x, wn_plan_region y);

/* Of a convolution, with its operands as they are. */
wn_scene wn_scene_of(const wn_problem *problem, wn_plan_builder *plan);

/* Sets the slots, the constants and the window's arguments. Returns the count of cells, each of which has `pixels`
 * outputs and four channels. */
int64_t wn_set_scene(const wn_scene *scene, int pixels, wn_launch *launch, struct window_part *window);

struct ending_part wn_ending_of(const wn_scene *scene);

/* What the ending takes for each output. */
wn_toil wn_ending_toil(const wn_scene *scene, double outputs);

/* Whether all positions that the window reaches are far within an i32. */
bool wn_window_fits(const wn_window *window);

#define WN_WINDOW_TOO_WIDE "needs a window that reaches less far"

#endif
