#include "variants/simd/gemm.h"

#include <math.h>

#include "variants/simd/narrow.h"
#include "variants/simd/panels.h"

enum { VECTORS, BLOCK, DEPTH };

const wn_knob wn_gemm_knobs[3] = {{"vectors", WN_TILE_WIDTHS, .keeps_order = true},
                                  {"block", WN_VALUES(24, 96, 384), .keeps_order = true},
                                  {"depth", WN_VALUES(0, 256, 768)}};

const wn_knob wn_narrow_knobs[1] = {{"interleave", WN_VALUES(2, 4)}};

#define NARROW_BLOCK 96
#define TINY_WEIGHTS 2048

void wn_locate_rows(const wn_gemm *gemm, const wn_row_block *block) {
    const int64_t stride = gemm->a_strides[0] * gemm->element_size, count = block->count;
    const char *first = block->a + block->first * stride;
    const void **pointers = block->pointers;
#pragma omp simd
    for (int64_t r = 0; r < count; r++)
        pointers[r] = first + r * stride;
}

/* Running */

/* Slices are groups of segments while there are no more of them than segments, and else equal cuts of each segment. */
static void aim_at_slice(const wn_gemm *g, int64_t slice, const float *const *pointers, const float *panel,
                         int64_t width, wn_tiles *tiles) {
    int64_t segment = 0;
    if (g->slices == 1) {
        tiles->segments = g->segments;
        tiles->a_offset = 0;
        tiles->depth = g->depth;
    } else if (g->slices <= g->segments) {
        segment = wn_split(g->segments, g->slices, slice);
        tiles->segments = wn_split(g->segments, g->slices, slice + 1) - segment;
        tiles->a_offset = 0;
        tiles->depth = g->depth;
    } else {
        const int64_t cuts = wn_div(g->slices, g->segments), cut = wn_mod(slice, cuts);
        segment = wn_div(slice, cuts);
        tiles->segments = 1;
        tiles->a_offset = wn_split(g->depth, cuts, cut);
        tiles->depth = wn_split(g->depth, cuts, cut + 1) - tiles->a_offset;
    }
    tiles->a = pointers + segment * tiles->a_pitch;
    tiles->b = panel + (segment * g->depth + tiles->a_offset) * width;
}

/* What the panels of one block share. */
typedef struct block_run {
    wn_row_block block;
    wn_tiling tiling;
    wn_lookahead next; /* for the next block; with no step where the weights are to be fetched instead */
} block_run;

static void run_unit(const wn_gemm *g, block_run *run, const float *b, wn_target target, wn_range slices,
                     int64_t first_column) {
    const int64_t columns = wn_min(g->vectors * LANES, g->columns - first_column);
    const int64_t vectors = wn_ceil_div(columns, LANES), width = vectors * LANES;
    if (vectors != run->tiling.vectors)
        run->tiling = wn_tiling_of(run->block.count, vectors);
    wn_tiles tiles;
    tiles.a_pitch = run->block.count;
    tiles.columns = columns;
    tiles.ahead = run->next.step ? run->next : wn_look_ahead(NULL, width * (int64_t)sizeof *b, run->tiling.count);
    target = wn_target_at(target, run->block.first, first_column);
    for (int64_t slice = slices.first; slice < slices.end; slice++) {
        aim_at_slice(g, slice, (const float *const *)run->block.pointers, b + first_column * g->segments * g->depth,
                     width, &tiles);
        if (!run->next.step)
            tiles.ahead.address = (uintptr_t)(tiles.b + tiles.segments * tiles.depth * width);
        tiles.far_target = g->far_target && slice == slices.first && !(run->next.step && g->ahead == WN_AHEAD_TARGET);
        tiles.target =
            slice == slices.first ? target : (wn_target){target.to, NULL, target.to, target.stride, target.stride};
        tiles.low = slice + 1 == slices.end ? g->finish.low : -INFINITY;
        tiles.high = slice + 1 == slices.end ? g->finish.high : INFINITY;
        if (g->interleave > 1)
            wn_multiply_narrow(&tiles, g->interleave, run->block.count);
        else
            wn_multiply_tiles(&tiles, &run->tiling);
    }
    run->next.address = tiles.ahead.address;
    wn_activate_stored(&g->finish, &target, run->block.count, columns);
}

/* Spreads the bytes over the block's steps along K. Narrow tiles take half as many. */
static wn_lookahead over_block(const wn_gemm *g, const block_run *run, const void *address, int64_t bytes) {
    return wn_look_ahead(address, bytes * (g->interleave > 1 ? 2 : 1),
                         g->panels * run->tiling.count * g->segments * g->depth);
}

/* Once the weights are in the cache, the tiles fetch for the next block: its target or its rows of A. */
static wn_lookahead next_block(const wn_gemm *g, const block_run *run, const wn_target *target) {
    const wn_row_block *block = &run->block;
    if (g->ahead == WN_AHEAD_SOURCE)
        return over_block(g, run, block->pointers[g->segments * block->count - 1], block->count * g->fresh_bytes);
    const wn_target next = wn_target_at(*target, wn_min(block->first + block->count, g->rows - 1), 0);
    return over_block(g, run, next.addend ? next.addend : next.to, block->count * g->columns * (int64_t)sizeof(float));
}

/* A thread's scratch holds the pointers, a segment of zeros, and locate's spare floats. */
static int64_t spare_pointers(const wn_gemm *g) {
    return g->interleave > 1 ? WN_MAX_ROWS : 0;
}

static size_t pointer_bytes(const wn_gemm *g) {
    return wn_align((size_t)(g->segments * wn_block_rows(g) + spare_pointers(g)) * sizeof(float *));
}

size_t wn_gemm_scratch(const wn_gemm *gemm) {
    return pointer_bytes(gemm) + (size_t)(gemm->spare ? gemm->depth + gemm->spare : 0) * sizeof(float);
}

static wn_row_block start_blocks(const wn_gemm *g, const float *a, void *scratch) {
    float *zeros = (float *)((char *)scratch + pointer_bytes(g));
    if (g->spare)
        memset(zeros, 0, (size_t)g->depth * sizeof *zeros);
    return (wn_row_block){(const char *)a, 0, 0, scratch, zeros, g->spare ? (char *)(zeros + g->depth) : NULL};
}

/* Blocks differ in height by at most one, the taller ones first. */
static void locate_block(const wn_gemm *g, int64_t index, block_run *run) {
    wn_row_block *block = &run->block;
    const int64_t taller = g->rows - g->blocks * (g->block_rows - 1);
    block->first = index * (g->block_rows - 1) + wn_min(index, taller);
    block->count = g->block_rows - (index >= taller);
    run->tiling = index < taller ? g->tiling : wn_tiling_of(block->count, g->vectors);
    g->locate(g, block);
    for (int64_t i = 0; i < spare_pointers(g); i++)
        block->pointers[g->segments * block->count + i] = block->pointers[0];
}

void wn_gemm_run(const wn_gemm *gemm, const float *a, const float *b, const wn_target *target, wn_range slices,
                 void *scratch, wn_range units) {
    block_run run;
    run.block = start_blocks(gemm, a, scratch);
    int64_t index = units.first ? wn_div(units.first, gemm->panels) : 0, panel = units.first - index * gemm->panels;
    for (int64_t unit = units.first; unit < units.end; index++, panel = 0) {
        locate_block(gemm, index, &run);
        const bool weights_are_near = gemm->ahead != WN_AHEAD_WEIGHTS && unit - units.first >= gemm->panels;
        run.next = weights_are_near ? next_block(gemm, &run, target) : (wn_lookahead){0};
        for (; panel < gemm->panels && unit < units.end; panel++, unit++)
            run_unit(gemm, &run, b, *target, slices, panel * gemm->vectors * LANES);
    }
}

void wn_gemm_run_near(const wn_gemm *gemm, const float *a, const float *b, const wn_target *target, wn_stretch ahead,
                      void *scratch) {
    block_run run;
    run.block = start_blocks(gemm, a, scratch);
    locate_block(gemm, 0, &run);
    run.next = over_block(gemm, &run, ahead.data, ahead.count * (int64_t)sizeof(float));
    for (int64_t panel = 0; panel < gemm->panels; panel++)
        run_unit(gemm, &run, b, *target, (wn_range){0, 1}, panel * gemm->vectors * LANES);
}

static wn_status run(const wn_work *work, int64_t begin, int64_t end) {
    const wn_gemm *g = work->params;
    const int64_t each = g->blocks * g->panels;
    for (int64_t index = begin ? wn_div(begin, each) : 0; index * each < end; index++) {
        const wn_target target = wn_batch_target(&g->batch, work, index);
        wn_gemm_run(g, wn_batch_data(&g->batch, work, WN_SOURCE, index),
                    wn_batch_data(&g->batch, work, WN_WEIGHTS, index), &target, (wn_range){0, g->slices}, work->scratch,
                    (wn_range){wn_max(begin - index * each, 0), wn_min(end - index * each, each)});
    }
    return WN_OK;
}

/* A product that is over in a microsecond would spend a fifth of that above. This serves one block of plain rows of one
 * matrix, in one pass, with nothing to fetch. */
static wn_status run_tiny(const wn_work *work, int64_t begin, int64_t end) {
    const wn_gemm *g = work->params;
    const int64_t width = g->vectors * LANES;
    const float *a = work->buffers[WN_SOURCE], **rows = work->scratch;
#pragma omp simd
    for (int64_t r = 0; r < g->rows; r++)
        rows[r] = a + r * g->a_strides[0];
    const wn_target whole = {work->buffers[WN_RESULT], work->buffers[WN_BIAS], work->buffers[WN_RESIDUAL],
                             g->batch.stride, g->batch.addend_stride};
    for (int64_t first = begin * width; first < end * width; first += width) {
        const wn_target target = wn_target_at(whole, 0, first);
        const int64_t columns = wn_min(width, g->columns - first);
        const wn_tiling tiling = columns == width ? g->tiling : wn_tiling_of(g->rows, wn_ceil_div(columns, LANES));
        wn_multiply_tiles(&(wn_tiles){rows,
                                      0,
                                      0,
                                      1,
                                      g->depth,
                                      (const float *)work->buffers[WN_WEIGHTS] + first * g->depth,
                                      columns,
                                      target,
                                      g->finish.low,
                                      g->finish.high,
                                      false,
                                      {(uintptr_t)rows, 0}},
                          &tiling);
        wn_activate_stored(&g->finish, &target, g->rows, columns);
    }
    return WN_OK;
}

/* Planning */

static bool is_tiny(const wn_gemm *g) {
    return g->locate == wn_locate_rows &&
           wn_elements(&g->batch.operands[WN_RESULT]) * g->blocks * g->slices * g->interleave == 1 &&
           g->depth * g->columns <= TINY_WEIGHTS;
}

static int64_t slices_for(const wn_gemm *g, int64_t depth) {
    if (depth == 0)
        return 1;
    const int64_t most = depth + depth / 2; /* a thin last slice costs more than a thick one */
    if (g->depth > most)
        return g->segments * wn_ceil_div(g->depth, most);
    return wn_ceil_div(g->segments, most / g->depth);
}

static void set_blocking(wn_gemm *gemm, int64_t vectors, int64_t interleave, int64_t block, int64_t depth) {
    gemm->vectors = interleave > 1 ? wn_ceil_div(gemm->columns, LANES) : vectors;
    gemm->interleave = interleave;
    gemm->panels = wn_ceil_div(gemm->columns, gemm->vectors * LANES);
    gemm->blocks = wn_ceil_div(gemm->rows, block);
    gemm->block_rows = wn_ceil_div(gemm->rows, gemm->blocks);
    gemm->tiling = wn_tiling_of(gemm->block_rows, gemm->vectors);
    gemm->element_size = sizeof(float);
    gemm->slices = slices_for(gemm, depth);
}

wn_status wn_choose_narrow(wn_gemm *gemm, const int *knobs, wn_plan_builder *plan) {
    if (!wn_is_narrow(gemm->columns, knobs[0]) || gemm->depth < 2 * (int64_t)knobs[0])
        return wn_decline(plan, "needs fewer columns, or longer sums");
    set_blocking(gemm, 1, knobs[0], NARROW_BLOCK, 0);
    return WN_OK;
}

wn_status wn_choose_blocking(wn_gemm *gemm, const int *knobs, wn_plan_builder *plan) {
    set_blocking(gemm, knobs[VECTORS], 1, knobs[BLOCK], knobs[DEPTH]);
    if (gemm->vectors > wn_ceil_div(gemm->columns, LANES))
        return wn_decline(plan, "has a panel wider than the problem");
    if (knobs[BLOCK] != wn_gemm_knobs[BLOCK].values[0] && gemm->rows <= knobs[BLOCK] / 4)
        return wn_decline(plan, "has a block taller than the problem");
    if (knobs[DEPTH] && gemm->slices == 1)
        return wn_decline(plan, "has a slice deeper than the problem");
    return WN_OK;
}

static double panel_cycles(const wn_gemm *g, int64_t columns) {
    const double rows = (double)g->rows / (double)g->block_rows, passes = (double)(g->slices - 1);
    const double tiles = g->interleave > 1
                             ? wn_narrow_cycles(g->block_rows, columns, g->segments, g->depth, g->interleave)
                             : wn_tile_cycles(g->block_rows, columns, g->segments, g->depth);
    return rows * (tiles + 30 + passes * (wn_tile_cycles(g->block_rows, columns, 0, 0) + 80)) +
           wn_activation_cycles(&g->finish, g->rows, columns, columns == g->columns);
}

static double near_cycles(const wn_gemm *g) {
    const int64_t width = g->vectors * LANES, whole = g->columns / width, rest = g->columns % width;
    return (double)whole * panel_cycles(g, width) + (rest ? panel_cycles(g, rest) : 0) +
           (double)g->rows * g->locate_cycles;
}

double wn_block_as_one(wn_gemm *gemm, bool may_be_narrow) {
    double lowest = INFINITY;
    for (int64_t interleave = 1; interleave <= (may_be_narrow ? 4 : 1); interleave *= 2) {
        const int64_t widest = interleave > 1 ? wn_is_narrow(gemm->columns, interleave)
                                              : wn_min(WN_MAX_VECTORS, wn_ceil_div(gemm->columns, LANES));
        for (int64_t vectors = 1; vectors <= widest; vectors++) {
            wn_gemm tried = *gemm;
            set_blocking(&tried, vectors, interleave, gemm->rows, 0);
            if (near_cycles(&tried) < lowest) {
                lowest = near_cycles(&tried);
                *gemm = tried;
            }
        }
    }
    return lowest;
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

static void choose_fetching(wn_gemm *g, const wn_device *device) {
    const int64_t near = wn_max(device->cache_bytes[1], 256 << 10) / 2, row_bytes = g->columns * (int64_t)sizeof(float);
    const bool dense = g->batch.stride == g->columns && g->block_rows * row_bytes <= near / 2;
    g->far_target = g->rows * row_bytes > near;
    g->ahead = WN_AHEAD_WEIGHTS;
    if (g->segments * g->depth * row_bytes > near)
        return;
    if (g->far_target && dense && row_bytes > g->fresh_bytes)
        g->ahead = WN_AHEAD_TARGET;
    else if (g->rows * g->fresh_bytes > near / 2)
        g->ahead = WN_AHEAD_SOURCE;
}

wn_buffer wn_gemm_pack(const wn_gemm *gemm, int input, const wn_operand *matrices, wn_plan_builder *plan,
                       wn_operand *packed) {
    return gemm->interleave > 1 ? wn_pack_narrow(plan, input, matrices, gemm->interleave, gemm->depth, packed)
                                : wn_pack_panels(plan, input, matrices, gemm->vectors * LANES, LANES, packed);
}

wn_step wn_gemm_step(wn_gemm *gemm, const wn_operand *matrices, wn_plan_builder *plan) {
    const wn_operand *results = &gemm->batch.operands[WN_RESULT];
    choose_fetching(gemm, plan->device);
    wn_operand packed;
    const wn_buffer weights = wn_gemm_pack(gemm, WN_WEIGHTS, matrices, plan, &packed);
    gemm->batch.operands[WN_WEIGHTS] = wn_broadcast(&packed, &results->shape);
    const double cycles = near_cycles(gemm) + memory_cycles(gemm, plan->device);
    return (wn_step){.run = is_tiny(gemm) ? run_tiny : run,
                     .units = wn_elements(results) * gemm->blocks * gemm->panels,
                     WN_PARAMS(*gemm),
                     .buffers = WN_EPILOGUE_BUFFERS(plan, weights),
                     .thread_scratch = wn_gemm_scratch(gemm),
                     .cycles =
                         wn_with_fetching(plan, weights, matrices, (double)wn_elements(results) * (100 + cycles))};
}

static wn_status block_panels(const wn_problem *problem, wn_gemm *gemm, const int *knobs, wn_plan_builder *plan) {
    gemm->finish = wn_finish_of(problem);
    return wn_choose_blocking(gemm, knobs, plan);
}

static wn_status block_narrow(const wn_problem *problem, wn_gemm *gemm, const int *knobs, wn_plan_builder *plan) {
    gemm->finish = wn_finish_of(problem);
    return wn_choose_narrow(gemm, knobs, plan);
}

static wn_status add(const wn_problem *problem, wn_gemm *gemm, const wn_operand *matrices, wn_plan_builder *plan) {
    (void)problem;
    const wn_step step = wn_gemm_step(gemm, matrices, plan);
    return wn_add_step(plan, &step);
}

const wn_driver wn_panel_driver = {block_panels, add}, wn_narrow_driver = {block_narrow, add};
