/* Many rows against packed codes. A unit decodes one panel of weights into its thread's scratch, and hands that to the
 * f32 tiles with a block of rows. The weights as a whole never exist in f32. */
#include "variants/simd/gemm.h"
#include "variants/simd/quant_weights.h"
#include "variants/simd/widened.h"

typedef struct tiled {
    wn_quant_product product;
    wn_gemm gemm;
} tiled;

/* Fills every `pitch`-th vector. The padding of a block is written too, and then overwritten by the next. */
WN_INLINE void decode(int bits, const wn_quant_product *p, wn_quant_panel panel, vf32 *to, int64_t pitch) {
    for (int64_t block = 0; block < p->sizes.blocks; block++) {
        const vf32 scale = panel.scales[block], offset = panel.offsets ? panel.offsets[block] : vf32_splat(0);
        const int64_t first = block * p->sizes.block, end = wn_min(first + p->sizes.block, p->sizes.depth);
        for (int64_t k = first; k < end; k += WN_GROUP, panel.words += bits) {
            vf32 *row = to + k * pitch;
            WN_FOR_UNROLLED (i, WN_GROUP)
                row[i * pitch] = vf32_fma(wn_unpack_code(bits, panel.words, i), scale, offset);
        }
    }
}

/* A thread's scratch holds the decoded panel, and then the driver's pointers. */
static size_t decoded_bytes(const wn_gemm *g) {
    return wn_align((size_t)((g->depth + WN_GROUP) * g->vectors) * sizeof(vf32));
}

static wn_status run(const wn_work *work, int64_t begin, int64_t end) {
    const tiled *t = work->params;
    const wn_quant_product *p = &t->product;
    wn_gemm one = t->gemm; /* of a single panel */
    one.panels = 1;
    for (int64_t unit = begin; unit < end; unit++) {
        const int64_t block = unit / t->gemm.panels, first = unit % t->gemm.panels * one.vectors;
        one.columns = wn_min(one.vectors * LANES, p->sizes.columns - first * LANES);
        const int64_t vectors = wn_ceil_div(one.columns, LANES);
        for (int64_t v = 0; v < vectors; v++)
            WN_WITH_BITS(p->sizes.bits, decode, p, wn_quant_panel_at(p, work->buffers, first + v),
                         (vf32 *)work->scratch + v, vectors);
        const wn_target target = wn_target_at(wn_quant_target(p, work->buffers), 0, first * LANES);
        wn_gemm_run(&one, work->buffers[WN_SOURCE], work->scratch, &target, (wn_range){0, one.slices},
                    (char *)work->scratch + decoded_bytes(&one), (wn_range){block, block + 1});
    }
    return WN_OK;
}

/* Per k: the decoding; the tiles, whose pace is set by multiply-adds or by loads; and x, where it leaves the cache. */
static double cycles_of(const wn_gemm *g, const wn_device *device) {
    const double rows = (double)wn_block_rows(g), vectors = (double)g->vectors;
    const double tiles = (double)wn_ceil_div(wn_block_rows(g), WN_TILE_ROWS(g->vectors));
    const double products = fmax(fmax(rows * vectors * FMA_CYCLES, 4 * tiles), (rows + tiles * (vectors + 1)) / 2);
    const bool spills = rows * (double)g->depth * sizeof(float) > (double)wn_max(device->cache_bytes[1], 256 << 10) / 2;
    const double per_k = 2 * vectors + products + (spills ? 0.12 * rows : 0);
    return (double)(g->blocks * g->panels) *
           ((double)g->depth * per_k + (double)g->slices * (150 + 2 * rows * vectors) +
            rows * vectors * g->finish.cycles);
}

static wn_status prepare(const wn_problem *problem, const int *knobs, wn_plan_builder *plan) {
    tiled t;
    WN_TRY(wn_quant_product_of(problem, plan, &t.product));
    t.gemm = (wn_gemm){.locate = wn_locate_rows,
                       .rows = t.product.sizes.rows,
                       .columns = t.product.sizes.columns,
                       .segments = 1,
                       .depth = t.product.sizes.depth,
                       .a_strides = {t.product.x_stride},
                       .finish = t.product.finish};
    WN_TRY(wn_choose_blocking(&t.gemm, knobs, plan));
    wn_step step = {.run = run,
                    .units = t.gemm.blocks * t.gemm.panels,
                    WN_PARAMS(t),
                    .thread_scratch =
                        decoded_bytes(&t.gemm) + wn_align((size_t)wn_block_rows(&t.gemm) * sizeof(float *)),
                    .cycles = cycles_of(&t.gemm, plan->device)};
    WN_TRY(wn_pack_quant_weights(problem, plan, &step));
    return wn_add_step(plan, &step);
}

SIMD_VARIANT(quant_matmul_tiles, "quant_matmul", .knobs = WN_LIST(wn_gemm_knobs), .prepare = prepare);
WIDENED_VARIANT(quant_matmul);
