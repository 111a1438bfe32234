/* Depthwise convolutions, on a group of neighbouring outputs and one vector of channels at a time. */
#include "variants/simd/strips.h"
#include "variants/simd/widened.h"

#define MAX_GROUP 8
#define MAX_WIDTH 5

/* A window of this width and stride, or of any where the width is 0; `whole` says that no lane is past the channels. */
typedef struct form {
    int64_t width, stride, group;
    bool whole;
} form;

/* Each input is loaded once, and meets every tap of the row that it lies under. */
WN_INLINE void slide(form f, const float *const *pixels, const float *weights, int64_t channels, int64_t channel,
                     vf32 sum[MAX_GROUP]) {
    const int64_t lanes = f.whole ? LANES : channels - channel;
    vf32 taps[MAX_WIDTH];
    WN_FOR_UNROLLED (kx, f.width)
        taps[kx] = vf32_load_some(weights + kx * channels, lanes);
    WN_FOR_UNROLLED (at, (f.group - 1) * f.stride + f.width) {
        const vf32 input = vf32_load_some(pixels[at] + channel, lanes);
        WN_FOR_UNROLLED (kx, f.width)
            if (at >= kx && (at - kx) % f.stride == 0 && (at - kx) / f.stride < f.group)
                sum[(at - kx) / f.stride] = vf32_fma(input, taps[kx], sum[(at - kx) / f.stride]);
    }
}

WN_INLINE void tap_by_tap(form f, const wn_window_axis *across, const float *const *pixels, const float *weights,
                          int64_t channels, int64_t channel, vf32 sum[MAX_GROUP]) {
    const int64_t lanes = f.whole ? LANES : channels - channel, stride = across->stride;
    for (int64_t kx = 0; kx < across->taps; kx++) {
        const vf32 tap = vf32_load_some(weights + kx * channels, lanes);
        WN_FOR_UNROLLED (i, f.group)
            sum[i] = vf32_fma(vf32_load_some(pixels[i * stride + kx * across->dilation] + channel, lanes), tap, sum[i]);
    }
}

WN_INLINE void convolve_group(form f, const wn_strips *s, const wn_strip *strip, int64_t first, int64_t channel) {
    const int64_t channels = s->channels, lanes = f.whole ? LANES : channels - channel;
    const int64_t row_weights = (f.width ? f.width : s->window.x.taps) * channels, count = strip->count - first;
    const wn_target *target = &strip->target;
    const vf32 bias = target->bias ? vf32_load_some(target->bias + channel, lanes) : vf32_splat(0);
    vf32 sum[MAX_GROUP];
    WN_FOR_UNROLLED (i, f.group)
        sum[i] = bias;
    const float *const *pixels = strip->pixels + first * (f.width ? f.stride : s->window.x.stride);
    const float *weights = strip->weights + strip->ys.first * row_weights + channel;
    for (int64_t ky = strip->ys.first; ky < strip->ys.end; ky++, pixels += strip->pitch, weights += row_weights) {
        if (f.width)
            slide(f, pixels, weights, channels, channel, sum);
        else
            tap_by_tap(f, &s->window.x, pixels, weights, channels, channel, sum);
    }
    const float low = s->finish.low, high = s->finish.high;
    if (f.whole && count >= f.group && !target->addend) {
        float *to = target->to + first * target->stride + channel;
        const int64_t stride = target->stride;
        WN_FOR_UNROLLED (i, f.group)
            vf32_store(to + i * stride, vf32_clamp(sum[i], low, high));
        return;
    }
    float spilled[MAX_GROUP * LANES];
    WN_FOR_UNROLLED (i, f.group)
        vf32_store(spilled + i * LANES, sum[i]);
    wn_target rest = wn_target_at(*target, first, channel);
    rest.bias = NULL;
    wn_store_sums(&rest, low, high, spilled, LANES, wn_min(count, f.group), lanes);
}

WN_INLINE void convolve_strip(form f, const wn_strips *s, const wn_strip *given) {
    const wn_strip strip = *given;
    for (int64_t first = 0; first < strip.count; first += f.group) {
        int64_t channel = 0;
        for (f.whole = true; channel + LANES <= s->channels; channel += LANES)
            convolve_group(f, s, &strip, first, channel);
        f.whole = false;
        if (channel < s->channels)
            convolve_group(f, s, &strip, first, channel);
    }
}

#define EACH_GROUP(X, width, stride) X(width, stride, 4) X(width, stride, 7) X(width, stride, 8)
#define EACH_FORM(X) EACH_GROUP(X, 3, 1) EACH_GROUP(X, 3, 2) EACH_GROUP(X, 5, 1) EACH_GROUP(X, 5, 2) EACH_GROUP(X, 0, 0)

#define DEFINE(width, stride, group)                                                                                   \
    static void convolve_##width##_##stride##_##group(const wn_strips *s, const wn_strip *strip) {                     \
        convolve_strip((form){width, stride, group}, s, strip);                                                        \
    }
EACH_FORM(DEFINE)

static wn_strips strips_of(const wn_problem *problem, form wanted) {
#define LIST(width, stride, group) {{width, stride, group}, convolve_##width##_##stride##_##group},
    static const struct {
        form f;
        void (*kernel)(const wn_strips *s, const wn_strip *strip);
    } kernels[] = {EACH_FORM(LIST)};
    const wn_window w = wn_window_of(problem);
    const double group = (double)wanted.group, width = (double)w.x.taps;
    const double loads = wanted.width ? (group - 1) * (double)wanted.stride + width : group * width;
    const double row_cycles = 2 + 0.6 * loads + 0.3 * width + 0.7 * FMA_CYCLES * group * width;
    wn_strips strips = {.group = wanted.group,
                        .cycles = 1 + (8 + (double)w.y.taps * row_cycles) / group,
                        .finish = wn_finish_of(problem)};
    for (size_t i = 0; i < WN_COUNT(kernels); i++)
        if (kernels[i].f.width == wanted.width && kernels[i].f.stride == wanted.stride &&
            kernels[i].f.group == wanted.group)
            strips.kernel = kernels[i].kernel;
    return strips;
}

static bool keeps_channels(const wn_problem *problem) {
    return wn_dim(problem->outputs, 3) == wn_dim(&problem->inputs[WN_SOURCE], 3);
}

wn_strips wn_depthwise_strips(const wn_problem *problem) {
    const wn_window w = wn_window_of(problem);
    if (!keeps_channels(problem))
        return (wn_strips){0};
    const wn_strips sliding = strips_of(problem, (form){w.x.taps, w.x.stride, MAX_GROUP});
    return sliding.kernel && w.x.dilation == 1 ? sliding : strips_of(problem, (form){0, 0, MAX_GROUP});
}

static wn_status add_form(const wn_problem *problem, form wanted, wn_plan_builder *plan) {
    if (!keeps_channels(problem))
        return wn_decline(plan, "needs one output per channel");
    wn_strips strips = strips_of(problem, wanted);
    return strips.kernel ? wn_add_strips(problem, &strips, plan)
                         : wn_decline(plan, "needs a window 3 or 5 wide, with a stride of 1 or 2");
}

/* 7 divides the widths of the usual 224-pixel image at every scale. */
static const wn_knob knobs[] = {{"pixels", WN_VALUES(8, 7, 4), .keeps_order = true}};

/* Both start from the bias, and add the taps row by row. */
#define ORDER WN_QUOTE(WN_ISA) " taps"

static wn_status prepare_sliding(const wn_problem *problem, const int *values, wn_plan_builder *plan) {
    const wn_window w = wn_window_of(problem);
    if (w.x.dilation != 1)
        return wn_decline(plan, "needs a window that is not dilated along rows");
    return add_form(problem, (form){w.x.taps, w.x.stride, values[0]}, plan);
}

SIMD_VARIANT(depthwise_sliding, "depthwise_conv2d", .knobs = WN_LIST(knobs), .order = ORDER,
             .prepare = prepare_sliding);

static wn_status prepare_taps(const wn_problem *problem, const int *values, wn_plan_builder *plan) {
    return add_form(problem, (form){0, 0, values[0]}, plan);
}

SIMD_VARIANT(depthwise_taps, "depthwise_conv2d", .knobs = WN_LIST(knobs), .order = ORDER, .prepare = prepare_taps);
WIDENED_VARIANT(depthwise_conv2d);
