#include "variants/vulkan/window.h"

wn_scene wn_scene_between(wn_plan_region x, wn_plan_region y) {
    return (wn_scene){x, .y = y,
                      .window = {{wn_dim(&x.layout, -3), wn_dim(&y.layout, -3), 1, 1, 1},
                                 {wn_dim(&x.layout, -2), wn_dim(&y.layout, -2), 1, 1, 1}}};
}

wn_scene wn_scene_of(const wn_problem *problem, wn_plan_builder *plan) {
    return (wn_scene){wn_input_region(problem, plan, WN_SOURCE),
                      wn_input_region(problem, plan, WN_WEIGHTS),
                      wn_input_region(problem, plan, WN_BIAS),
                      wn_input_region(problem, plan, WN_RESIDUAL),
                      wn_output_region(problem, plan),
                      wn_window_of(problem),
                      strncmp(problem->op->name, "transpose", strlen("transpose")) == 0,
                      wn_activation_of(problem)};
}

int64_t wn_set_scene(const wn_scene *scene, int pixels, wn_launch *launch, struct window_part *window) {
    const wn_window_axis *down = &scene->window.y, *across = &scene->window.x;
    const wn_operand *y = &scene->y.layout;
    const wn_operand *operands[] = {&scene->x.layout, &scene->weights.layout, y, &scene->residual.layout};
    const int64_t cells = wn_dim(y, -4) * down->out * wn_ceil_div(across->out, pixels) * wn_ceil_div(wn_dim(y, -1), 4);
    *window = (struct window_part){.height = (int32_t)down->in,
                                   (int32_t)across->in,
                                   (int32_t)down->out,
                                   (int32_t)across->out,
                                   (int32_t)down->pad,
                                   (int32_t)across->pad,
                                   (int32_t)wn_dim(y, -1),
                                   (int32_t)cells};
    int32_t *steps[] = {window->image, window->down, window->across, window->along};
    for (int i = 0; i < 4; i++)
        for (int axis = 0; wn_is_present(operands[i]) && axis < 4; axis++)
            steps[axis][i] = (int32_t)wn_stride(operands[i], axis - 4);
    const int64_t constants[] = {down->taps,     across->taps,     down->stride,     across->stride,
                                 down->dilation, across->dilation, scene->transposed};
    for (size_t i = 0; i < WN_COUNT(constants); i++)
        launch->constants[WINDOW_CONSTANT + i] = (int32_t)constants[i];
    launch->constants[ACTIVATION_CONSTANT] = (int32_t)scene->activation.kind;
    launch->slots[0] = wn_written(scene->y, -1);
    launch->slots[1] = wn_slot_of(scene->x, -1);
    launch->slots[2] = wn_slot_of(scene->weights, -4);
    launch->slots[3] = wn_slot_of(scene->bias, -1);
    launch->slots[4] = wn_slot_of(scene->residual, -1);
    return cells;
}

struct ending_part wn_ending_of(const wn_scene *scene) {
    const wn_operand *bias = &scene->bias.layout;
    return (struct ending_part){bias->shape.rank ? (int32_t)wn_stride(bias, -1) : 0, scene->activation.args[0],
                                scene->activation.args[1]};
}

wn_toil wn_ending_toil(const wn_scene *scene, double outputs) {
    return (wn_toil){outputs * (scene->activation.kind > WN_ACT_HARD_SWISH ? 50 : 8),
                     outputs * (1 + wn_is_present(&scene->bias.layout) + wn_is_present(&scene->residual.layout))};
}

static bool axis_fits(const wn_window_axis *axis) {
    return wn_max(axis->in, axis->out) * axis->stride + axis->taps * axis->dilation < INT32_MAX / 4;
}

bool wn_window_fits(const wn_window *window) {
    return axis_fits(&window->y) && axis_fits(&window->x);
}
