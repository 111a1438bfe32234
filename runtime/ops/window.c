#include "ops/window.h"

#include "ops/testing.h"

/* Keeps all arithmetic on positions far from overflow. */
#define MAX_WINDOW_VALUE (1 << 20)

static int64_t taps_of(const wn_problem *problem, int axis) {
    return problem->input_count > 1 ? wn_dim(&problem->inputs[1], axis - wn_spatial_rank(problem) - 1)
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

static wn_window window_by(const wn_problem *problem, wn_window_axis (*axis)(const wn_problem *, int)) {
    if (wn_spatial_rank(problem) == 2)
        return (wn_window){axis(problem, 0), axis(problem, 1), {1, 1, 1, 1, 1, 0}};
    return (wn_window){axis(problem, 1), axis(problem, 2), axis(problem, 0)};
}

wn_window wn_window_of(const wn_problem *problem) {
    return window_by(problem, axis_of);
}

static wn_window_axis counted_axis_of(const wn_problem *problem, int index) {
    const int64_t *counted = &problem->attributes[WN_COUNTED_PAD].ints[index];
    wn_window_axis axis = axis_of(problem, index);
    axis.in += counted[0] + counted[wn_spatial_rank(problem)];
    axis.pad -= counted[0];
    return axis;
}

wn_window wn_counted_window(const wn_problem *problem) {
    return window_by(problem, counted_axis_of);
}

wn_range wn_interior(const wn_window_axis *axis) {
    const int64_t first = wn_min(wn_ceil_div(axis->pad, axis->stride), axis->out);
    const int64_t room = axis->in + axis->pad - (axis->taps - 1) * axis->dilation;
    return (wn_range){first, wn_max(first, wn_min(wn_ceil_div(wn_max(room, 0), axis->stride), axis->out))};
}

static bool within(int64_t value, int64_t least) {
    return value >= least && value <= MAX_WINDOW_VALUE;
}

__attribute__((cold)) wn_status wn_check_window(const wn_problem *problem, wn_error *error) {
    const int spatial = wn_spatial_rank(problem), rank = problem->inputs[0].shape.rank;
    if (rank != spatial + 2)
        return wn_fail(error, WN_ERROR_ARGUMENT, "x must be [batch,%sheight,width,channels], but has rank %d",
                       spatial == 3 ? "depth," : "", rank);
    for (int i = 0; i < spatial; i++) {
        const wn_window_axis axis = axis_of(problem, i);
        if (!within(axis.taps, 1) || !within(axis.stride, 1) || !within(axis.dilation, 1) || !within(axis.pad, 0) ||
            !within(problem->attributes[WN_PAD].ints[spatial + i], 0))
            return wn_fail(error, WN_ERROR_ARGUMENT,
                           "the window, stride and dilation must be from 1 to %d, and the padding from 0 to that",
                           MAX_WINDOW_VALUE);
    }
    return WN_OK;
}

__attribute__((cold)) wn_status wn_infer_window(wn_problem *problem, int64_t channels, wn_error *error) {
    WN_TRY(wn_check_window(problem, error));
    const int spatial = wn_spatial_rank(problem);
    int64_t dims[WN_MAX_RANK] = {wn_dim(&problem->inputs[0], 0)};
    for (int i = 0; i < spatial; i++) {
        const wn_window_axis axis = axis_of(problem, i);
        const int64_t reach = (axis.taps - 1) * axis.dilation + 1;
        const int64_t padded = axis.in + axis.pad + problem->attributes[WN_PAD].ints[spatial + i];
        if (reach > padded)
            return wn_fail(error, WN_ERROR_ARGUMENT, "the window's %s is %lld, but the padded input's is only %lld",
                           i == spatial - 1   ? "width"
                           : i == spatial - 2 ? "height"
                                              : "depth",
                           (long long)reach, (long long)padded);
        dims[1 + i] = (padded - reach) / axis.stride + 1;
    }
    dims[1 + spatial] = channels;
    problem->outputs[0] = wn_dense(problem->inputs[0].dtype, spatial + 2, dims);
    return WN_OK;
}

/* Half of the problems have a square window of the kinds that specialised kernels look for. */
__attribute__((cold)) void wn_random_window(wn_problem *problem, wn_dtype dtype, int64_t channels, wn_random *random,
                                            int64_t *taps) {
    static const int64_t usual_taps[] = {1, 3, 3, 3, 5};
    const int spatial = wn_spatial_rank(problem);
    const int64_t most_taps = spatial == 2 ? 5 : 3, widest = spatial == 2 ? 27 : 13, deepest = spatial == 2 ? 11 : 4;
    const bool usual = wn_one_in(random, 2);
    const int64_t square = wn_min(usual_taps[wn_random_int(random, 0, WN_COUNT(usual_taps) - 1)], most_taps);
    const int64_t stride = wn_one_in(random, 3) ? 2 : 1;
    int64_t dims[WN_MAX_RANK] = {wn_one_in(random, 4) ? 2 : 1};
    for (int i = 0; i < spatial; i++) {
        taps[i] = usual ? square : wn_random_int(random, 1, most_taps);
        const int64_t dilation = !usual && wn_one_in(random, 3) ? wn_random_int(random, 2, 3) : 1;
        const int64_t reach = (taps[i] - 1) * dilation + 1;
        int64_t *pad = &problem->attributes[WN_PAD].ints[i];
        pad[0] = wn_random_int(random, 0, usual ? reach / 2 : reach);
        pad[spatial] = wn_random_int(random, 0, usual ? reach / 2 : reach);
        problem->attributes[WN_STRIDE].ints[i] = usual ? stride : wn_random_int(random, 1, 3);
        problem->attributes[WN_DILATION].ints[i] = dilation;
        dims[1 + i] = wn_max(wn_random_dim(random, i == spatial - 1 ? widest : deepest), reach - pad[0] - pad[spatial]);
    }
    dims[1 + spatial] = channels;
    problem->inputs[0] = wn_dense(dtype, spatial + 2, dims);
}
