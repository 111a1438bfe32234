#include "variants/simd/gemm.h"

#include <math.h>

#include "variants/simd/panels.h"

enum { VECTORS, BLOCK, DEPTH };

const wn_knob wn_gemm_knobs[3] = {{"vectors", WN_TILE_WIDTHS, .keeps_order = true},
                                  {"block", WN_VALUES(24, 96, 384), .keeps_order = true},
                                  {"depth", WN_VALUES(0, 256, 768)}};

void wn_locate_rows(const wn_gemm *gemm, const wn_row_block *block) {
    const int64_t stride = gemm->a_strides[0] * gemm->element_size, count = block->count;
    const char *first = block->a + block->first * stride;
    const void **pointers = block->pointers;
    for (int64_t r = 0; r < count; r++)
        pointers[r] = first + r * stride;
}

/* Running */

/* Slices are groups of segments while there are no more of them than segments, and else equal cuts of each segment. */
static void aim_at_slice(const wn_gemm *g, int64_t slice, const float *const *pointers, const float *panel,
                         int64_t width, wn_tiles *tiles) {
    int64_t segment;
    if (g->slices <= g->segments) {
        segment = wn_split(g->segments, g->slices, slice);
        tiles->segments = wn_split(g->segments, g->slices, slice + 1) - segment;
        tiles->a_offset = 0;
        tiles->depth = g->depth;
    } else {
        const int64_t cuts = g->slices / g->segments;
        segment = slice / cuts;
        tiles->segments = 1;
        tiles->a_offset = wn_split(g->depth, cuts, slice % cuts);
        tiles->depth = wn_split(g->depth, cuts, slice % cuts + 1) - tiles->a_offset;
    }
    tiles->a = pointers + segment * tiles->a_pitch;
    tiles->b = panel + (segment * g->depth + tiles->a_offset) * width;
}

/* Tiles differ in height by at most one, so none is left with too few sums to hide the latency of a multiply-add.
 * Between them they fetch the packed weights that come next. */
static void run_unit(const wn_gemm *g, const wn_row_block *block, const float *b, wn_target target, wn_range slices,
                     int64_t first_column) {
    const int64_t columns = wn_min(g->vectors * LANES, g->columns - first_column);
    const int64_t vectors = wn_ceil_div(columns, LANES), width = vectors * LANES;
    const int64_t count = wn_ceil_div(block->count, WN_TILE_ROWS(vectors));
    const int64_t height = block->count / count, taller = block->count % count;
    wn_tiles tiles = {.a_pitch = block->count,
                      .columns = columns,
                      .ahead_step = (size_t)wn_min(wn_ceil_div(width * (int64_t)sizeof *b, count), WN_ALIGNMENT)};
    target = wn_target_at(target, block->first, first_column);
    for (int64_t slice = slices.first; slice < slices.end; slice++) {
        aim_at_slice(g, slice, (const float *const *)block->pointers, b + first_column * g->segments * g->depth, width,
                     &tiles);
        tiles.ahead = (uintptr_t)(tiles.b + tiles.segments * tiles.depth * width);
        tiles.target =
            slice == slices.first ? target : (wn_target){target.to, NULL, target.to, target.stride, target.stride};
        tiles.low = slice + 1 == slices.end ? g->finish.low : -INFINITY;
        tiles.high = slice + 1 == slices.end ? g->finish.high : INFINITY;
        tiles.count = taller;
        if (taller)
            wn_multiply_tiles(&tiles, height + 1, vectors);
        tiles.count = count - taller;
        wn_multiply_tiles(&tiles, height, vectors);
    }
    wn_activate_stored(&g->finish, &target, block->count, columns);
}

/* A thread's scratch holds the pointers, a segment of zeros, and locate's spare floats. */
static size_t pointer_bytes(const wn_gemm *g) {
    return wn_align((size_t)(g->segments * wn_block_rows(g)) * sizeof(float *));
}

void wn_gemm_run(const wn_gemm *gemm, const float *a, const float *b, const wn_target *target, wn_range slices,
                 void *scratch, wn_range units) {
    float *zeros = (float *)((char *)scratch + pointer_bytes(gemm));
    wn_row_block block = {.a = (const char *)a, .pointers = scratch, .zeros = zeros};
    if (gemm->spare) {
        memset(zeros, 0, (size_t)gemm->depth * sizeof *zeros);
        block.spare = (char *)(zeros + gemm->depth);
    }
    for (int64_t unit = units.first; unit < units.end;) {
        const int64_t index = unit / gemm->panels;
        block.first = wn_split(gemm->rows, gemm->blocks, index);
        block.count = wn_split(gemm->rows, gemm->blocks, index + 1) - block.first;
        gemm->locate(gemm, &block);
        for (int64_t panel = unit % gemm->panels; panel < gemm->panels && unit < units.end; panel++, unit++)
            run_unit(gemm, &block, b, *target, slices, panel * gemm->vectors * LANES);
    }
}

static wn_status run(const wn_work *work, int64_t begin, int64_t end) {
    const wn_gemm *g = work->params;
    const int64_t each = g->blocks * g->panels;
    for (int64_t index = begin / each; index * each < end; index++) {
        const wn_target target = wn_batch_target(&g->batch, work, index);
        wn_gemm_run(g, wn_batch_data(&g->batch, work, WN_SOURCE, index),
                    wn_batch_data(&g->batch, work, WN_WEIGHTS, index), &target, (wn_range){0, g->slices}, work->scratch,
                    (wn_range){wn_max(begin - index * each, 0), wn_min(end - index * each, each)});
    }
    return WN_OK;
}

/* Planning */

static int64_t slices_for(const wn_gemm *g, int64_t depth) {
    if (depth == 0)
        return 1;
    const int64_t most = depth + depth / 2; /* a thin last slice costs more than a thick one */
    if (g->depth > most)
        return g->segments * wn_ceil_div(g->depth, most);
    return wn_ceil_div(g->segments, most / g->depth);
}

wn_status wn_choose_blocking(wn_gemm *gemm, const int *knobs, wn_plan_builder *plan) {
    gemm->vectors = knobs[VECTORS];
    gemm->panels = wn_ceil_div(gemm->columns, gemm->vectors * LANES);
    gemm->blocks = wn_ceil_div(gemm->rows, knobs[BLOCK]);
    gemm->block_rows = wn_ceil_div(gemm->rows, gemm->blocks);
    gemm->element_size = sizeof(float);
    gemm->slices = slices_for(gemm, knobs[DEPTH]);
    if (gemm->vectors > wn_ceil_div(gemm->columns, LANES))
        return wn_decline(plan, "has a panel wider than the problem");
    if (knobs[BLOCK] != wn_gemm_knobs[BLOCK].values[0] && gemm->rows <= knobs[BLOCK] / 4)
        return wn_decline(plan, "has a block taller than the problem");
    if (knobs[DEPTH] && gemm->slices == 1)
        return wn_decline(plan, "has a slice deeper than the problem");
    return WN_OK;
}

/* A step along K takes as long as its multiply-adds, its loads or one multiply-add's latency. */
static double panel_cycles(const wn_gemm *g, int64_t columns) {
    const int64_t vectors = wn_ceil_div(columns, LANES), count = wn_ceil_div(wn_block_rows(g), WN_TILE_ROWS(vectors));
    const double rows = (double)g->rows / (double)(g->blocks * count), sums = rows * (double)vectors;
    const double per_k =
        fmax(fmax(sums * FMA_CYCLES, 4), (rows + (double)vectors + 1) / 2) + 0.02 * (rows + 2 * (double)vectors);
    const double per_pass = 12 + 1.5 * sums + (columns % LANES ? 20 + 4 * sums : 0);
    const double per_tile =
        (double)g->segments * ((double)g->depth * per_k + 2 + rows / 2) + (double)g->slices * per_pass;
    return (double)g->blocks * ((double)count * per_tile + 80 * (double)g->slices) +
           (double)(g->rows * vectors) * g->finish.cycles;
}

/* What has left a cache by the time that it is needed again costs a little per byte, mostly hidden by prefetching. */
static double memory_cycles(const wn_gemm *g, const wn_device *device) {
    const double first = (double)wn_max(device->cache_bytes[0], 32 << 10);
    const double second = (double)wn_max(device->cache_bytes[1], 256 << 10);
    const double row_bytes = (double)(g->segments * g->depth) * sizeof(float);
    const double a_bytes = row_bytes * (double)g->rows, b_bytes = row_bytes * (double)g->columns;
    const double block_bytes = a_bytes / (double)g->blocks / sqrt((double)g->segments); /* windows overlap */
    const double slice_bytes = row_bytes * (double)(g->vectors * LANES) / (double)g->slices;
    const double tiles = (double)g->rows / WN_TILE_ROWS(g->vectors);
    const double output_bytes = (double)(wn_block_rows(g) * g->columns) * sizeof(float);
    return (double)g->blocks * b_bytes * (b_bytes > second / 2 ? 0.03 : 0.004) +
           (double)g->panels * a_bytes *
               (block_bytes > second / 2  ? 0.03
                : block_bytes > first / 2 ? 0.006
                                          : 0) +
           tiles * b_bytes *
               (slice_bytes > second / 4 ? 0.01
                : slice_bytes > first    ? 0.003
                                         : 0) +
           (double)g->blocks * output_bytes * (output_bytes > first ? 0.02 : 0);
}

wn_step wn_gemm_step(wn_gemm *gemm, const wn_operand *matrices, wn_plan_builder *plan) {
    const int64_t width = gemm->vectors * LANES, whole = gemm->columns / width, rest = gemm->columns % width;
    const wn_operand *results = &gemm->batch.operands[WN_RESULT];
    wn_operand packed;
    const wn_buffer weights = wn_pack_panels(plan, matrices, width, LANES, &packed);
    gemm->batch.operands[WN_WEIGHTS] = wn_broadcast(&packed, &results->shape);
    const double cycles = (double)whole * panel_cycles(gemm, width) + (rest ? panel_cycles(gemm, rest) : 0) +
                          (double)gemm->rows * gemm->locate_cycles + memory_cycles(gemm, plan->device);
    const int64_t floats = gemm->spare ? gemm->depth + gemm->spare : 0;
    return (wn_step){.run = run,
                     .units = wn_elements(results) * gemm->blocks * gemm->panels,
                     WN_PARAMS(*gemm),
                     .buffers = WN_EPILOGUE_BUFFERS(plan, weights),
                     .thread_scratch = pointer_bytes(gemm) + (size_t)floats * sizeof(float),
                     .cycles =
                         wn_with_fetching(plan, weights, matrices, (double)wn_elements(results) * (100 + cycles))};
}
