/* The causal convolution, with vectors along the channels. A unit is a strip of them over all tokens. Its state moves
 * last, and from the oldest row on, so it may be in place. */
#include "ops/linear_attention.h"
#include "variants/simd/functions.h"
#include "variants/simd/widened.h"

#define STRIP INT64_C(256)

typedef struct strip {
    const wn_problem *problem;
    void *const *buffers;
    int64_t entry, first, count;
} strip;

/* These two give NULL for an absent operand, which stands for zeros. */

static float *buffer_part(const strip *s, int buffer, int64_t i, int64_t j) {
    return wn_row_moved(wn_buffer_row(s->problem, s->buffers, buffer, i, j, 0), s->first).data;
}

static const float *source_part(const strip *s, int64_t time) {
    return wn_row_moved(wn_causal_row(s->problem, s->buffers, s->entry, time), s->first).data;
}

WN_INLINE vf32 load_or_zero(const float *from, int64_t i, int64_t count) {
    return from ? vf32_load_some(from + i, count - i) : vf32_splat(0);
}

static void convolve_token(const strip *s, int64_t token) {
    const wn_problem *p = s->problem;
    const int64_t count = s->count;
    const float *bias = buffer_part(s, WN_CAUSAL_BIAS, 0, 0);
    vf32 sums[STRIP / LANES];
    for (int64_t i = 0; i < count; i += LANES)
        sums[i / LANES] = load_or_zero(bias, i, count);
    for (int64_t tap = 0; tap < wn_dim(&p->inputs[WN_CAUSAL_WEIGHTS], 0); tap++) {
        const float *weights = buffer_part(s, WN_CAUSAL_WEIGHTS, tap, 0);
        const float *x = source_part(s, token + tap * p->attributes[WN_CAUSAL_DILATION].ints[0]);
        for (int64_t i = 0; i < count; i += LANES)
            sums[i / LANES] =
                vf32_fma(vf32_load_some(weights + i, count - i), load_or_zero(x, i, count), sums[i / LANES]);
    }
    float *to = buffer_part(s, WN_CAUSAL_RESULT, s->entry, token);
    const bool silu = p->attributes[WN_CAUSAL_ACT].ints[0];
    for (int64_t i = 0; i < count; i += LANES) {
        const vf32 sum = sums[i / LANES];
        vf32_store_some(to + i, silu ? sum * vf32_sigmoid(sum) : sum, count - i);
    }
}

static wn_status run(const wn_work *work, int64_t begin, int64_t end) {
    const wn_problem *p = work->params;
    const int64_t tokens = wn_dim(p->outputs, 1), channels = wn_dim(p->outputs, 2),
                  strips = wn_ceil_div(channels, STRIP);
    for (int64_t unit = begin; unit < end; unit++) {
        const int64_t first = unit % strips * STRIP;
        const strip s = {p, work->buffers, unit / strips, first, wn_min(STRIP, channels - first)};
        for (int64_t token = 0; token < tokens; token++)
            convolve_token(&s, token);
        for (int64_t time = 0; time < wn_dim(&p->outputs[1], 1); time++) {
            const float *from = source_part(&s, tokens + time);
            float *to = buffer_part(&s, WN_CAUSAL_NEXT_STATE, s.entry, time);
            for (int64_t i = 0; i < s.count; i += LANES)
                vf32_store_some(to + i, load_or_zero(from, i, s.count), s.count - i);
        }
    }
    return WN_OK;
}

static wn_status prepare(const wn_problem *problem, const int *knobs, wn_plan_builder *plan) {
    (void)knobs;
    if (wn_spaced_operands(problem))
        return wn_need_dense(plan, wn_spaced_operands(problem));
    const int64_t *dims = problem->outputs[0].shape.dims, units = dims[0] * wn_ceil_div(dims[2], STRIP);
    const double taps = (double)wn_dim(&problem->inputs[WN_CAUSAL_WEIGHTS], 0);
    const double per_vector = 3 + 2 * taps + 12 * (double)problem->attributes[WN_CAUSAL_ACT].ints[0];
    wn_step step = {.run = run,
                    .units = units,
                    WN_PARAMS(*problem),
                    .cycles = (double)dims[1] * ((double)units * 30 * (taps + 1) +
                                                 (double)dims[0] * wn_vector_count(dims[2]) * per_vector)};
    wn_pass_operands(problem, plan, &step);
    return wn_add_step(plan, &step);
}

SIMD_VARIANT(causal_conv1d, "causal_conv1d", .prepare = prepare);
WIDENED_VARIANT(causal_conv1d);
