/* The references of the reductions. A unit is one line. */
#include "ops/axes.h"
#include "variants/portable/formulas.h"
#include "variants/portable/portable.h"

typedef struct line {
    const wn_work *work;
    const wn_problem *problem;
    wn_lines lines;
    wn_dtype dtype;
    int64_t length;
    int64_t from, to; /* where it starts in the input and in the output */
} line;

typedef struct line_formula {
    void (*apply)(const line *l);
} line_formula;

static int64_t position(const line *l, int64_t i) {
    return l->from + wn_offset_of(&l->lines.along, i);
}

static void put(const line *l, int64_t i, double value) {
    wn_store_float(l->dtype, l->work->buffers[l->problem->input_count], l->to + wn_offset_of(&l->lines.output_along, i),
                   value);
}

static wn_status each_line(const wn_work *work, int64_t begin, int64_t end) {
    const wn_reference *p = work->params;
    line l = {work, &p->problem, wn_lines_of(&p->problem), p->problem.inputs[0].dtype};
    l.length = wn_elements(&l.lines.along);
    for (int64_t index = begin; index < end; index++) {
        l.from = wn_offset_of(&l.lines.across, index);
        l.to = wn_offset_of(&l.lines.output_across, index);
        ((const line_formula *)p->formula)->apply(&l);
    }
    return WN_OK;
}

#define LINE_VARIANT(id)                                                                                               \
    static wn_status prepare_##id(const wn_problem *problem, const int *knobs, wn_plan_builder *plan) {                \
        static const line_formula own = {id};                                                                          \
        (void)knobs;                                                                                                   \
        const wn_lines lines = wn_lines_of(problem);                                                                   \
        return wn_add_reference(problem, plan, each_line, wn_elements(&lines.across), 25, &own);                       \
    }                                                                                                                  \
    REFERENCE_VARIANT(id, prepare_##id)

/* Reductions. Each folds the next element b into a; integers wrap. */

static int64_t highest(wn_dtype dtype) {
    return dtype == WN_U8 ? UINT8_MAX : INT64_MAX >> (64 - 8 * wn_dtype_size(dtype));
}

static int64_t lowest(wn_dtype dtype) {
    return dtype == WN_U8 ? 0 : -highest(dtype) - 1;
}

#define FOLD(name, type, load, start, next)                                                                            \
    static type name(const line *l) {                                                                                  \
        type a = start;                                                                                                \
        for (int64_t i = 0; i < l->length; i++) {                                                                      \
            const type b = load(l->dtype, l->work->buffers[0], position(l, i));                                        \
            a = next;                                                                                                  \
        }                                                                                                              \
        return a;                                                                                                      \
    }

#define REDUCE_VARIANT(id, float_start, float_next, int_start, int_next)                                               \
    FOLD(id##_of_floats, double, wn_load_float, float_start, float_next)                                               \
    FOLD(id##_of_ints, int64_t, wn_load_int, int_start, int_next)                                                      \
    static void id(const line *l) {                                                                                    \
        if (wn_dtype_is_float(l->dtype))                                                                               \
            put(l, 0, id##_of_floats(l));                                                                              \
        else                                                                                                           \
            wn_store_int(l->dtype, l->work->buffers[1], l->to, id##_of_ints(l));                                       \
    }                                                                                                                  \
    LINE_VARIANT(id)

REDUCE_VARIANT(reduce_sum, 0, a + b, 0, (int64_t)((uint64_t)a + (uint64_t)b));
REDUCE_VARIANT(reduce_product, 1, (a * b), 1, (int64_t)((uint64_t)a *(uint64_t)b));
REDUCE_VARIANT(reduce_max, -INFINITY, wn_larger(a, b), lowest(l->dtype), wn_max(a, b));
REDUCE_VARIANT(reduce_min, INFINITY, wn_smaller(a, b), highest(l->dtype), wn_min(a, b));

static double mean_of(const line *l) {
    return reduce_sum_of_floats(l) / (double)l->length;
}

static void reduce_mean(const line *l) {
    put(l, 0, mean_of(l));
}

LINE_VARIANT(reduce_mean);
