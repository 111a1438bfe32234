#include "ops/window.h"

#include "ops/testing.h"

/* Keeps all arithmetic on positions far from overflow. */
#define MAX_WINDOW_VALUE (1 << 20)

/* Weights end in [height, width, channels]. */
static int64_t taps_of(const wn_problem *problem, int axis) {
    return problem->input_count > 1 ? wn_dim(&problem->inputs[1], axis - 3)
                                    : problem->attributes[WN_POOL_WINDOW].ints[axis];
}

static wn_window_axis axis_of(const wn_problem *problem, int axis) {
    return (wn_window_axis){.in = wn_dim(&problem->inputs[0], 1 + axis),
                            .out = wn_dim(&problem->outputs[0], 1 + axis),
                            .taps = taps_of(problem, axis),
                            .stride = problem->attributes[WN_STRIDE].ints[axis],
                            .dilation = problem->attributes[WN_DILATION].ints[axis],
                            .pad = problem->attributes[WN_PAD].ints[axis]};
}

wn_window wn_window_of(const wn_problem *problem) {
    return (wn_window){axis_of(problem, 0), axis_of(problem, 1)};
}

wn_window wn_counted_window(const wn_problem *problem) {
    const int64_t *counted = problem->attributes[WN_COUNTED_PAD].ints;
    wn_window window = wn_window_of(problem);
    window.y.in += counted[0] + counted[2];
    window.y.pad -= counted[0];
    window.x.in += counted[1] + counted[3];
    window.x.pad -= counted[1];
    return window;
}

wn_range wn_interior(const wn_window_axis *axis) {
    const int64_t first = wn_min(wn_ceil_div(axis->pad, axis->stride), axis->out);
    const int64_t room = axis->in + axis->pad - (axis->taps - 1) * axis->dilation;
    return (wn_range){first, wn_max(first, wn_min(wn_ceil_div(wn_max(room, 0), axis->stride), axis->out))};
}

static bool within(int64_t value, int64_t least) {
    return value >= least && value <= MAX_WINDOW_VALUE;
}

wn_status wn_infer_window(wn_problem *problem, int64_t channels, wn_error *error) {
    const wn_operand *x = &problem->inputs[0];
    if (x->shape.rank != 4)
        return wn_fail(error, WN_ERROR_ARGUMENT, "x must be [batch,height,width,channels], but has rank %d",
                       x->shape.rank);
    int64_t dims[] = {wn_dim(x, 0), 0, 0, channels};
    for (int i = 0; i < 2; i++) {
        const wn_window_axis axis = axis_of(problem, i);
        const int64_t pad_after = problem->attributes[WN_PAD].ints[2 + i];
        if (!within(axis.taps, 1) || !within(axis.stride, 1) || !within(axis.dilation, 1) || !within(axis.pad, 0) ||
            !within(pad_after, 0))
            return wn_fail(error, WN_ERROR_ARGUMENT,
                           "the window, stride and dilation must be from 1 to %d, and the padding from 0 to that",
                           MAX_WINDOW_VALUE);
        const int64_t reach = (axis.taps - 1) * axis.dilation + 1, padded = axis.in + axis.pad + pad_after;
        if (reach > padded)
            return wn_fail(error, WN_ERROR_ARGUMENT, "the window's %s is %lld, but the padded input's is only %lld",
                           i ? "width" : "height", (long long)reach, (long long)padded);
        dims[1 + i] = (padded - reach) / axis.stride + 1;
    }
    problem->outputs[0] = wn_dense(x->dtype, 4, dims);
    return WN_OK;
}

/* Half of the problems have a square window of the kinds that specialised kernels look for. */
void wn_random_window(wn_problem *problem, wn_dtype dtype, int64_t channels, wn_random *random, int64_t taps[2]) {
    static const int64_t usual_taps[] = {1, 3, 3, 3, 5};
    const bool usual = wn_one_in(random, 2);
    const int64_t square = usual_taps[wn_random_int(random, 0, WN_COUNT(usual_taps) - 1)];
    const int64_t stride = wn_one_in(random, 3) ? 2 : 1;
    int64_t dims[] = {wn_one_in(random, 4) ? 2 : 1, 0, 0, channels};
    for (int i = 0; i < 2; i++) {
        taps[i] = usual ? square : wn_random_int(random, 1, 5);
        const int64_t dilation = !usual && wn_one_in(random, 3) ? wn_random_int(random, 2, 3) : 1;
        const int64_t reach = (taps[i] - 1) * dilation + 1;
        int64_t *pad = &problem->attributes[WN_PAD].ints[i];
        pad[0] = wn_random_int(random, 0, usual ? reach / 2 : reach);
        pad[2] = wn_random_int(random, 0, usual ? reach / 2 : reach);
        problem->attributes[WN_STRIDE].ints[i] = usual ? stride : wn_random_int(random, 1, 3);
        problem->attributes[WN_DILATION].ints[i] = dilation;
        dims[1 + i] = wn_max(wn_random_dim(random, i ? 27 : 11), reach - pad[0] - pad[2]);
    }
    problem->inputs[0] = wn_dense(dtype, 4, dims);
}
