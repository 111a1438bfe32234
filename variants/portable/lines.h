/* The driver of references that work on one line of their first input at a time. A unit is one line. */
#ifndef WN_VARIANTS_PORTABLE_LINES_H
#define WN_VARIANTS_PORTABLE_LINES_H

#include "ops/axes.h"
#include "variants/portable/portable.h"

typedef struct line {
    const wn_problem *problem;
    const wn_work *work;
    const void *x;
    void *y;
    wn_lines lines;
    wn_dtype dtype, output_dtype;
    int64_t length;
    int64_t from, to; /* where it starts in the input and in the output */
} line;

typedef struct line_formula {
    void (*apply)(const line *l);
} line_formula;

static inline int64_t position(const line *l, int64_t i) {
    return l->from + wn_offset_of(&l->lines.along, i);
}

static inline wn_status each_line(const wn_work *work, int64_t begin, int64_t end) {
    const wn_reference *p = work->params;
    const wn_problem *problem = &p->problem;
    line l = {problem,
              work,
              work->buffers[0],
              work->buffers[problem->input_count],
              wn_lines_of(problem),
              problem->inputs[0].dtype,
              problem->outputs[0].dtype};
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

#endif
