/* The references of the pools. A double holds the sums of their integers exactly. */
#include "ops/pool.h"

#include <math.h>

#include "variants/portable/portable.h"

/* All that any of the pools wants to know of one window. */
typedef struct summary {
    int64_t count;
    double sum;
    double largest;          /* of the numbers; NaN if there is none */
    int64_t largest_integer; /* the same with all the bits of an i64 */
    int64_t place;           /* in its image, of the first tap with that value; -1 if there is none */
    int64_t nan_place;       /* of the last NaN, or -1 */
} summary;

static void take(summary *s, wn_dtype dtype, const void *data, int64_t offset, int64_t place) {
    const double value = wn_load_float(dtype, data, offset);
    const int64_t integer = wn_dtype_is_float(dtype) ? 0 : wn_load_int(dtype, data, offset);
    s->count++;
    s->sum += value;
    if (isnan(value)) {
        s->nan_place = place;
    } else if (s->place < 0 || value > s->largest || integer > s->largest_integer) {
        s->largest = value;
        s->largest_integer = integer;
        s->place = place;
    }
}

static summary summarise(const wn_work *work, const wn_window *w, const wn_pool_row *row, int64_t column,
                         int64_t channel) {
    const wn_problem *problem = work->params;
    const wn_operand input = wn_as_volume(problem->inputs);
    const int64_t *strides = input.strides, origin = row->image * strides[0] + channel * strides[4];
    const wn_range xs = wn_taps_inside(&w->x, column);
    summary s = {.largest = NAN, .place = -1, .nan_place = -1};
    for (int64_t kz = row->zs.first; kz < row->zs.end; kz++) {
        for (int64_t ky = row->ys.first; ky < row->ys.end; ky++) {
            for (int64_t kx = xs.first; kx < xs.end; kx++) {
                const int64_t z = wn_tap_position(&w->z, row->z, kz), y = wn_tap_position(&w->y, row->y, ky);
                const int64_t x = wn_tap_position(&w->x, column, kx);
                const int64_t offset = origin + z * strides[1] + y * strides[2] + x * strides[3];
                take(&s, input.dtype, work->buffers[0], offset, (z * w->y.in + y) * w->x.in + x);
            }
        }
    }
    return s;
}

static double maximum(const summary *s, bool ignore_nan) {
    if (ignore_nan)
        return s->largest;
    return s->nan_place >= 0 ? NAN : s->count ? s->largest : -INFINITY;
}

static int64_t divide_half_away(int64_t sum, int64_t count) {
    return (sum < 0 ? sum - count / 2 : sum + count / 2) / count;
}

/* Multiplies by 1 / count as a 31-bit fraction that errs upwards, and rounds halves up. */
static int64_t multiply_by_reciprocal(int64_t sum, int64_t count) {
    int bits = 0;
    while (INT64_C(1) << bits < count)
        bits++;
    const int64_t fraction = (((INT64_C(1) << 30) + 1) << bits) / count;
    return (sum * fraction + (INT64_C(1) << (29 + bits))) >> (30 + bits);
}

static double mean(const wn_problem *problem, const summary *s, int64_t divisor) {
    const wn_dtype dtype = wn_problem_dtype(problem);
    if (wn_dtype_is_float(dtype))
        return s->sum / (double)divisor;
    const int64_t sum = (int64_t)s->sum - s->count * problem->attributes[WN_POOL_INPUT_ZERO].ints[0];
    const bool reciprocal = problem->attributes[WN_POOL_ROUNDING].ints[0] == WN_POOL_RECIPROCAL && sum >= INT32_MIN &&
                            sum <= INT32_MAX && divisor <= INT32_MAX;
    const int64_t result = (reciprocal ? multiply_by_reciprocal(sum, divisor) : divide_half_away(sum, divisor)) +
                           problem->attributes[WN_POOL_OUTPUT_ZERO].ints[0];
    return (double)wn_min(wn_max(result, wn_dtype_lowest(dtype)), wn_dtype_highest(dtype));
}

typedef enum kind { MAXIMUM, WITH_INDICES, MEAN } kind;

static wn_status run(const wn_work *work, int64_t begin, int64_t end) {
    const wn_reference *reference = work->params;
    const wn_problem *problem = &reference->problem;
    const kind wanted = *(const kind *)reference->formula;
    const wn_dtype dtype = wn_problem_dtype(problem);
    const wn_window window = wn_window_of(problem), counted = wanted == MEAN ? wn_counted_window(problem) : window;
    const int64_t channels = wn_dim(problem->inputs, -1);
    for (int64_t index = begin; index < end; index++) {
        const int64_t column = index / channels % window.x.out;
        const wn_pool_row row = wn_pool_row_at(&window, index / channels / window.x.out);
        const summary s = summarise(work, &window, &row, column, index % channels);
        const int64_t divisor = wn_count_inside(&counted.z, row.z) * wn_count_inside(&counted.y, row.y) *
                                wn_count_inside(&counted.x, column);
        const int64_t at = wn_offset_of(&problem->outputs[0], index);
        if (wanted == MEAN)
            wn_store_float(dtype, work->buffers[1], at, mean(problem, &s, wn_max(divisor, 1)));
        else if (wn_dtype_is_float(dtype))
            wn_store_float(dtype, work->buffers[1], at, maximum(&s, wanted == MAXIMUM && wn_pool_ignores_nan(problem)));
        else
            wn_store_int(dtype, work->buffers[1], at, s.count ? s.largest_integer : wn_dtype_lowest(dtype));
        if (wanted == WITH_INDICES)
            wn_store_int(WN_I64, work->buffers[2], wn_offset_of(&problem->outputs[1], index),
                         s.nan_place >= 0 ? s.nan_place : s.place);
    }
    return WN_OK;
}

#define POOL_VARIANT(id, which)                                                                                        \
    static wn_status prepare_##id(const wn_problem *problem, const int *knobs, wn_plan_builder *plan) {                \
        static const kind wanted = (which);                                                                            \
        (void)knobs;                                                                                                   \
        return wn_add_reference(problem, plan, run, wn_elements(problem->outputs), 10, &wanted);                       \
    }                                                                                                                  \
    REFERENCE_VARIANT(id, prepare_##id)

POOL_VARIANT(max_pool2d, MAXIMUM);
POOL_VARIANT(max_pool3d, MAXIMUM);
POOL_VARIANT(max_pool2d_with_indices, WITH_INDICES);
POOL_VARIANT(max_pool3d_with_indices, WITH_INDICES);
POOL_VARIANT(avg_pool2d, MEAN);
POOL_VARIANT(avg_pool3d, MEAN);
