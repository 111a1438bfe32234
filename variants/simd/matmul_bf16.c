/* For fast numerics: a few rows of a against constant weights that are rounded to bf16. With so few rows the weights'
 * way from memory sets the pace, and half of the bytes take half of the time. Products and sums stay f32. */
#include "variants/simd/convert.h"
#include "variants/simd/matmul.h"
#include "variants/simd/panels.h"

#define MOST_ROWS 4
#define PAIRS 4
#define STRIP (LANES * PAIRS * 2)

/* The weights are cut into strips of STRIP columns, padded with zeros, and stored as [strip,K,PAIRS,LANES] words. A
 * word has a weight of one vector in its low half and one of the next in its high half, so each takes one instruction
 * to become an f32 again. */

static int64_t strip_count(const wn_pack_layout *layout) {
    return wn_ceil_div(wn_dim(&layout->source, -1), STRIP);
}

static size_t packed_bytes(const wn_pack_layout *layout) {
    return (size_t)(strip_count(layout) * wn_dim(&layout->source, -2) * STRIP) * sizeof(uint16_t);
}

static void pack(const wn_pack_layout *layout, const void *source, void *target, int64_t begin, int64_t end) {
    const int64_t depth = wn_dim(&layout->source, -2), columns = wn_dim(&layout->source, -1);
    uint32_t *to = (uint32_t *)target + begin * depth * PAIRS * LANES;
    for (int64_t first = begin * STRIP; first < end * STRIP; first += STRIP) {
        uint16_t halves[STRIP] = {0};
        for (int64_t k = 0; k < depth; k++) {
            wn_from_f32(WN_BF16, (const float *)source + k * columns + first, halves, wn_min(STRIP, columns - first));
            for (const uint16_t *low = halves; low < halves + STRIP; low += 2 * LANES, to += LANES)
                EACH (i, LANES)
                    to[i] = low[i] | (uint32_t)low[LANES + i] << 16;
        }
    }
}

static void multiply_strip(const float *a, const float *words, int64_t depth, float *sums) {
    vf32 sum[2 * PAIRS] = {0};
    for (int64_t k = 0; k < depth; k++, words += PAIRS * LANES) {
        const vf32 left = vf32_splat(a[k]);
        WN_FOR_UNROLLED (p, PAIRS) {
            const vu32 pair = (vu32)vf32_load(words + p * LANES);
            sum[2 * p] = vf32_fma(left, (vf32)(pair << 16), sum[2 * p]);
            sum[2 * p + 1] = vf32_fma(left, (vf32)(pair & 0xffff0000U), sum[2 * p + 1]);
        }
    }
    WN_FOR_UNROLLED (v, STRIP / LANES)
        vf32_store(sums + v * LANES, sum[v]);
}

/* A unit is one strip. */
static wn_status run(const wn_work *work, int64_t begin, int64_t end) {
    const wn_gemm *g = work->params;
    const float *a = work->buffers[WN_SOURCE];
    const wn_target matrix = wn_batch_target(&g->batch, work, 0);
    for (int64_t strip = begin; strip < end; strip++) {
        const float *words = (const float *)work->buffers[WN_WEIGHTS] + strip * g->depth * PAIRS * LANES;
        for (int64_t row = 0; row < g->rows; row++) {
            float sums[STRIP];
            multiply_strip(a + row * g->a_strides[0], words, g->depth, sums);
            const wn_target target = wn_target_at(matrix, row, strip * STRIP);
            wn_finish_row(&g->finish, &target, sums, wn_min(STRIP, g->columns - strip * STRIP));
        }
    }
    return WN_OK;
}

static wn_status prepare(const wn_problem *problem, const int *knobs, wn_plan_builder *plan) {
    static const wn_packing packing = {"bf16_strips", packed_bytes, strip_count, pack};
    (void)knobs;
    const wn_operand *b = &problem->inputs[WN_WEIGHTS];
    const wn_gemm g = wn_matmul_gemm(problem);
    /* This also keeps it from Winograd's batches, whose transforms would magnify the rounding. */
    if (!b->constant || g.rows > MOST_ROWS || wn_elements(problem->outputs) != g.rows * g.columns)
        return wn_decline(plan, "needs at most 4 rows and one matrix of constant weights");
    if (wn_spaced_but_weights(problem))
        return wn_need_dense(plan, wn_spaced_but_weights(problem));
    const wn_pack_layout layout = {*b, {STRIP}};
    const wn_buffer weights = wn_pack(plan, WN_WEIGHTS, &packing, &layout);
    const int64_t strips = strip_count(&layout);
    const wn_operand fetched = wn_dense(WN_BF16, 2, (const int64_t[]){g.depth, strips * STRIP});
    /* Beside matmul_gemv, a step along K has more arithmetic and fewer loads, which matter once they miss the cache. */
    const bool cached = (int64_t)wn_dense_bytes(b) <= wn_max(plan->device->cache_bytes[1], 256 << 10);
    const double row_cycles = (double)strips * (60 + (double)g.depth * ((cached ? 3 : 1) + 6 * FMA_CYCLES)) +
                              wn_vector_count(g.columns) * (3 + g.finish.cycles);
    return wn_add_step(plan,
                       &(wn_step){.run = run,
                                  .units = strips,
                                  WN_PARAMS(g),
                                  .buffers = WN_EPILOGUE_BUFFERS(plan, weights),
                                  .cycles = wn_with_fetching(plan, weights, &fetched, (double)g.rows * row_cycles)});
}

SIMD_VARIANT(matmul_bf16, "matmul", .numerics = WN_NUMERICS_FAST, .prepare = prepare);
