/* resample, with vectors along the inner dimension, or where that is short with one line per lane. */
#include "ops/resize.h"
#include "variants/simd/blend.h"

typedef struct resample {
    wn_operand x, output;
    int64_t taps;
} resample;

static int64_t source_of(const resample *r, int64_t start, int64_t tap) {
    return wn_min(wn_max(start + tap, 0), wn_dim(&r->x, 1) - 1);
}

/* A unit is one output position of one outer index. */
static wn_status run_rows(const wn_work *work, int64_t begin, int64_t end) {
    const resample *r = work->params;
    const int32_t *starts = work->buffers[WN_RESAMPLE_STARTS];
    const float *weights = work->buffers[WN_RESAMPLE_WEIGHTS];
    const wn_blend blend = {{&(wn_term){0, 1}, 1}, {work->scratch, r->taps}, wn_dim(&r->x, 2)};
    int64_t outer = begin / wn_dim(&r->output, 1), at = begin % wn_dim(&r->output, 1);
    for (int64_t unit = begin; unit < end; unit++) {
        for (int64_t tap = 0; tap < r->taps; tap++)
            blend.columns.items[tap] =
                (wn_term){source_of(r, starts[at], tap) * r->x.strides[1], weights[at * r->taps + tap]};
        wn_blend_sum(&blend, (const float *)work->buffers[WN_RESAMPLE_X] + outer * r->x.strides[0],
                     (float *)work->buffers[WN_RESAMPLE_RESULT] + outer * r->output.strides[0] +
                         at * r->output.strides[1]);
        if (++at == wn_dim(&r->output, 1)) {
            at = 0;
            outer++;
        }
    }
    return WN_OK;
}

static int64_t line_offset(const wn_operand *operand, int64_t line) {
    return line / wn_dim(operand, 2) * operand->strides[0] + line % wn_dim(operand, 2) * operand->strides[2];
}

/* A unit is a vector's worth of lines. Lanes past the last line repeat it. */
static wn_status run_lanes(const wn_work *work, int64_t begin, int64_t end) {
    const resample *r = work->params;
    const int32_t *starts = work->buffers[WN_RESAMPLE_STARTS];
    const float *weights = work->buffers[WN_RESAMPLE_WEIGHTS];
    const int64_t lines = wn_dim(&r->x, 0) * wn_dim(&r->x, 2);
    float *turned = work->scratch;
    for (int64_t unit = begin; unit < end; unit++) {
        const float *from[LANES];
        float *to[LANES];
        for (int64_t lane = 0; lane < LANES; lane++) {
            const int64_t line = wn_min(unit * LANES + lane, lines - 1);
            from[lane] = (const float *)work->buffers[WN_RESAMPLE_X] + line_offset(&r->x, line);
            to[lane] = (float *)work->buffers[WN_RESAMPLE_RESULT] + line_offset(&r->output, line);
        }
        for (int64_t i = 0; i < wn_dim(&r->x, 1); i++)
            WN_FOR_UNROLLED (lane, LANES)
                turned[i * LANES + lane] = from[lane][i * r->x.strides[1]];
        for (int64_t at = 0; at < wn_dim(&r->output, 1); at++) {
            vf32 sum = {0};
            for (int64_t tap = 0; tap < r->taps; tap++)
                sum = vf32_fma(vf32_load(turned + source_of(r, starts[at], tap) * LANES),
                               vf32_splat(weights[at * r->taps + tap]), sum);
            WN_FOR_UNROLLED (lane, LANES)
                to[lane][at * r->output.strides[1]] = sum[lane];
        }
    }
    return WN_OK;
}

static wn_status add_step(const wn_problem *problem, unsigned unfit, wn_step step, wn_plan_builder *plan) {
    for (int i = WN_RESAMPLE_STARTS; i <= WN_RESAMPLE_WEIGHTS; i++)
        unfit |= wn_is_dense(&problem->inputs[i]) ? 0 : WN_INPUT_BIT(i);
    if (unfit)
        return wn_need_dense(plan, unfit);
    const resample r = {problem->inputs[WN_RESAMPLE_X], problem->outputs[0],
                        wn_dim(&problem->inputs[WN_RESAMPLE_WEIGHTS], 1)};
    step.params = &r;
    step.params_size = sizeof r;
    for (int i = 0; i < problem->input_count; i++)
        step.buffers[i] = wn_input(plan, i);
    step.buffers[WN_RESAMPLE_RESULT] = wn_output(plan, 0);
    return wn_add_step(plan, &step);
}

static wn_status prepare_rows(const wn_problem *problem, const int *knobs, wn_plan_builder *plan) {
    (void)knobs;
    const int64_t *dims = problem->outputs[0].shape.dims, taps = wn_dim(&problem->inputs[WN_RESAMPLE_WEIGHTS], 1);
    const double cycles = (double)(dims[0] * dims[1]) * (3 * (double)taps + wn_blend_cycles((double)taps, dims[2]));
    const wn_step step = {run_rows, dims[0] * dims[1], .thread_scratch = (size_t)taps * sizeof(wn_term),
                          .cycles = cycles};
    return add_step(problem, wn_spaced_operands(problem), step, plan);
}

static wn_status prepare_lanes(const wn_problem *problem, const int *knobs, wn_plan_builder *plan) {
    (void)knobs;
    const int64_t *dims = problem->outputs[0].shape.dims, taps = wn_dim(&problem->inputs[WN_RESAMPLE_WEIGHTS], 1);
    const int64_t length = wn_dim(problem->inputs, 1), units = wn_ceil_div(dims[0] * dims[2], LANES);
    const double cycles = (double)units * ((double)(LANES * (40 + length + dims[1])) + 3 * (double)(dims[1] * taps));
    return add_step(problem, 0,
                    (wn_step){run_lanes, units, .thread_scratch = (size_t)length * sizeof(vf32), .cycles = cycles},
                    plan);
}

SIMD_VARIANT(resample_rows, "resample", .prepare = prepare_rows);
SIMD_VARIANT(resample_lanes, "resample", .prepare = prepare_lanes);
