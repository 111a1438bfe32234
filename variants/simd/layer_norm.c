/* Layer norm in three passes over a row that stays in the first cache. The variance is taken around the mean: a
 * difference of squares would be one pass fewer, but cancels where the mean is large. RMS norm skips the first. */
#include <math.h>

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

/* Each pass ends in a long chain of dependent steps. So it takes several rows in turn, which the core overlaps. */
#define MOST_ROWS 8
#define BATCH_FLOATS 1536

typedef struct row {
    const float *from;
    float *to;
    float mean, factor;
} row;

WN_INLINE void normalize(const row *r, const float *scale, const float *bias, int64_t i, int64_t lanes) {
    vf32 value = (vf32_load_some(r->from + i, lanes) - r->mean) * r->factor;
    if (scale && bias)
        value = vf32_fma(value, vf32_load_some(scale + i, lanes), vf32_load_some(bias + i, lanes));
    else if (scale)
        value *= vf32_load_some(scale + i, lanes);
    else if (bias)
        value += vf32_load_some(bias + i, lanes);
    vf32_store_some(r->to + i, value, lanes);
}

WN_INLINE void normalize_row(row r, const float *scale, const float *bias, int64_t length) {
    int64_t i = 0;
#pragma GCC unroll 2
    for (; i + LANES <= length; i += LANES)
        normalize(&r, scale, bias, i, LANES);
    if (i < length)
        normalize(&r, scale, bias, i, length - i);
}

WN_INLINE float sum_of(vf32_term *term, const row *r, int64_t length) {
    return vf32_fold_terms(vf32_add, 0, term, vf32_splat(r->mean), r->from, length)[0];
}

/* In a row that hardly varies, the mean's own error would pass for the deviation. */
static float squares_around_better_mean(row *r, int64_t length) {
    r->mean += sum_of(distance, r, length) / (float)length;
    return sum_of(squared_distance, r, length);
}

static wn_status run(const wn_work *work, int64_t begin, int64_t end) {
    const layer_norm *p = work->params;
    const float *scale = work->buffers[1], *bias = work->buffers[2];
    const int64_t length = wn_dim(&p->lines.along, 0), batch = wn_min(wn_ceil_div(BATCH_FLOATS, length), MOST_ROWS);
    for (int64_t first = begin; first < end; first += batch) {
        row rows[MOST_ROWS], *const last = rows + wn_min(batch, end - first);
        for (row *r = rows; r < last; r++) {
            const int64_t line = first + (r - rows);
            *r = (row){(const float *)work->buffers[0] + wn_offset_of(&p->lines.across, line),
                       (float *)work->buffers[3] + wn_offset_of(&p->lines.output_across, line)};
            r->mean = p->centred ? sum_of(vf32_itself, r, length) / (float)length : 0;
        }
        for (row *r = rows; r < last; r++) {
            float squares = sum_of(squared_distance, r, length);
            if (squares < r->mean * r->mean * (float)length * 0x1p-12F)
                squares = squares_around_better_mean(r, length);
            r->factor = 1 / sqrtf(squares / (float)length + p->epsilon);
        }
        for (const row *r = rows; r < last; r++) {
            if (scale && bias)
                normalize_row(*r, scale, bias, length);
            else
                normalize_row(*r, scale, scale ? NULL : bias, length);
        }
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
                         .cycles = (double)rows * (40 + 4 * wn_vector_count(wn_dim(&p.lines.along, 0)))});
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
