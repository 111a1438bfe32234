/* Convolutions as products whose rows are output pixels. Nothing is unfolded: the three variants differ in how they
 * point the tiles at the image. */
#include "variants/simd/gemm.h"

/* Declines, or describes all but where the rows are. Each group is a matrix of the batch. */
static wn_status describe(const wn_problem *problem, wn_plan_builder *plan, wn_gemm *gemm, wn_operand *matrices) {
    const wn_operand *x = &problem->inputs[WN_SOURCE], *weights = &problem->inputs[WN_WEIGHTS];
    const wn_operand *residual = &problem->inputs[WN_RESIDUAL], *output = problem->outputs;
    const int64_t groups = problem->attributes[WN_GROUPS].ints[0], channels = wn_dim(weights, 3);
    const int64_t columns = wn_dim(weights, 0) / groups, depth = wn_elements(weights) / wn_dim(weights, 0);
    *gemm = (wn_gemm){.rows = wn_elements(output) / wn_dim(output, 3),
                      .columns = columns,
                      .depth = channels,
                      .a_strides = {x->strides[0], x->strides[1], x->strides[2]},
                      .window = wn_window_of(problem),
                      .finish = wn_finish_of(problem)};
    unsigned unfit = wn_spaced_operands(problem) | (wn_is_dense(weights) ? 0 : WN_INPUT_BIT(WN_WEIGHTS));
    if (!wn_merged_stride(output, 0, 3, &gemm->batch.stride))
        unfit |= WN_OUTPUT_BIT(0);
    if (wn_is_present(residual) && !wn_merged_stride(residual, 0, 3, &gemm->batch.addend_stride))
        unfit |= WN_INPUT_BIT(WN_RESIDUAL);
    if (unfit)
        return wn_need_dense(plan, unfit);
    for (int i = 0; i <= WN_RESULT; i++)
        gemm->batch.operands[i] =
            (wn_operand){WN_F32, .shape = {1, {groups}}, .strides = {i == WN_SOURCE ? channels : columns}};
    *matrices = (wn_operand){WN_F32, .shape = {3, {groups, depth, columns}}, .strides = {columns * depth, 1, depth}};
    return WN_OK;
}

/* Output pixels that are neighbours in one row of one image. */
typedef struct pixel_run {
    const float *image;
    int64_t y;
    wn_range xs;
    const float **pointers; /* those of segment 0 */
} pixel_run;

/* The run that starts `done` rows into a block. */
static pixel_run run_at(const wn_gemm *g, const wn_row_block *block, int64_t done) {
    const int64_t row = (block->first + done) / g->window.x.out, x = (block->first + done) % g->window.x.out;
    return (pixel_run){block->a + row / g->window.y.out * g->a_strides[0],
                       row % g->window.y.out,
                       {x, wn_min(g->window.x.out, x + block->count - done)},
                       block->pointers + done};
}

/* The image's row under tap ky; NULL in the padding. */
static const float *row_under(const wn_gemm *g, const pixel_run *run, int64_t ky) {
    const int64_t y = wn_tap_position(&g->window.y, run->y, ky);
    return y >= 0 && y < g->window.y.in ? run->image + y * g->a_strides[1] : NULL;
}

/* 1x1: the image already is the matrix. */

static wn_status prepare_pointwise(const wn_problem *problem, const int *knobs, wn_plan_builder *plan) {
    const wn_window w = wn_window_of(problem);
    if (w.y.taps * w.x.taps != 1 || w.y.stride * w.x.stride != 1 || w.y.in != w.y.out || w.x.in != w.x.out)
        return wn_decline(plan, "needs a 1x1 window with no stride or padding");
    wn_gemm gemm;
    wn_operand matrices;
    WN_TRY(describe(problem, plan, &gemm, &matrices));
    if (!wn_merged_stride(&problem->inputs[WN_SOURCE], 0, 3, &gemm.a_strides[0]))
        return wn_decline(plan, "needs evenly spaced pixels");
    gemm.locate = wn_locate_rows;
    gemm.segments = 1;
    gemm.locate_cycles = 1;
    WN_TRY(wn_choose_blocking(&gemm, knobs, plan));
    const wn_step step = wn_gemm_step(&gemm, &matrices, plan);
    return wn_add_step(plan, &step);
}

SIMD_VARIANT(conv2d_1x1, "conv2d", .knobs = WN_LIST(wn_gemm_knobs), .prepare = prepare_pointwise);

/* Indirect: a segment is one tap's channels, and a tap in the padding points at zeros. It takes any convolution. */

static void locate_taps(const wn_gemm *g, const wn_row_block *block) {
    const wn_window_axis across = g->window.x;
    const int64_t pixel = g->a_strides[2];
    const float *zeros = block->zeros;
    for (int64_t done = 0; done < block->count;) {
        const pixel_run run = run_at(g, block, done);
        const float **pointers = run.pointers;
        for (int64_t ky = 0; ky < g->window.y.taps; ky++) {
            const float *row = row_under(g, &run, ky);
            const uint64_t width = row ? (uint64_t)across.in : 0;
            for (int64_t kx = 0; kx < across.taps; kx++, pointers += block->count) {
                int64_t x = wn_tap_position(&across, run.xs.first, kx);
                for (int64_t i = 0; i < run.xs.end - run.xs.first; i++, x += across.stride)
                    pointers[i] = (uint64_t)x < width ? row + x * pixel : zeros;
            }
        }
        done += run.xs.end - run.xs.first;
    }
}

static wn_status prepare_indirect(const wn_problem *problem, const int *knobs, wn_plan_builder *plan) {
    wn_gemm gemm;
    wn_operand matrices;
    WN_TRY(describe(problem, plan, &gemm, &matrices));
    gemm.locate = locate_taps;
    gemm.segments = gemm.window.y.taps * gemm.window.x.taps;
    gemm.spare_floats = 1;
    gemm.locate_cycles = 2 + 2 * (double)gemm.segments;
    WN_TRY(wn_choose_blocking(&gemm, knobs, plan));
    const wn_step step = wn_gemm_step(&gemm, &matrices, plan);
    return wn_add_step(plan, &step);
}

SIMD_VARIANT(conv2d_indirect, "conv2d", .knobs = WN_LIST(wn_gemm_knobs), .prepare = prepare_indirect);

/* Direct: a segment is a whole row of the window, read straight from the image, which suits few channels. Only a window
 * that hangs over the left or right edge is copied. */

static const float *copy_window_row(const wn_gemm *g, const float *row, int64_t x, float **spare) {
    const wn_range taps = wn_taps_inside(&g->window.x, x);
    const int64_t channels = g->depth / g->window.x.taps;
    float *copy = *spare;
    *spare += g->depth;
    memset(copy, 0, (size_t)g->depth * sizeof *copy);
    if (taps.end > taps.first)
        memcpy(copy + taps.first * channels, row + wn_tap_position(&g->window.x, x, taps.first) * channels,
               (size_t)((taps.end - taps.first) * channels) * sizeof *copy);
    return copy;
}

static void locate_window_rows(const wn_gemm *g, const wn_row_block *block) {
    const wn_range interior = wn_interior(&g->window.x);
    const int64_t channels = g->depth / g->window.x.taps, step = g->window.x.stride * channels;
    const int64_t pad = g->window.x.pad * channels;
    float *spare = block->spare;
    for (int64_t done = 0; done < block->count;) {
        const pixel_run run = run_at(g, block, done);
        const int64_t left = wn_min(interior.first, run.xs.end), right = wn_min(interior.end, run.xs.end);
        for (int64_t ky = 0; ky < g->window.y.taps; ky++) {
            const float *row = row_under(g, &run, ky), **pointer = run.pointers + ky * block->count;
            int64_t x = run.xs.first;
            for (; row && x < left; x++)
                *pointer++ = copy_window_row(g, row, x, &spare);
            for (; row && x < right; x++)
                *pointer++ = row + (x * step - pad);
            for (; x < run.xs.end; x++)
                *pointer++ = row ? copy_window_row(g, row, x, &spare) : block->zeros;
        }
        done += run.xs.end - run.xs.first;
    }
}

static wn_status prepare_direct(const wn_problem *problem, const int *knobs, wn_plan_builder *plan) {
    const wn_window w = wn_window_of(problem);
    if (w.x.taps == 1 || w.x.dilation != 1 || problem->attributes[WN_GROUPS].ints[0] != 1)
        return wn_decline(plan, "needs one group, and a window that is wider than 1 and not dilated along rows");
    wn_gemm gemm;
    wn_operand matrices;
    WN_TRY(describe(problem, plan, &gemm, &matrices));
    if (w.x.in > 1 && gemm.a_strides[2] != gemm.depth)
        return wn_need_dense(plan, WN_INPUT_BIT(WN_SOURCE));
    gemm.locate = locate_window_rows;
    gemm.segments = w.y.taps;
    gemm.depth *= w.x.taps;
    WN_TRY(wn_choose_blocking(&gemm, knobs, plan));
    const wn_range interior = wn_interior(&w.x);
    const int64_t edges = w.x.out - (interior.end - interior.first), rows = wn_block_rows(&gemm);
    gemm.spare_floats = 1 + wn_min(rows, (rows / w.x.out + 2) * edges) * gemm.segments * gemm.depth;
    gemm.locate_cycles =
        2 + (double)gemm.segments * (1 + (double)edges / (double)w.x.out * (50 + 0.5 * (double)gemm.depth));
    const wn_step step = wn_gemm_step(&gemm, &matrices, plan);
    return wn_add_step(plan, &step);
}

SIMD_VARIANT(conv2d_direct, "conv2d", .knobs = WN_LIST(wn_gemm_knobs), .prepare = prepare_direct);
