/* 3x3 convolutions by Winograd's F(2,3) and F(4,3), which need 2.25 and 4 times fewer multiplications for 1.8 and 4
 * times the weights. One step transforms the input's tiles, a child multiplies at each position of a tile, and a last
 * step transforms back. F(4,3) interpolates at 0, +-1/sqrt(2), +-sqrt(2) and infinity, which rounds less than +-1 and
 * +-2. */
#include "ops/window.h"
#include "variants/simd/finish.h"

#define MAX_TILE 4
#define MAX_SPAN (MAX_TILE + 2)
#define LEAST_CHANNELS 16
#define MAX_SCRATCH_BYTES (64 << 20)
#define NEAR 0.707106781F
#define FAR 1.41421356F

/* Transforms along one line, whose elements are `step` apart on both sides. */

WN_INLINE void transform_taps(int64_t tile, const vf32 *g, vf32 *u, int64_t step) {
    const vf32 first = g[0], middle = g[step], last = g[2 * step];
    u[0] = first;
    u[(tile + 1) * step] = last;
    if (tile == 2) {
        u[step] = (first + last + middle) / 2;
        u[2 * step] = (first + last - middle) / 2;
        return;
    }
    u[step] = (first + last / 2 + middle * NEAR) / -1.5F;
    u[2 * step] = (first + last / 2 - middle * NEAR) / -1.5F;
    u[3 * step] = (first + last * 2 + middle * FAR) / 6;
    u[4 * step] = (first + last * 2 - middle * FAR) / 6;
}

WN_INLINE vf32 plus_times(vf32 a, float factor, vf32 b) {
    return vf32_fma(vf32_splat(factor), b, a);
}

WN_INLINE void transform_input(int64_t tile, const vf32 d[MAX_SPAN], vf32 *v, int64_t step) {
    if (tile == 2) {
        v[0] = d[0] - d[2];
        v[step] = d[2] + d[1];
        v[2 * step] = d[2] - d[1];
        v[3 * step] = d[3] - d[1];
        return;
    }
    const vf32 near_even = plus_times(d[4], -2, d[2]), near_odd = plus_times(d[3], -2, d[1]);
    const vf32 far_even = plus_times(d[4], -0.5F, d[2]), far_odd = plus_times(d[3], -0.5F, d[1]);
    v[0] = plus_times(d[0] + d[4], -2.5F, d[2]);
    v[step] = plus_times(near_even, NEAR, near_odd);
    v[2 * step] = plus_times(near_even, -NEAR, near_odd);
    v[3 * step] = plus_times(far_even, FAR, far_odd);
    v[4 * step] = plus_times(far_even, -FAR, far_odd);
    v[5 * step] = plus_times(d[1] + d[5], -2.5F, d[3]);
}

WN_INLINE void transform_back(int64_t tile, const vf32 m[MAX_SPAN], vf32 *y, int64_t step) {
    const vf32 near_even = m[1] + m[2], near_odd = m[1] - m[2];
    if (tile == 2) {
        y[0] = m[0] + near_even;
        y[step] = near_odd + m[3];
        return;
    }
    const vf32 far_even = m[3] + m[4], far_odd = m[3] - m[4];
    y[0] = m[0] + near_even + far_even;
    y[step] = plus_times(near_odd * NEAR, FAR, far_odd);
    y[2 * step] = plus_times(near_even * 0.5F, 2, far_even);
    y[3 * step] = plus_times(plus_times(m[5], NEAR / 2, near_odd), FAR * 2, far_odd);
}

/* The packing: weights [O,3,3,C] become [position,C,O]. A unit is a channel, and the one parameter is the tile. */

static size_t transformed_bytes(const wn_pack_layout *layout) {
    const int64_t span = layout->params[0] + 2;
    return wn_dense_bytes(&layout->source) / 9 * (size_t)(span * span);
}

static int64_t channel_count(const wn_pack_layout *layout) {
    return wn_dim(&layout->source, 3);
}

static void transform_weights(const wn_pack_layout *layout, const void *source, void *target, int64_t begin,
                              int64_t end) {
    const wn_operand *w = &layout->source;
    const int64_t tile = layout->params[0], span = tile + 2, outputs = wn_dim(w, 0), channels = wn_dim(w, 3);
    for (int64_t c = begin; c < end; c++) {
        for (int64_t o = 0; o < outputs; o += LANES) {
            vf32 u[MAX_SPAN][MAX_SPAN] = {0};
            for (int64_t lane = 0; lane < wn_min(LANES, outputs - o); lane++)
                WN_FOR_UNROLLED (tap, 9)
                    u[tap / 3][tap % 3][lane] =
                        ((const float *)source)[(o + lane) * w->strides[0] + tap / 3 * w->strides[1] +
                                                tap % 3 * w->strides[2] + c * w->strides[3]];
            for (int64_t x = 0; x < 3; x++)
                transform_taps(tile, (vf32 *)u + x, (vf32 *)u + x, MAX_SPAN);
            for (int64_t y = 0; y < span; y++) {
                transform_taps(tile, u[y], u[y], 1);
                for (int64_t x = 0; x < span; x++)
                    vf32_store_some((float *)target + ((y * span + x) * channels + c) * outputs + o, u[y][x],
                                    outputs - o);
            }
        }
    }
}

/* The steps. A unit is a tile; transformed tensors are [position,tile,channel]. */

typedef struct winograd {
    int64_t tile, down, across; /* outputs along a tile's side; tiles along an image's */
    wn_window window;
    wn_operand x, residual, output;
    wn_operand factors, products; /* the child's */
    wn_finish finish;
} winograd;

/* Where a tile's first output lies. */
typedef struct corner {
    int64_t image, y, x;
} corner;

static corner corner_of(const winograd *p, int64_t unit) {
    return (corner){unit / p->across / p->down, unit / p->across % p->down * p->tile, unit % p->across * p->tile};
}

static int64_t offset_of(const wn_operand *operand, corner at) {
    return at.image * operand->strides[0] + at.y * operand->strides[1] + at.x * operand->strides[2];
}

WN_INLINE void transform_channels(int64_t tile, int64_t lanes, const float *const *pixels, int64_t channel, float *to,
                                  int64_t plane) {
    const int64_t span = tile + 2;
    vf32 half[MAX_SPAN * MAX_SPAN], line[MAX_SPAN], result[MAX_SPAN];
    for (int64_t y = 0; y < span; y++) {
        WN_FOR_UNROLLED (x, span)
            line[x] = vf32_load_some(pixels[y * span + x] + channel, lanes);
        transform_input(tile, line, half + y, MAX_SPAN);
    }
    for (int64_t x = 0; x < span; x++) {
        transform_input(tile, half + x * MAX_SPAN, result, 1);
        WN_FOR_UNROLLED (y, span)
            vf32_store(to + (y * span + x) * plane + channel, result[y]);
    }
}

WN_INLINE void transform_tiles(int64_t tile, const wn_work *work, int64_t begin, int64_t end) {
    const winograd *p = work->params;
    const int64_t span = tile + 2, channels = wn_dim(&p->x, 3), plane = p->factors.strides[0];
    const float *zeros = memset(work->scratch, 0, (size_t)channels * sizeof(float));
    for (int64_t unit = begin; unit < end; unit++) {
        const corner first = corner_of(p, unit);
        const float *pixels[MAX_SPAN * MAX_SPAN];
        for (int64_t i = 0; i < span * span; i++) {
            const corner at = {first.image, first.y + i / span - p->window.y.pad, first.x + i % span - p->window.x.pad};
            const bool inside = at.y >= 0 && at.y < p->window.y.in && at.x >= 0 && at.x < p->window.x.in;
            pixels[i] = inside ? (const float *)work->buffers[0] + offset_of(&p->x, at) : zeros;
        }
        float *to = (float *)work->buffers[1] + unit * p->factors.strides[1];
        int64_t channel = 0;
        for (; channel + LANES <= channels; channel += LANES)
            transform_channels(tile, LANES, pixels, channel, to, plane);
        if (channel < channels)
            transform_channels(tile, channels - channel, pixels, channel, to, plane);
    }
}

/* The products stand where the source would. A tile's sums go through the thread's scratch, as [y,x,output]. */
WN_INLINE void restore_tiles(int64_t tile, const wn_work *work, int64_t begin, int64_t end) {
    const winograd *p = work->params;
    const int64_t span = tile + 2, outputs = wn_dim(&p->output, 3);
    const int64_t plane = p->products.strides[0], pitch = p->products.strides[1];
    const float *residual = work->buffers[WN_RESIDUAL];
    float *sums = work->scratch;
    for (int64_t unit = begin; unit < end; unit++) {
        const float *from = (const float *)work->buffers[WN_SOURCE] + unit * pitch;
        for (int64_t o = 0; o < outputs; o += LANES) {
            vf32 half[MAX_TILE * MAX_SPAN], line[MAX_SPAN], result[MAX_TILE];
            for (int64_t x = 0; x < span; x++) {
                WN_FOR_UNROLLED (y, span)
                    line[y] = vf32_load(from + (y * span + x) * plane + o);
                transform_back(tile, line, half + x, MAX_SPAN);
            }
            for (int64_t y = 0; y < tile; y++) {
                transform_back(tile, half + y * MAX_SPAN, result, 1);
                WN_FOR_UNROLLED (x, tile)
                    vf32_store(sums + (y * tile + x) * pitch + o, result[x]);
            }
        }
        corner at = corner_of(p, unit);
        const int64_t width = wn_min(tile, p->window.x.out - at.x);
        for (int64_t y = 0; y < tile && at.y < p->window.y.out; y++, at.y++) {
            const wn_target target = {(float *)work->buffers[WN_RESULT] + offset_of(&p->output, at),
                                      work->buffers[WN_BIAS], residual ? residual + offset_of(&p->residual, at) : NULL,
                                      p->output.strides[2], p->residual.strides[2]};
            wn_store_sums(&target, p->finish.low, p->finish.high, sums + y * tile * pitch, pitch, width, outputs);
            wn_activate_stored(&p->finish, &target, width, outputs);
        }
    }
}

#define STEP(name, body)                                                                                               \
    static wn_status name(const wn_work *work, int64_t begin, int64_t end) {                                           \
        if (((const winograd *)work->params)->tile == 2)                                                               \
            body(2, work, begin, end);                                                                                 \
        else                                                                                                           \
            body(4, work, begin, end);                                                                                 \
        return WN_OK;                                                                                                  \
    }

STEP(run_transform, transform_tiles)
STEP(run_restore, restore_tiles)

/* Planning */

/* Rows hold whole vectors of any ISA, so that all ISAs ask for the same child. Planes lie an odd number of cache lines
 * apart, or a tile's positions would all fall into one set of the cache. */
static wn_operand transformed_operand(int64_t positions, int64_t tiles, int64_t channels) {
    const int64_t line = WN_ALIGNMENT / sizeof(float), pitch = wn_round_up(channels, line);
    return (wn_operand){WN_F32, .shape = {3, {positions, tiles, channels}},
                        .strides = {tiles * pitch | line, pitch, 1}};
}

static double bytes_of(const wn_operand *transformed) {
    return (double)wn_dim(transformed, 0) * (double)transformed->strides[0] * sizeof(float);
}

static const char *misfit(const wn_problem *problem, const wn_window *w) {
    const wn_operand *weights = &problem->inputs[WN_WEIGHTS];
    if (w->y.taps != 3 || w->x.taps != 3 || w->y.stride * w->x.stride * w->y.dilation * w->x.dilation != 1 ||
        problem->attributes[WN_GROUPS].ints[0] != 1)
        return "needs one group, and a 3x3 window with no stride or dilation";
    /* Its rounding errors are those of a whole tile, which a sum of very few terms would show. */
    for (int side = 0; side < 4; side++)
        if (problem->attributes[WN_PAD].ints[side] > 1)
            return "needs at most 1 pixel of padding";
    if (wn_dim(weights, 3) < LEAST_CHANNELS || w->y.in < 2 || w->x.in < 2)
        return "needs at least 16 channels and 2x2 pixels";
    return weights->constant ? NULL : "needs constant weights";
}

static wn_status prepare(const wn_problem *problem, const int *knobs, wn_plan_builder *plan) {
    static const wn_packing packing = {"winograd", transformed_bytes, channel_count, transform_weights};
    const wn_window w = wn_window_of(problem);
    if (misfit(problem, &w))
        return wn_decline(plan, misfit(problem, &w));
    if (wn_spaced_operands(problem))
        return wn_need_dense(plan, wn_spaced_operands(problem));
    winograd p = {knobs[0],
                  wn_ceil_div(w.y.out, knobs[0]),
                  wn_ceil_div(w.x.out, knobs[0]),
                  w,
                  problem->inputs[0],
                  problem->inputs[WN_RESIDUAL],
                  problem->outputs[0],
                  .finish = wn_finish_of(problem)};
    const int64_t positions = (p.tile + 2) * (p.tile + 2), tiles = wn_dim(&p.x, 0) * p.down * p.across;
    const int64_t channels = wn_dim(&p.x, 3), outputs = wn_dim(&p.output, 3);
    p.factors = transformed_operand(positions, tiles, channels);
    p.products = transformed_operand(positions, tiles, outputs);
    if (bytes_of(&p.factors) + bytes_of(&p.products) > MAX_SCRATCH_BYTES)
        return wn_decline(plan, "would need too much memory for the transformed image");

    const wn_buffer factors = wn_scratch(plan, (size_t)bytes_of(&p.factors));
    const wn_buffer products = wn_scratch(plan, (size_t)bytes_of(&p.products));
    const double each = (double)(tiles * positions);
    wn_add_step(plan, &(wn_step){run_transform,
                                 tiles,
                                 WN_PARAMS(p),
                                 {wn_input(plan, WN_SOURCE), factors},
                                 .thread_scratch = (size_t)channels * sizeof(float),
                                 .cycles = each * (6 + 3 * wn_vector_count(channels)) + 0.1 * bytes_of(&p.factors)});

    wn_problem child;
    WN_TRY(wn_start_child(plan, "matmul", &child));
    child.inputs[WN_SOURCE] = p.factors;
    child.inputs[WN_WEIGHTS] = wn_dense(WN_F32, 3, (const int64_t[]){positions, channels, outputs});
    child.outputs[0] = p.products;
    const wn_pack_layout layout = {problem->inputs[WN_WEIGHTS], {p.tile}};
    const wn_buffer operands[WN_MAX_INPUTS] = {factors, wn_pack(plan, WN_WEIGHTS, &packing, &layout)};
    WN_TRY(wn_add_child(plan, &child, operands, &products));

    wn_step last = {run_restore,
                    tiles,
                    WN_PARAMS(p),
                    WN_EPILOGUE_BUFFERS(plan, (wn_buffer){0}),
                    .thread_scratch = (size_t)(p.tile * p.tile * p.products.strides[1]) * sizeof(float),
                    .cycles = each * (6 + (4 + p.finish.cycles / 2) * wn_vector_count(outputs)) +
                              0.1 * bytes_of(&p.products)};
    last.buffers[WN_SOURCE] = products;
    return wn_add_step(plan, &last);
}

static const wn_knob knobs[] = {{"tile", WN_VALUES(2, 4)}};

SIMD_VARIANT(conv2d_winograd, "conv2d", .knobs = WN_LIST(knobs), .prepare = prepare);
