/* Layer norm in three passes over a row that stays in the first cache. The variance is taken around the mean: a
 * difference of squares would be one pass fewer, but cancels where the mean is large. */
#include "ops/axes.h"
#include "variants/simd/vector.h"

typedef struct layer_norm {
    wn_lines lines;
    float epsilon;
} layer_norm;

static vf32 sum_of_squares(const float *from, int64_t length, vf32 mean) {
    vf32 sums[4] = {0};
    int64_t i = 0;
    for (; i + 4 * LANES <= length; i += 4 * LANES) {
        WN_FOR_UNROLLED (v, 4) {
            const vf32 centred = vf32_load(from + i + v * LANES) - mean;
            sums[v] = vf32_fma(centred, centred, sums[v]);
        }
    }
    for (; i < length; i += LANES) {
        const vf32 centred = vf32_keep_first(vf32_load_some(from + i, length - i) - mean, length - i, 0);
        sums[0] = vf32_fma(centred, centred, sums[0]);
    }
    return vf32_fold(vf32_add, (sums[0] + sums[1]) + (sums[2] + sums[3]));
}

typedef struct row {
    const float *from, *scale, *bias;
    float *to;
    vf32 mean, factor;
} row;

WN_INLINE void normalize(const row *r, int64_t i, int64_t lanes) {
    vf32 value = (vf32_load_some(r->from + i, lanes) - r->mean) * r->factor;
    if (r->scale)
        value *= vf32_load_some(r->scale + i, lanes);
    if (r->bias)
        value += vf32_load_some(r->bias + i, lanes);
    vf32_store_some(r->to + i, value, lanes);
}

static wn_status run(const wn_work *work, int64_t begin, int64_t end) {
    const layer_norm *p = work->params;
    const int64_t length = wn_dim(&p->lines.along, 0);
    for (int64_t line = begin; line < end; line++) {
        row r = {(const float *)work->buffers[0] + wn_offset_of(&p->lines.across, line), work->buffers[1],
                 work->buffers[2], (float *)work->buffers[3] + wn_offset_of(&p->lines.output_across, line)};
        r.mean = vf32_fold_array(vf32_add, 0, r.from, length) / (float)length;
        r.factor = 1 / vf32_sqrt(sum_of_squares(r.from, length, r.mean) / (float)length + p->epsilon);
        int64_t i = 0;
        for (; i + LANES <= length; i += LANES)
            normalize(&r, i, LANES);
        if (i < length)
            normalize(&r, i, length - i);
    }
    return WN_OK;
}

static wn_status prepare(const wn_problem *problem, const int *knobs, wn_plan_builder *plan) {
    (void)knobs;
    if (wn_spaced_operands(problem))
        return wn_need_dense(plan, wn_spaced_operands(problem));
    const layer_norm p = {wn_lines_of(problem), problem->attributes[0].floats[0]};
    const int64_t rows = wn_elements(&p.lines.across);
    return wn_add_step(
        plan, &(wn_step){.run = run,
                         .units = rows,
                         WN_PARAMS(p),
                         .buffers = {wn_input(plan, 0), wn_input(plan, 1), wn_input(plan, 2), wn_output(plan, 0)},
                         .cycles = (double)rows * (70 + 4.5 * wn_vector_count(wn_dim(&p.lines.along, 0)))});
}

SIMD_VARIANT(layer_norm, "layer_norm", .prepare = prepare);
