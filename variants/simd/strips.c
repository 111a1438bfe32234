#include "variants/simd/strips.h"

#define MOST_OUTPUTS 168 /* in a strip */
#define MOST_POINTERS (1 << 20)

static void point_at_row(const wn_strips *s, const float *row, int64_t first, const float *padding,
                         const float **pointers) {
    const int64_t pitch = s->pitch, pixel = s->x.strides[2], end = wn_min(pitch, s->window.x.in - first);
    int64_t i = 0;
    for (; i < pitch && first + i < 0; i++)
        pointers[i] = padding;
#pragma omp simd
    for (int64_t inside = i; inside < end; inside++)
        pointers[inside] = row + (first + inside) * pixel;
    for (i = wn_max(i, end); i < pitch; i++)
        pointers[i] = padding;
}

static size_t padding_bytes(const wn_strips *s) {
    return wn_align((size_t)s->channels * sizeof(float));
}

static int64_t pixel_offset(const wn_operand *operand, int64_t image, const wn_strip *strip) {
    return image * operand->strides[0] + strip->y * operand->strides[1] + strip->x * operand->strides[2];
}

static wn_status run(const wn_work *work, int64_t begin, int64_t end) {
    const wn_strips *s = work->params;
    const wn_window *w = &s->window;
    float *padding = work->scratch;
    const float **pointers = (const float **)((char *)work->scratch + padding_bytes(s));
    for (int64_t i = 0; i < s->channels; i += LANES)
        vf32_store(padding + i, vf32_splat(s->padding));

    const int64_t per_row = wn_ceil_div(w->x.out, s->length);
    const float *residual = work->buffers[WN_RESIDUAL];
    for (int64_t unit = begin; unit < end; unit++) {
        const int64_t image = unit / per_row / w->y.out;
        wn_strip strip = {pointers, s->pitch, .y = unit / per_row % w->y.out, .x = unit % per_row * s->length,
                          .weights = work->buffers[WN_WEIGHTS]};
        strip.ys = wn_taps_inside(&w->y, strip.y);
        strip.count = wn_min(s->length, w->x.out - strip.x);
        strip.target =
            (wn_target){(float *)work->buffers[WN_RESULT] + pixel_offset(&s->output, image, &strip),
                        work->buffers[WN_BIAS], residual ? residual + pixel_offset(&s->residual, image, &strip) : NULL,
                        s->output.strides[2], s->residual.strides[2]};
        for (int64_t ky = strip.ys.first; ky < strip.ys.end; ky++)
            point_at_row(s,
                         (const float *)work->buffers[WN_SOURCE] + image * s->x.strides[0] +
                             wn_tap_position(&w->y, strip.y, ky) * s->x.strides[1],
                         wn_tap_position(&w->x, strip.x, 0), padding, pointers + (ky - strip.ys.first) * s->pitch);
        s->kernel(s, &strip);
        wn_activate_stored(&s->finish, &strip.target, strip.count, s->channels);
    }
    return WN_OK;
}

wn_status wn_add_strips(const wn_problem *problem, wn_strips *strips, wn_plan_builder *plan) {
    const unsigned unfit =
        wn_spaced_operands(problem) | (wn_is_dense(&problem->inputs[WN_WEIGHTS]) ? 0 : WN_INPUT_BIT(WN_WEIGHTS));
    if (unfit)
        return wn_need_dense(plan, unfit);
    const wn_window w = strips->window = wn_window_of(problem);
    strips->x = problem->inputs[WN_SOURCE];
    strips->residual = problem->inputs[WN_RESIDUAL];
    strips->output = problem->outputs[0];
    strips->channels = wn_dim(&strips->x, 3);
    strips->length = wn_round_up(wn_ceil_div(w.x.out, wn_ceil_div(w.x.out, MOST_OUTPUTS)), strips->group);
    strips->pitch = (strips->length - 1) * w.x.stride + (w.x.taps - 1) * w.x.dilation + 1;
    if (strips->pitch > MOST_POINTERS / w.y.taps)
        return wn_decline(plan, "has too large a window");

    const int64_t pointers = strips->pitch * w.y.taps;
    const int64_t units = wn_dim(&strips->x, 0) * w.y.out * wn_ceil_div(w.x.out, strips->length);
    const double vectors = (double)strips->length * wn_vector_count(strips->channels);
    const double unit_cycles = 120 + 0.4 * (double)pointers + vectors * (strips->cycles + strips->finish.cycles);
    return wn_add_step(plan, &(wn_step){.run = run,
                                        .units = units,
                                        WN_PARAMS(*strips),
                                        .buffers = WN_EPILOGUE_BUFFERS(plan, wn_input(plan, WN_WEIGHTS)),
                                        .thread_scratch = padding_bytes(strips) + (size_t)pointers * sizeof(float *),
                                        .cycles = (double)units * unit_cycles});
}
