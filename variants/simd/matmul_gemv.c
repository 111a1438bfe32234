/* One row of a at a time, against wide strips of b. With so few rows nothing is reused and b sets the pace, so a
 * constant b is packed to be read in order, and any other is read where it lies. */
#include "variants/simd/matmul.h"
#include "variants/simd/panels.h"

#define MOST_ROWS 4
#define STRIP_VECTORS 8
#define STRIP (STRIP_VECTORS * LANES)

typedef struct gemv {
    wn_gemm gemm;
    bool packed;
    int64_t b_stride; /* between rows, where b is not packed */
} gemv;

/* `last` is how many floats of the last vector may be read. */
WN_INLINE void multiply_strip(int vectors, int64_t last, const float *a, const float *b, int64_t b_stride,
                              int64_t depth, float *sums) {
    vf32 sum[STRIP_VECTORS] = {0};
    for (int64_t k = 0; k < depth; k++) {
        const vf32 left = vf32_splat(a[k]);
        const float *row = b + k * b_stride;
        WN_FOR_UNROLLED (v, vectors)
            sum[v] = vf32_fma(left, vf32_load_some(row + v * LANES, v + 1 < vectors ? LANES : last), sum[v]);
    }
    WN_FOR_UNROLLED (v, vectors)
        vf32_store(sums + v * LANES, sum[v]);
}

/* A narrow strip is taken in pieces of 4, 2 and 1 vectors. */
static void multiply_columns(const float *a, const float *b, int64_t b_stride, int64_t depth, int64_t readable,
                             float *sums) {
    if (readable == STRIP) {
        multiply_strip(STRIP_VECTORS, LANES, a, b, b_stride, depth, sums);
        return;
    }
    for (int64_t i = 0; i < readable;) {
        const int64_t vectors = readable - i >= 4 * LANES ? 4 : readable - i >= 2 * LANES ? 2 : 1;
        if (vectors == 4)
            multiply_strip(4, LANES, a, b + i, b_stride, depth, sums + i);
        else if (vectors == 2)
            multiply_strip(2, LANES, a, b + i, b_stride, depth, sums + i);
        else
            multiply_strip(1, readable - i, a, b + i, b_stride, depth, sums + i);
        i += vectors * LANES;
    }
}

/* A unit is one strip of one matrix. */
static wn_status run(const wn_work *work, int64_t begin, int64_t end) {
    const gemv *p = work->params;
    const wn_gemm *g = &p->gemm;
    for (int64_t unit = begin; unit < end; unit++) {
        const int64_t index = unit / g->panels, first = unit % g->panels * STRIP;
        const int64_t columns = wn_min(STRIP, g->columns - first),
                      readable = p->packed ? wn_round_up(columns, LANES) : columns;
        const float *a = wn_batch_data(&g->batch, work, WN_SOURCE, index);
        const float *b = wn_batch_data(&g->batch, work, WN_WEIGHTS, index) + first * (p->packed ? g->depth : 1);
        for (int64_t row = 0; row < g->rows; row++) {
            float sums[STRIP];
            multiply_columns(a + row * g->a_strides[0], b, p->packed ? readable : p->b_stride, g->depth, readable,
                             sums);
            const wn_target target = wn_target_at(wn_batch_target(&g->batch, work, index), row, first);
            wn_finish_row(&g->finish, &target, sums, columns);
        }
    }
    return WN_OK;
}

static wn_status prepare(const wn_problem *problem, const int *knobs, wn_plan_builder *plan) {
    (void)knobs;
    const wn_operand *b = &problem->inputs[WN_WEIGHTS];
    if (wn_dim(problem->outputs, -2) > MOST_ROWS)
        return wn_decline(plan, "needs at most 4 rows");
    if (wn_spaced_but_weights(problem))
        return wn_need_dense(plan, wn_spaced_but_weights(problem));
    gemv p = {wn_matmul_gemm(problem), b->constant || wn_stride(b, -1) != 1, wn_stride(b, -2)};
    wn_gemm *g = &p.gemm;
    const wn_operand *results = &g->batch.operands[WN_RESULT];
    g->panels = wn_ceil_div(g->columns, STRIP);
    wn_buffer weights = wn_input(plan, WN_WEIGHTS);
    if (p.packed) {
        wn_operand packed;
        weights = wn_pack_panels(plan, b, STRIP, LANES, &packed);
        g->batch.operands[WN_WEIGHTS] = wn_broadcast(&packed, &results->shape);
    }
    const int64_t passes = g->columns / STRIP + __builtin_popcountll((uint64_t)wn_ceil_div(g->columns % STRIP, LANES));
    const double row_cycles = (double)passes * (60 + (double)g->depth * (2 + 6 * FMA_CYCLES)) +
                              wn_vector_count(g->columns) * (3 + g->finish.cycles);
    return wn_add_step(plan, &(wn_step){.run = run,
                                        .units = wn_elements(results) * g->panels,
                                        WN_PARAMS(p),
                                        .buffers = WN_EPILOGUE_BUFFERS(plan, weights),
                                        .cycles = wn_with_fetching(
                                            plan, weights, b, (double)(wn_elements(results) * g->rows) * row_cycles)});
}

SIMD_VARIANT(matmul_gemv, "matmul", .order = WN_GEMM_ORDER, .prepare = prepare);
