/* Convolutions of channels-last images. */
#include <math.h>
#include <string.h>

#include "ops/epilogue.h"
#include "ops/testing.h"
#include "ops/window.h"

/* conv2d: weights are [outputs,height,width,channels/groups]. */

static wn_status infer_conv(wn_problem *problem, wn_error *error) {
    const wn_operand *weights = &problem->inputs[WN_WEIGHTS];
    if (weights->shape.rank != 4)
        return wn_fail(error, WN_ERROR_ARGUMENT,
                       "the weights must be [outputs,height,width,channels], but have rank %d", weights->shape.rank);
    WN_TRY(wn_infer_window(problem, wn_dim(weights, 0), error));
    const int64_t groups = problem->attributes[WN_GROUPS].ints[0], channels = wn_dim(&problem->inputs[WN_SOURCE], 3);
    if (groups < 1 || channels % groups != 0 || wn_dim(weights, 0) % groups != 0)
        return wn_fail(error, WN_ERROR_ARGUMENT, "groups=%lld must divide both the %lld channels and the %lld outputs",
                       (long long)groups, (long long)channels, (long long)wn_dim(weights, 0));
    if (wn_dim(weights, 3) != channels / groups)
        return wn_fail(error, WN_ERROR_ARGUMENT, "the weights have %lld channels, but x has %lld per group",
                       (long long)wn_dim(weights, 3), (long long)(channels / groups));
    return wn_infer_epilogue(problem, error);
}

/* For both ops: each weight is used once per output pixel. */
static void cost(const wn_problem *problem, wn_cost *result) {
    const int64_t *dims = problem->outputs[0].shape.dims;
    result->operations = 2 * (double)(dims[0] * dims[1] * dims[2]) * (double)wn_elements(&problem->inputs[WN_WEIGHTS]);
}

/* A kernel that works on transformed tiles of outputs, as Winograd's do, has a NaN in all of a tile or none of it. */
#define WIDEST_TILE 6

static void spread_over_tiles(const wn_problem *problem, const double *expected, bool *may_be_nan) {
    const wn_window w = wn_window_of(problem);
    const int64_t channels = wn_dim(problem->outputs, 3), pixels = wn_elements(problem->outputs) / wn_max(channels, 1);
    for (int64_t pixel = 0; pixel < pixels && w.y.taps * w.x.taps > 1; pixel++) {
        if (!isnan(expected[pixel * channels]))
            continue;
        const int64_t y = pixel / w.x.out % w.y.out, x = pixel % w.x.out;
        for (int64_t dy = wn_max(1 - WIDEST_TILE, -y); dy < wn_min(WIDEST_TILE, w.y.out - y); dy++)
            for (int64_t dx = wn_max(1 - WIDEST_TILE, -x); dx < wn_min(WIDEST_TILE, w.x.out - x); dx++)
                memset(may_be_nan + (pixel + dy * w.x.out + dx) * channels, true, (size_t)channels);
    }
}

static void conv_problem(wn_problem *problem, wn_dtype dtype, wn_random *random) {
    const int64_t groups = wn_one_in(random, 4) ? wn_random_int(random, 2, 3) : 1;
    const bool deep = wn_one_in(random, 8);
    const int64_t channels = deep ? wn_random_int(random, 250, 300) / groups : wn_random_dim(random, 36 / groups);
    const int64_t outputs = groups * wn_random_dim(random, (deep ? 18 : 70) / groups);
    int64_t taps[2];
    wn_random_window(problem, dtype, groups * channels, random, taps);
    problem->inputs[WN_WEIGHTS] = wn_dense(dtype, 4, (const int64_t[]){outputs, taps[0], taps[1], channels});
    problem->attributes[WN_GROUPS].ints[0] = groups;
    wn_random_epilogue(problem, random);
}

WN_OP(conv2d, .inputs = {{"x", WN_DTYPES_FLOAT}, {"weights"}, WN_EPILOGUE_INPUTS},
      .attributes = {WN_WINDOW_ATTRIBUTES, WN_INT_ATTRIBUTE("groups", 1), WN_EPILOGUE_ATTRIBUTES}, .infer = infer_conv,
      .cost = cost, .make_problem = conv_problem, .spread = spread_over_tiles, WN_EPILOGUE_FUNCTIONS);

/* depthwise_conv2d: weights are [height,width,channels], and each channel has one output. */

static wn_status infer_depthwise(wn_problem *problem, wn_error *error) {
    const wn_operand *weights = &problem->inputs[WN_WEIGHTS];
    if (weights->shape.rank != 3)
        return wn_fail(error, WN_ERROR_ARGUMENT, "the weights must be [height,width,channels], but have rank %d",
                       weights->shape.rank);
    WN_TRY(wn_infer_window(problem, wn_dim(weights, 2), error));
    if (wn_dim(weights, 2) != wn_dim(&problem->inputs[WN_SOURCE], 3))
        return wn_fail(error, WN_ERROR_ARGUMENT, "the weights have %lld channels, but x has %lld",
                       (long long)wn_dim(weights, 2), (long long)wn_dim(&problem->inputs[WN_SOURCE], 3));
    return wn_infer_epilogue(problem, error);
}

static void depthwise_problem(wn_problem *problem, wn_dtype dtype, wn_random *random) {
    const int64_t channels = wn_random_dim(random, 90);
    int64_t taps[2];
    wn_random_window(problem, dtype, channels, random, taps);
    problem->inputs[WN_WEIGHTS] = wn_dense(dtype, 3, (const int64_t[]){taps[0], taps[1], channels});
    wn_random_epilogue(problem, random);
}

WN_OP(depthwise_conv2d, .inputs = {{"x", WN_DTYPES_FLOAT}, {"weights"}, WN_EPILOGUE_INPUTS},
      .attributes = {WN_WINDOW_ATTRIBUTES, WN_EPILOGUE_ATTRIBUTES}, .infer = infer_depthwise, .cost = cost,
      .make_problem = depthwise_problem, WN_EPILOGUE_FUNCTIONS);
