/* grid_sample, with vectors along the channels. A unit is a run of points in one row of the grid. */
#include "ops/sampling.h"
#include "variants/simd/blend.h"
#include "variants/simd/widened.h"

#define RUN 128

typedef struct sampler {
    wn_operand x, grid, output;
    wn_grid_axis axes[3]; /* width, height, depth */
    int coordinates;
} sampler;

static void sample_anywhere(const sampler *s, const float *image, const float *point, float *to) {
    wn_taps taps[3];
    taps[2].count = 1;
    taps[2].index[0] = 0;
    taps[2].weight[0] = 1;
    for (int i = 0; i < s->coordinates; i++)
        wn_grid_taps(&s->axes[i], point[i * wn_stride(&s->grid, -1)], &taps[i]);
    wn_term rows[16], columns[4];
    wn_blend blend = {{rows}, {columns, taps[0].count}, wn_dim(&s->x, -1)};
    for (int x = 0; x < taps[0].count; x++)
        columns[x] = (wn_term){taps[0].index[x] * wn_stride(&s->x, -2), (float)taps[0].weight[x]};
    for (int z = 0; z < taps[2].count; z++)
        for (int y = 0; y < taps[1].count; y++)
            rows[blend.rows.count++] =
                (wn_term){taps[2].index[z] * s->x.strides[1] + taps[1].index[y] * wn_stride(&s->x, -3),
                          (float)(taps[2].weight[z] * taps[1].weight[y])};
    wn_blend_sum(&blend, image, to);
}

WN_INLINE void blend_four(int64_t lanes, const float *corner, int64_t right, int64_t below, const float *weights,
                          float *to) {
    const vf32 top = vf32_fma(vf32_load_some(corner + right, lanes), vf32_splat(weights[1]),
                              vf32_load_some(corner, lanes) * weights[0]);
    const vf32 bottom = vf32_fma(vf32_load_some(corner + below + right, lanes), vf32_splat(weights[3]),
                                 vf32_load_some(corner + below, lanes) * weights[2]);
    vf32_store_some(to, top + bottom, lanes);
}

/* The usual case: a linear sample with four pixels of an image around it. False for a point that has not. */
WN_INLINE bool sample_inside(const sampler *s, int64_t channels, const float *image, const float *point, float *to) {
    const double x = ((double)point[0] + 1) * s->axes[0].scale + s->axes[0].offset;
    const double y = ((double)point[s->grid.strides[3]] + 1) * s->axes[1].scale + s->axes[1].offset;
    if (!(x >= 0 && x < (double)(s->axes[0].size - 1) && y >= 0 && y < (double)(s->axes[1].size - 1)))
        return false;
    const float dx = (float)(x - (double)(int64_t)x), dy = (float)(y - (double)(int64_t)y);
    const float weights[] = {(1 - dy) * (1 - dx), (1 - dy) * dx, dy * (1 - dx), dy * dx};
    const int64_t right = s->x.strides[2], below = s->x.strides[1];
    const float *corner = image + (int64_t)y * below + (int64_t)x * right;
    int64_t i = 0;
    for (; i + LANES <= channels; i += LANES)
        blend_four(LANES, corner + i, right, below, weights, to + i);
    if (i < channels)
        blend_four(channels - i, corner + i, right, below, weights, to + i);
    return true;
}

static bool is_bilinear(const sampler *s) {
    return s->coordinates == 2 && s->axes[0].mode == WN_GRID_LINEAR;
}

static wn_status run(const wn_work *work, int64_t begin, int64_t end) {
    const sampler *s = work->params;
    const int64_t width = wn_dim(&s->grid, -2), per_row = wn_ceil_div(width, RUN), channels = wn_dim(&s->x, -1);
    const int64_t rows = wn_elements(&s->grid) / s->coordinates / width / wn_dim(&s->grid, 0);
    const bool bilinear = is_bilinear(s);
    for (int64_t unit = begin; unit < end; unit++) {
        const int64_t row = unit / per_row, first = unit % per_row * RUN;
        const float *image = (const float *)work->buffers[0] + row / rows * s->x.strides[0];
        const float *points = (const float *)work->buffers[1] + wn_outer_offset(&s->grid, s->coordinates, row);
        float *outputs = (float *)work->buffers[2] + wn_outer_offset(&s->output, s->coordinates, row);
        for (int64_t i = first; i < wn_min(first + RUN, width); i++) {
            const float *point = points + i * wn_stride(&s->grid, -2);
            float *to = outputs + i * wn_stride(&s->output, -2);
            if (!bilinear || !sample_inside(s, channels, image, point, to))
                sample_anywhere(s, image, point, to);
        }
    }
    return WN_OK;
}

static wn_status prepare(const wn_problem *problem, const int *knobs, wn_plan_builder *plan) {
    (void)knobs;
    const unsigned unfit = wn_spaced_operands(problem) & ~WN_INPUT_BIT(1);
    if (unfit)
        return wn_need_dense(plan, unfit);
    sampler s = {problem->inputs[0], problem->inputs[1], problem->outputs[0],
                 .coordinates = (int)wn_dim(&problem->inputs[1], -1)};
    for (int i = 0; i < s.coordinates; i++)
        s.axes[i] = wn_grid_axis_of(problem, i);
    const int64_t points = wn_elements(&s.grid) / s.coordinates, width = wn_dim(&s.grid, -2);
    const double taps = wn_problem_cost(problem).operations / 2 / (double)wn_elements(&s.output);
    const double point_cycles = (is_bilinear(&s) ? 0 : 30 * s.coordinates) + wn_blend_cycles(taps, wn_dim(&s.x, -1));
    return wn_add_step(plan, &(wn_step){.run = run,
                                        .units = points / width * wn_ceil_div(width, RUN),
                                        WN_PARAMS(s),
                                        .buffers = {wn_input(plan, 0), wn_input(plan, 1), wn_output(plan, 0)},
                                        .cycles = (double)points * point_cycles});
}

SIMD_VARIANT(grid_sample, "grid_sample", .prepare = prepare);
WIDENED_VARIANT(grid_sample);
