/* Depthwise 3x3 and 5x5 that keep all taps of a vector of channels in registers, and slide along the row. Each input is
 * loaded once per row of outputs, and meets the taps of every output that it lies under. */
#include "variants/simd/strips.h"

#define MOST_TAPS 5

typedef struct form {
    int taps, stride;
    bool whole; /* no lane is past the channels */
} form;

/* sum[0] belongs to the next output, and the others to those after it. */
typedef struct slider {
    vf32 taps[MOST_TAPS][MOST_TAPS], bias, sum[MOST_TAPS];
    const float *rows[MOST_TAPS];
    int64_t steps[MOST_TAPS]; /* a row in the padding is one pixel, with a step of 0 */
    int64_t column, width, lanes;
} slider;

WN_INLINE int open_sums(form f) {
    return (f.taps + f.stride - 1) / f.stride;
}

/* Takes in the columns that complete the next output, and returns that. */
WN_INLINE vf32 slide(form f, bool at_edge, slider *s) {
    WN_FOR_UNROLLED (i, f.stride) {
        if (at_edge && (uint64_t)s->column++ >= (uint64_t)s->width)
            continue;
        WN_FOR_UNROLLED (ky, f.taps) {
            const vf32 input = vf32_load_some(s->rows[ky], f.whole ? LANES : s->lanes);
            s->rows[ky] += s->steps[ky];
            WN_FOR_UNROLLED (j, open_sums(f)) {
                const int64_t kx = f.taps - f.stride + i - j * f.stride;
                if (kx >= 0)
                    s->sum[j] = vf32_fma(input, s->taps[ky][kx], s->sum[j]);
            }
        }
    }
    const vf32 result = s->sum[0];
    WN_FOR_UNROLLED (j, open_sums(f))
        s->sum[j] = j + 1 < open_sums(f) ? s->sum[j + 1] : s->bias;
    return result;
}

/* What all vectors of a strip share. Outputs up to `inner` take in no column of the padding. */
typedef struct course {
    const float *rows[MOST_TAPS];
    int64_t steps[MOST_TAPS], column, inner;
} course;

WN_INLINE void convolve_vector(form f, const wn_strips *p, const wn_strip *strip, const course *c, int64_t channel) {
    const int64_t lanes = f.whole ? LANES : p->channels - channel, stride = strip->target.stride;
    slider s = {.column = c->column, .width = p->window.x.in, .lanes = lanes};
    s.bias = strip->target.bias ? vf32_load_some(strip->target.bias + channel, lanes) : vf32_splat(0);
    const float *tap = strip->weights + channel;
    WN_FOR_UNROLLED (ky, f.taps) {
        s.rows[ky] = c->rows[ky] + channel;
        s.steps[ky] = c->steps[ky];
        s.sum[ky] = s.bias;
        WN_FOR_UNROLLED (kx, f.taps) {
            s.taps[ky][kx] = vf32_load_some(tap, lanes);
            tap += p->channels;
        }
    }
    WN_FOR_UNROLLED (i, open_sums(f) - 1)
        slide(f, true, &s);
    const vf32 low = vf32_splat(p->finish.low), high = vf32_splat(p->finish.high);
    float *to = strip->target.to + channel;
#pragma GCC unroll 3
    for (int64_t left = c->inner; left > 0; left--, to += stride)
        vf32_store_some(to, vf32_at_most(vf32_at_least(slide(f, false, &s), low), high), lanes);
    s.column += c->inner * f.stride;
    for (int64_t left = strip->count - c->inner; left > 0; left--, to += stride)
        vf32_store_some(to, vf32_at_most(vf32_at_least(slide(f, true, &s), low), high), lanes);
}

WN_INLINE void convolve_strip(form f, const wn_strips *p, const wn_strip *strip) {
    const wn_window *w = &p->window;
    const int64_t start = wn_tap_position(&w->x, strip->x, 0), pixel = p->x.strides[2];
    course c = {.column = start + f.taps - (int64_t)open_sums(f) * f.stride};
    c.inner = wn_min(wn_max(w->x.in - start - f.taps + f.stride, 0) / f.stride, strip->count);
    const int64_t first = wn_min(wn_max(c.column, 0), w->x.in - 1) * pixel;
    WN_FOR_UNROLLED (ky, f.taps) {
        const bool inside = ky >= strip->ys.first && ky < strip->ys.end;
        c.rows[ky] = inside ? wn_image_row(strip->image, wn_tap_position(&w->y, strip->y, ky)) + first : strip->padding;
        c.steps[ky] = inside ? pixel : 0;
    }
    int64_t channel = 0;
    for (f.whole = true; channel + LANES <= p->channels; channel += LANES)
        convolve_vector(f, p, strip, &c, channel);
    f.whole = false;
    if (channel < p->channels)
        convolve_vector(f, p, strip, &c, channel);
}

/* 5x5 leaves no register for the bias and the clamp, which only AVX-512 can take straight from memory. */
#if REGISTERS >= 32 && LANES == 16
#define EACH_FORM(X) X(3, 1) X(3, 2) X(5, 1) X(5, 2)
#else
#define EACH_FORM(X) X(3, 1) X(3, 2)
#endif

#define DEFINE(taps, stride)                                                                                           \
    static void convolve_##taps##_##stride(const wn_strips *p, const wn_strip *strip) {                                \
        convolve_strip((form){taps, stride}, p, strip);                                                                \
    }
EACH_FORM(DEFINE)

wn_strips wn_held_taps_strips(const wn_problem *problem) {
#define LIST(taps, stride) {{taps, stride}, convolve_##taps##_##stride},
    static const struct {
        form f;
        void (*kernel)(const wn_strips *p, const wn_strip *strip);
    } kernels[] = {EACH_FORM(LIST)};
    const wn_window w = wn_window_of(problem);
    const double taps = (double)w.x.taps * (double)w.y.taps;
    wn_strips strips = {.cycles = FMA_CYCLES * (taps + 2) + 0.15 * (double)(w.x.stride * w.y.taps) +
                                  (10 + taps) / (double)w.x.out,
                        .finish = wn_finish_of(problem)};
    if (w.y.taps != w.x.taps || w.x.dilation != 1 || w.x.pad > w.x.taps - w.x.stride ||
        wn_is_present(&problem->inputs[WN_RESIDUAL]) ||
        wn_dim(problem->outputs, 3) != wn_dim(&problem->inputs[WN_SOURCE], 3))
        return strips;
    for (size_t i = 0; i < WN_COUNT(kernels); i++)
        if (kernels[i].f.taps == w.x.taps && kernels[i].f.stride == w.x.stride)
            strips.kernel = kernels[i].kernel;
    return strips;
}

static wn_status prepare(const wn_problem *problem, const int *knobs, wn_plan_builder *plan) {
    (void)knobs;
    wn_strips strips = wn_held_taps_strips(problem);
    if (!strips.kernel)
        return wn_decline(plan, "needs a square window that its registers hold, with a stride of 1 or 2, no dilation "
                                "along rows, one output per channel and no residual");
    return wn_add_strips(problem, &strips, plan);
}

SIMD_VARIANT(depthwise_held, "depthwise_conv2d", .prepare = prepare);
