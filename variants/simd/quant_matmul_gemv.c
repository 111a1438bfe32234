/* A few rows against packed codes, which are widened in registers and never stored. Per block, the sum of x times the
 * codes meets the scale, and the sum of x the offset. A unit is a panel. */
#include "variants/simd/fold.h"
#include "variants/simd/quant_weights.h"

#define MOST_ROWS 4
#define CHAINS 4

/* A thread's copy of a row of x: each block padded as the codes are, and then the sum of each block. */
static int64_t staged_floats(const wn_quant_product *p) {
    return p->sizes.blocks * (p->groups * WN_GROUP + 1);
}

static void stage_row(const wn_quant_product *p, const float *x, bool with_sums, float *to) {
    const int64_t padded = p->groups * WN_GROUP;
    float *sums = to + p->sizes.blocks * padded;
    for (int64_t block = 0; block < p->sizes.blocks; block++, to += padded) {
        const int64_t first = block * p->sizes.block, count = wn_min(p->sizes.block, p->sizes.depth - first);
        for (int64_t i = 0; i < padded; i += LANES)
            vf32_store(to + i, i < count ? vf32_load_some(x + first + i, count - i) : vf32_splat(0));
        sums[block] = with_sums ? vf32_fold_array(vf32_add, 0, to, padded)[0] : 0;
    }
}

WN_INLINE vf32 multiply_panel(int bits, const wn_quant_product *p, wn_quant_panel panel, const float *x) {
    const float *x_sums = x + p->sizes.blocks * p->groups * WN_GROUP;
    vf32 total = vf32_splat(0);
    for (int64_t block = 0; block < p->sizes.blocks; block++) {
        vf32 sum[CHAINS] = {0};
        for (int64_t group = 0; group < p->groups; group++, panel.words += bits, x += WN_GROUP)
            WN_FOR_UNROLLED (i, WN_GROUP)
                sum[i % CHAINS] = vf32_fma(vf32_splat(x[i]), wn_unpack_code(bits, panel.words, i), sum[i % CHAINS]);
        total = vf32_fma((sum[0] + sum[1]) + (sum[2] + sum[3]), panel.scales[block], total);
        if (panel.offsets)
            total = vf32_fma(vf32_splat(x_sums[block]), panel.offsets[block], total);
    }
    return total;
}

static wn_status run(const wn_work *work, int64_t begin, int64_t end) {
    const wn_quant_product *p = work->params;
    float *staged = work->scratch;
    for (int64_t row = 0; row < p->sizes.rows; row++)
        stage_row(p, (const float *)work->buffers[WN_SOURCE] + row * p->x_stride, work->buffers[WN_QUANT_OFFSETS],
                  staged + row * staged_floats(p));
    for (int64_t unit = begin; unit < end; unit++) {
        const wn_quant_panel panel = wn_quant_panel_at(p, work->buffers, unit);
        for (int64_t row = 0; row < p->sizes.rows; row++) {
            float sums[LANES];
            vf32_store(sums, WN_WITH_BITS(p->sizes.bits, multiply_panel, p, panel, staged + row * staged_floats(p)));
            const wn_target target = wn_target_at(wn_quant_target(p, work->buffers), row, unit * LANES);
            wn_finish_row(&p->finish, &target, sums, wn_min(LANES, p->sizes.columns - unit * LANES));
        }
    }
    return WN_OK;
}

static wn_status prepare(const wn_problem *problem, const int *knobs, wn_plan_builder *plan) {
    (void)knobs;
    if (wn_row_count(problem->outputs) > MOST_ROWS)
        return wn_decline(plan, "needs at most 4 rows");
    wn_quant_product p;
    WN_TRY(wn_quant_product_of(problem, plan, &p));
    const int64_t panels = wn_ceil_div(p.sizes.columns, LANES);
    const double per_panel = 40 + p.finish.cycles + (double)staged_floats(&p) * (1 + FMA_CYCLES);
    wn_step step = {.run = run,
                    .units = panels,
                    WN_PARAMS(p),
                    .thread_scratch = (size_t)(p.sizes.rows * staged_floats(&p)) * sizeof(float),
                    .cycles = (double)(p.sizes.rows * panels) * per_panel};
    WN_TRY(wn_pack_quant_weights(problem, plan, &step));
    return wn_add_step(plan, &step);
}

SIMD_VARIANT(quant_matmul_gemv, "quant_matmul", .prepare = prepare);
