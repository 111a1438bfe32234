/* Layer norm in three passes over a row that stays in the first cache. The variance is taken around the mean: a
 * difference of squares would be one pass fewer, but cancels where the mean is large. RMS norm skips the first. */
#include "ops/axes.h"
#include "variants/simd/fold.h"
#include "variants/simd/widened.h"

typedef struct layer_norm {
    wn_lines lines;
    float epsilon;
    bool centred;
} layer_norm;

WN_INLINE vf32 squared_distance(vf32 x, vf32 mean) {
    return (x - mean) * (x - mean);
}

WN_INLINE vf32 distance(vf32 x, vf32 mean) {
    return x - mean;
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
        if (p->centred)
            r.mean = vf32_fold_array(vf32_add, 0, r.from, length) / (float)length;
        vf32 squares = vf32_fold_terms(vf32_add, 0, squared_distance, r.mean, r.from, length);
        /* In a row that hardly varies, the mean's own error would pass for the deviation. */
        if (squares[0] < r.mean[0] * r.mean[0] * (float)length * 0x1p-12F) {
            r.mean += vf32_fold_terms(vf32_add, 0, distance, r.mean, r.from, length) / (float)length;
            squares = vf32_fold_terms(vf32_add, 0, squared_distance, r.mean, r.from, length);
        }
        r.factor = 1 / vf32_sqrt(squares / (float)length + p->epsilon);
        int64_t i = 0;
        for (; i + LANES <= length; i += LANES)
            normalize(&r, i, LANES);
        if (i < length)
            normalize(&r, i, length - i);
    }
    return WN_OK;
}

static wn_status add_norm(const wn_problem *problem, bool centred, wn_plan_builder *plan) {
    if (wn_spaced_operands(problem))
        return wn_need_dense(plan, wn_spaced_operands(problem));
    const layer_norm p = {wn_lines_of(problem), problem->attributes[0].floats[0], centred};
    const int64_t rows = wn_elements(&p.lines.across);
    return wn_add_step(
        plan, &(wn_step){.run = run,
                         .units = rows,
                         WN_PARAMS(p),
                         .buffers = {wn_input(plan, 0), wn_input(plan, 1), wn_input(plan, 2), wn_output(plan, 0)},
                         .cycles = (double)rows * (70 + 4.5 * wn_vector_count(wn_dim(&p.lines.along, 0)))});
}

static wn_status prepare_layer(const wn_problem *problem, const int *knobs, wn_plan_builder *plan) {
    (void)knobs;
    return add_norm(problem, true, plan);
}

static wn_status prepare_rms(const wn_problem *problem, const int *knobs, wn_plan_builder *plan) {
    (void)knobs;
    return add_norm(problem, false, plan);
}

SIMD_VARIANT(layer_norm, "layer_norm", .prepare = prepare_layer);
SIMD_VARIANT(rms_norm, "rms_norm", .prepare = prepare_rms);
WIDENED_VARIANT(layer_norm);
WIDENED_VARIANT(rms_norm);
