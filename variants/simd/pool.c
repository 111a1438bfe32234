/* Pools, on a group of neighbouring outputs and one vector of channels at a time. */
#include <math.h>

#include "ops/pool.h"
#include "variants/simd/strips.h"

#define GROUP 4

static float count_inside(const wn_window_axis *axis, int64_t out) {
    return (float)wn_max(wn_count_inside(axis, out), 1);
}

/* A maximum keeps its NaNs apart, as a mask, which is quicker than minding them at each tap. */
WN_INLINE void pool_group(bool mean, int64_t lanes, const wn_strips *s, const wn_strip *strip, int64_t first,
                          int64_t channel, const float *divisors) {
    const wn_window_axis across = s->window.x;
    vf32 result[GROUP];
    vi32 nans[GROUP] = {0};
    WN_FOR_UNROLLED (i, GROUP)
        result[i] = vf32_splat(s->padding);
    for (int64_t r = 0; r < strip->ys.end - strip->ys.first; r++) {
        const float *const *pixels = strip->pixels + r * strip->pitch + first * across.stride;
        for (int64_t kx = 0; kx < across.taps; kx++) {
            WN_FOR_UNROLLED (i, GROUP) {
                const vf32 input = vf32_load_some(pixels[i * across.stride + kx * across.dilation] + channel, lanes);
                result[i] = mean ? result[i] + input : vf32_at_least(result[i], input);
                nans[i] |= vf32_is_nan(input);
            }
        }
    }
    WN_FOR_UNROLLED (i, GROUP)
        if (first + i < strip->count)
            vf32_store_some(strip->target.to + (first + i) * strip->target.stride + channel,
                            mean ? result[i] / divisors[i] : (vf32)((vi32)result[i] | nans[i]), lanes);
}

WN_INLINE void pool_strip(bool mean, const wn_strips *s, const wn_strip *given) {
    const wn_strip strip = *given;
    for (int64_t first = 0; first < strip.count; first += GROUP) {
        float divisors[GROUP] = {0};
        for (int64_t i = 0; mean && i < GROUP; i++)
            divisors[i] = count_inside(&s->counted.y, strip.y) * count_inside(&s->counted.x, strip.x + first + i);
        int64_t channel = 0;
        for (; channel + LANES <= s->channels; channel += LANES)
            pool_group(mean, LANES, s, &strip, first, channel, divisors);
        if (channel < s->channels)
            pool_group(mean, s->channels - channel, s, &strip, first, channel, divisors);
    }
}

static void max_strip(const wn_strips *s, const wn_strip *strip) {
    pool_strip(false, s, strip);
}

static void mean_strip(const wn_strips *s, const wn_strip *strip) {
    pool_strip(true, s, strip);
}

static double tap_cycles(const wn_problem *problem) {
    const wn_window w = wn_window_of(problem);
    return 4 + 1.2 * (double)w.y.taps * (double)w.x.taps;
}

wn_strips wn_max_pool_strips(const wn_problem *problem) {
    return (wn_strips){max_strip, GROUP, -INFINITY, tap_cycles(problem)};
}

static wn_status prepare_max(const wn_problem *problem, const int *knobs, wn_plan_builder *plan) {
    (void)knobs;
    if (wn_pool_ignores_nan(problem))
        return wn_decline(plan, "does not ignore NaN");
    wn_strips strips = wn_max_pool_strips(problem);
    return wn_add_strips(problem, &strips, plan);
}

static wn_status prepare_mean(const wn_problem *problem, const int *knobs, wn_plan_builder *plan) {
    (void)knobs;
    wn_strips strips = {mean_strip, GROUP, 0, tap_cycles(problem), .counted = wn_counted_window(problem)};
    return wn_add_strips(problem, &strips, plan);
}

SIMD_VARIANT(max_pool2d, "max_pool2d", .prepare = prepare_max);
SIMD_VARIANT(avg_pool2d, "avg_pool2d", .prepare = prepare_mean);
