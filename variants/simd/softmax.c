/* Softmax and its logarithm. The maximum need not mind NaN: one gives a NaN in the sum, and so in every result of its
 * line. */
#include "ops/axes.h"
#include "variants/simd/fold.h"
#include "variants/simd/functions.h"
#include "variants/simd/widened.h"

static bool takes_logarithm(const wn_problem *problem) {
    return strcmp(problem->op->name, "log_softmax") == 0;
}

/* For the logarithm, the terms that are 1 are counted apart from the others, so a result near 0 keeps its precision. */

WN_INLINE vf32 one_if_largest(vf32 x, vf32 largest) {
    return vf32_select(x - largest == 0, vf32_splat(1), vf32_splat(0));
}

WN_INLINE vf32 lesser_power(vf32 x, vf32 largest) {
    return vf32_exp_of_negative(x - largest) - one_if_largest(x, largest);
}

/* What adding 1 rounds away comes back through the logarithm's slope. */
WN_INLINE vf32 log_of_sum(vf32 lesser, vf32 ones) {
    const vf32 rest = lesser + (ones - 1), sum = 1 + rest;
    return vf32_log(sum) + (rest - (sum - 1)) / sum;
}

/* Along rows: a unit is a line, whose elements are neighbours. */

/* Each pass ends in a long chain of dependent steps. So it takes several rows in turn, which the core overlaps. */
#define MOST_ROWS 8
#define BATCH_FLOATS 2048

/* Stores the powers of a line, and gives their sum. */
WN_INLINE vf32 exponentiate(const float *from, float *to, int64_t length, vf32 largest) {
    vf32 sum = vf32_splat(0);
    int64_t i = 0;
    for (; i + 4 * LANES <= length; i += 4 * LANES) {
        vf32 powers[4];
        WN_FOR_UNROLLED (v, 4)
            powers[v] = vf32_exp_of_negative(vf32_load(from + i + v * LANES) - largest);
        WN_FOR_UNROLLED (v, 4)
            vf32_store(to + i + v * LANES, powers[v]);
        sum += (powers[0] + powers[1]) + (powers[2] + powers[3]);
    }
    for (; i < length; i += LANES) {
        const vf32 power = vf32_exp_of_negative(vf32_load_some(from + i, length - i) - largest);
        vf32_store_some(to + i, power, length - i);
        sum += length - i < LANES ? vf32_keep_first(power, length - i, 0) : power;
    }
    /* A long line is summed again, with care. */
    return length > 4 * LANES * WN_RUN_TERMS ? vf32_fold_array(vf32_add, 0, to, length) : vf32_fold(vf32_add, sum);
}

static wn_status run_rows(const wn_work *work, int64_t begin, int64_t end) {
    const wn_lines *p = work->params;
    const int64_t length = wn_dim(&p->along, 0), batch = wn_min(wn_ceil_div(BATCH_FLOATS, length), MOST_ROWS);
    for (int64_t first = begin; first < end; first += batch) {
        const int64_t count = wn_min(batch, end - first);
        const float *from[MOST_ROWS];
        float *to[MOST_ROWS], values[MOST_ROWS];
        for (int64_t r = 0; r < count; r++) {
            from[r] = (const float *)work->buffers[0] + wn_offset_of(&p->across, first + r);
            to[r] = (float *)work->buffers[1] + wn_offset_of(&p->output_across, first + r);
            values[r] = vf32_fold_array(vf32_at_least, -INFINITY, from[r], length)[0];
        }
        for (int64_t r = 0; r < count; r++)
            values[r] = 1 / exponentiate(from[r], to[r], length, vf32_splat(values[r]))[0];
        for (int64_t r = 0; r < count; r++) {
            int64_t i = 0;
#pragma GCC unroll 2
            for (float *row = to[r], scale = values[r]; i + LANES <= length; i += LANES)
                vf32_store(row + i, vf32_load(row + i) * scale);
            if (i < length)
                vf32_store_first(to[r] + i, vf32_load_first(to[r] + i, length - i) * values[r], length - i);
        }
    }
    return WN_OK;
}

static void log_softmax_row(const float *from, float *to, int64_t length) {
    const vf32 largest = vf32_fold_array(vf32_at_least, -INFINITY, from, length);
    const vf32 log_sum = log_of_sum(vf32_fold_terms(vf32_add, 0, lesser_power, largest, from, length),
                                    vf32_fold_terms(vf32_add, 0, one_if_largest, largest, from, length));
    for (int64_t i = 0; i < length; i += LANES)
        vf32_store_some(to + i, vf32_load_some(from + i, length - i) - largest - log_sum, length - i);
}

static wn_status run_log_rows(const wn_work *work, int64_t begin, int64_t end) {
    const wn_lines *p = work->params;
    for (int64_t line = begin; line < end; line++)
        log_softmax_row((const float *)work->buffers[0] + wn_offset_of(&p->across, line),
                        (float *)work->buffers[1] + wn_offset_of(&p->output_across, line), wn_dim(&p->along, 0));
    return WN_OK;
}

static wn_status prepare_rows(const wn_problem *problem, const int *knobs, wn_plan_builder *plan) {
    (void)knobs;
    if (problem->attributes[0].ints[0] != -1)
        return wn_decline(plan, "needs the last axis");
    if (wn_spaced_operands(problem))
        return wn_need_dense(plan, wn_spaced_operands(problem));
    const wn_lines lines = wn_lines_of(problem);
    const int64_t count = wn_elements(&lines.across);
    return wn_add_step(plan,
                       &(wn_step){.run = takes_logarithm(problem) ? run_log_rows : run_rows,
                                  .units = count,
                                  WN_PARAMS(lines),
                                  .buffers = {wn_input(plan, 0), wn_output(plan, 0)},
                                  .cycles = (double)count * (40 + 10 * wn_vector_count(wn_dim(&lines.along, 0)))});
}

SIMD_VARIANT(softmax_rows, "softmax", .prepare = prepare_rows);
SIMD_VARIANT(log_softmax_rows, "log_softmax", .prepare = prepare_rows);

/* Across lines: a unit is a vector of lines, each in its own lane. It suits an axis that is not the last, and lines too
 * short to fill a vector, whose elements are then moved lane by lane. */

#define LONGEST_SPACED_LINE 16

WN_INLINE vf32 load_lanes(const float *from, int64_t step, int64_t count) {
    if (step == 1)
        return vf32_load_some(from, count);
    vf32 value = {0};
    WN_FOR_UNROLLED (i, LANES)
        value[i] = from[wn_min(i, count - 1) * step];
    return value;
}

WN_INLINE void store_lanes(float *to, int64_t step, vf32 value, int64_t count) {
    if (step == 1)
        vf32_store_some(to, value, count);
    else
        WN_FOR_UNROLLED (i, LANES)
            if (i < count)
                to[i * step] = value[i];
}

WN_INLINE wn_status each_vector_of_lines(bool logarithm, const wn_work *work, int64_t begin, int64_t end) {
    const wn_lines *p = work->params;
    const int64_t length = wn_dim(&p->along, 0), columns = wn_dim(&p->across, -1), groups = wn_ceil_div(columns, LANES);
    const int64_t from_step = wn_stride(&p->across, -1), to_step = wn_stride(&p->output_across, -1);
    vf32 *line = work->scratch;
    for (int64_t unit = begin; unit < end; unit++) {
        const int64_t first = unit % groups * LANES, index = unit / groups * columns + first, count = columns - first;
        const float *from = (const float *)work->buffers[0] + wn_offset_of(&p->across, index);
        float *to = (float *)work->buffers[1] + wn_offset_of(&p->output_across, index);
        vf32 largest = vf32_splat(-INFINITY), sum = vf32_splat(0), ones = sum;
        wn_cascade cascade;
        cascade.count = 0;
        for (int64_t i = 0; i < length; i++) {
            line[i] = load_lanes(from + i * p->along.strides[0], from_step, count);
            largest = vf32_at_least(largest, line[i]);
        }
        for (int64_t i = 0; i < length; i++) {
            const vf32 power = logarithm ? lesser_power(line[i], largest) : vf32_exp_of_negative(line[i] - largest);
            ones += one_if_largest(line[i], largest);
            line[i] = logarithm ? line[i] - largest : power;
            sum += power;
            if ((i + 1) % WN_RUN_TERMS == 0) {
                wn_cascade_add(vf32_add, &cascade, sum);
                sum = vf32_splat(0);
            }
        }
        sum = wn_cascade_total(vf32_add, &cascade, sum);
        const vf32 last = logarithm ? log_of_sum(sum, ones) : 1 / sum;
        for (int64_t i = 0; i < length; i++)
            store_lanes(to + i * p->output_along.strides[0], to_step, logarithm ? line[i] - last : line[i] * last,
                        count);
    }
    return WN_OK;
}

static wn_status run_lanes(const wn_work *work, int64_t begin, int64_t end) {
    return each_vector_of_lines(false, work, begin, end);
}

static wn_status run_log_lanes(const wn_work *work, int64_t begin, int64_t end) {
    return each_vector_of_lines(true, work, begin, end);
}

static wn_status prepare_lanes(const wn_problem *problem, const int *knobs, wn_plan_builder *plan) {
    (void)knobs;
    const wn_lines lines = wn_lines_of(problem);
    const int64_t length = wn_dim(&lines.along, 0);
    if (lines.across.shape.rank == 0 || (problem->attributes[0].ints[0] == -1 && length > LONGEST_SPACED_LINE))
        return wn_decline(plan, "needs several lines, which are short if they lie along the last axis");
    const int64_t columns = wn_dim(&lines.across, -1);
    const int64_t units = wn_elements(&lines.across) / columns * wn_ceil_div(columns, LANES);
    const int spaced = (wn_stride(&lines.across, -1) != 1) + (wn_stride(&lines.output_across, -1) != 1);
    return wn_add_step(plan, &(wn_step){.run = takes_logarithm(problem) ? run_log_lanes : run_lanes,
                                        .units = units,
                                        WN_PARAMS(lines),
                                        .buffers = {wn_input(plan, 0), wn_output(plan, 0)},
                                        .thread_scratch = (size_t)length * sizeof(vf32),
                                        .cycles = (double)(units * (60 + length * (12 + LANES * spaced)))});
}

SIMD_VARIANT(softmax_lanes, "softmax", .prepare = prepare_lanes);
SIMD_VARIANT(log_softmax_lanes, "log_softmax", .prepare = prepare_lanes);

WIDENED_VARIANT(softmax);
WIDENED_VARIANT(log_softmax);
