/* Quantises rows in two passes: the extremes, and then the codes. It divides, because a product with the reciprocal
 * would round some ties the other way. A unit is a row. */
#include "ops/quant_matmul.h"
#include "variants/simd/fold.h"
#include "variants/simd/staging.h"

#define PIECE INT64_C(256)

/* Returns the sum of the codes. Adding 1.5 * 2^23 rounds to an integer, and leaves that in the low bits. */
static int32_t encode(const float *x, int64_t count, const wn_levels *levels, int8_t *codes) {
    const vf32 rounder = vf32_splat(0x1.8p23F);
    vi32 sums = {0};
    for (int64_t first = 0; first < count; first += PIECE) {
        const int64_t length = wn_min(PIECE, count - first);
        vi32 piece[PIECE / LANES];
        for (int64_t i = 0; i < length; i += LANES) {
            const vf32 steps = (vf32_load_some(x + first + i, length - i) - levels->lowest) / levels->scale;
            const vf32 level = vf32_select(steps > 0, vf32_at_most(steps, vf32_splat(255)), vf32_splat(0));
            piece[i / LANES] = (vi32)(vf32_keep_first(level, length - i, 128) + rounder) - (vi32)rounder - 128;
            sums += piece[i / LANES];
        }
        wn_from_i32(WN_I8, (const int32_t *)piece, codes + first, length);
    }
    int32_t sum = 0;
    for (int64_t lane = 0; lane < LANES; lane++)
        sum += sums[lane];
    return sum;
}

static wn_status run(const wn_work *work, int64_t begin, int64_t end) {
    const wn_problem *p = work->params;
    const int64_t count = wn_dim(p->inputs, -1);
    for (int64_t row = begin; row < end; row++) {
        const float *x = wn_staged_row(wn_nth_row(p->inputs, work->buffers[0], row), work->scratch, count);
        const wn_levels levels = wn_levels_between(vf32_fold_array(vf32_smaller, INFINITY, x, count)[0],
                                                   vf32_fold_array(vf32_larger, -INFINITY, x, count)[0]);
        void *to[4];
        for (int i = 0; i < 4; i++)
            to[i] = wn_nth_row(&p->outputs[i], work->buffers[1 + i], row).data;
        *(int32_t *)to[WN_DYNAMIC_SUMS] = encode(x, count, &levels, to[WN_DYNAMIC_CODES]);
        *(float *)to[WN_DYNAMIC_SCALES] = levels.scale;
        *(float *)to[WN_DYNAMIC_OFFSETS] = levels.offset;
    }
    return WN_OK;
}

static wn_status prepare(const wn_problem *problem, const int *knobs, wn_plan_builder *plan) {
    (void)knobs;
    if (wn_stride(problem->outputs, -1) != 1)
        return wn_need_dense(plan, WN_OUTPUT_BIT(WN_DYNAMIC_CODES));
    const int64_t rows = wn_row_count(problem->inputs), count = wn_dim(problem->inputs, -1);
    wn_step step = {.run = run,
                    .units = rows,
                    WN_PARAMS(*problem),
                    .thread_scratch = wn_needs_staging(problem->inputs) ? (size_t)count * sizeof(float) : 0,
                    .cycles =
                        (double)rows * (80 + wn_staging_cycles(problem->inputs, count) + 10 * wn_vector_count(count))};
    wn_pass_operands(problem, plan, &step);
    return wn_add_step(plan, &step);
}

SIMD_TYPED_VARIANT(dynamic_quantize, "dynamic_quantize", WN_DTYPES_STAGED, .prepare = prepare);
