/* The references of the reductions, argmax, argmin and the scans. A unit is one line. */
#include "variants/portable/lines.h"
#include "variants/portable/formulas.h"
#include "variants/portable/movement.h"
#include "variants/portable/ranking.h"

/* Running totals, kept both as a float and as an integer that wraps. The output's dtype says which counts. */

typedef struct total {
    double real;
    double lost; /* what rounding took from a sum, so that a long one can judge kernels in f64 */
    uint64_t bits;
} total;

typedef void fold_function(total *t, double real, uint64_t bits);

static void add(total *t, double real, uint64_t bits) {
    const double sum = t->real + real;
    if (isfinite(sum))
        t->lost += fabs(t->real) > fabs(real) ? t->real - sum + real : real - sum + t->real;
    t->real = sum;
    t->bits += bits;
}

static void multiply(total *t, double real, uint64_t bits) {
    t->real *= real;
    t->bits *= bits;
}

static void add_exponents(total *t, double real, uint64_t bits) {
    (void)bits;
    const double larger = wn_larger(t->real, real);
    t->real = isfinite(larger) ? larger + log1p(exp(-fabs(t->real - real))) : larger;
}

static void take(const line *l, fold_function *fold, total *t, int64_t i) {
    if (wn_dtype_is_float(l->output_dtype))
        fold(t, wn_load_float(l->dtype, l->x, position(l, i)), 0);
    else
        fold(t, 0, (uint64_t)wn_load_int(l->dtype, l->x, position(l, i)));
}

static void put(const line *l, int64_t i, total t) {
    const int64_t offset = l->to + wn_offset_of(&l->lines.output_along, i);
    if (wn_dtype_is_float(l->output_dtype))
        wn_store_float(l->output_dtype, l->y, offset, t.lost == 0 ? t.real : t.real + t.lost);
    else
        wn_store_int(l->output_dtype, l->y, offset, (int64_t)t.bits);
}

/* Reductions */

static total total_of(const line *l, fold_function *fold, total t) {
    for (int64_t i = 0; i < l->length; i++)
        take(l, fold, &t, i);
    return t;
}

static void reduce_sum(const line *l) {
    put(l, 0, total_of(l, add, (total){0}));
}

static void reduce_product(const line *l) {
    put(l, 0, total_of(l, multiply, (total){.real = 1, .bits = 1}));
}

static void reduce_mean(const line *l) {
    const total sum = total_of(l, add, (total){0});
    const int64_t length = wn_max(l->length, 1);
    const uint64_t bits = l->dtype == WN_U64 ? sum.bits / (uint64_t)length : (uint64_t)((int64_t)sum.bits / length);
    put(l, 0, (total){.real = (sum.real + sum.lost) / (double)l->length, .bits = bits});
}

LINE_VARIANT(reduce_sum);
LINE_VARIANT(reduce_product);
LINE_VARIANT(reduce_mean);

/* Extremes */

static int64_t find_extreme(const line *l, bool largest, bool last) {
    const wn_order order = {largest, !wn_lines_ignore_nan(l->problem)};
    int64_t found = 0, least = INT64_MAX;
    for (int64_t i = 0; i < l->length; i++) {
        const int64_t key = wn_order_key(order, l->dtype, l->x, position(l, i));
        if (key < least || (key == least && last)) {
            least = key;
            found = i;
        }
    }
    return found;
}

static void put_extreme(const line *l, bool largest) {
    if (l->length > 0)
        wn_move_element(l->y, l->to, l->x, position(l, find_extreme(l, largest, false)), wn_dtype_size(l->dtype));
    else if (wn_dtype_is_float(l->dtype))
        put(l, 0, (total){.real = largest ? -INFINITY : INFINITY});
    else
        put(l, 0, (total){.bits = (uint64_t)(largest ? wn_dtype_lowest(l->dtype) : wn_dtype_highest(l->dtype))});
}

static void reduce_max(const line *l) {
    put_extreme(l, true);
}

static void reduce_min(const line *l) {
    put_extreme(l, false);
}

static void argmax(const line *l) {
    put(l, 0, (total){.bits = (uint64_t)find_extreme(l, true, l->problem->attributes[2].ints[0])});
}

static void argmin(const line *l) {
    put(l, 0, (total){.bits = (uint64_t)find_extreme(l, false, l->problem->attributes[2].ints[0])});
}

LINE_VARIANT(reduce_max);
LINE_VARIANT(reduce_min);
LINE_VARIANT(argmax);
LINE_VARIANT(argmin);

static void reduce_any(const line *l) {
    put(l, 0, total_of(l, add, (total){0}));
}

static void reduce_all(const line *l) {
    put(l, 0, total_of(l, multiply, (total){.bits = 1}));
}

LINE_VARIANT(reduce_any);
LINE_VARIANT(reduce_all);

/* Scans */

static void scan(const line *l, fold_function *fold, total t) {
    const bool exclusive = l->problem->attributes[1].ints[0], reverse = l->problem->attributes[2].ints[0];
    for (int64_t step = 0; step < l->length; step++) {
        const int64_t i = reverse ? l->length - 1 - step : step;
        const total before = t;
        take(l, fold, &t, i);
        put(l, i, exclusive ? before : t);
    }
}

static void cumulative_sum(const line *l) {
    scan(l, add, (total){0});
}

static void cumulative_product(const line *l) {
    scan(l, multiply, (total){.real = 1, .bits = 1});
}

static void cumulative_log_sum_exp(const line *l) {
    scan(l, add_exponents, (total){.real = -INFINITY});
}

LINE_VARIANT(cumulative_sum);
LINE_VARIANT(cumulative_product);
LINE_VARIANT(cumulative_log_sum_exp);
