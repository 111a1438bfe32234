/* roi_pool and roi_align, with vectors along the channels. A unit is a row of cells in one box. */
#include <math.h>

#include "ops/sampling.h"
#include "variants/simd/blend.h"
#include "variants/simd/widened.h"

/* Lists the rows or the columns of a cell. True if a maximum over the cell also meets a 0. */
typedef bool lister(const wn_problem *problem, const wn_box_side *side, int64_t cell, wn_terms *terms);

typedef struct roi {
    wn_problem problem;
    lister *list;
    bool largest;
    int64_t most_rows;
} roi;

static bool list_pixels(const wn_problem *problem, const wn_box_side *side, int64_t cell, wn_terms *terms) {
    const wn_range pixels = wn_roi_cell(problem, side, cell);
    terms->count = 0;
    for (int64_t i = pixels.first; i < pixels.end; i++)
        terms->items[terms->count++] = (wn_term){i * problem->inputs[WN_ROI_X].strides[1 + side->axis], 1};
    return terms->count == 0;
}

/* Neighbouring samples share pixels, which a sum need read only once. */
static void add_term(wn_terms *terms, wn_term term, bool merge) {
    for (int64_t i = wn_max(terms->count - 2, 0); merge && i < terms->count; i++) {
        if (terms->items[i].offset == term.offset) {
            terms->items[i].weight += term.weight;
            return;
        }
    }
    terms->items[terms->count++] = term;
}

static bool list_samples(const wn_problem *problem, const wn_box_side *side, int64_t cell, wn_terms *terms) {
    const wn_samples samples = wn_roi_samples(problem, side, cell);
    const bool mean = problem->attributes[WN_ROI_MODE].ints[0] == WN_ROI_MEAN;
    const double share = mean ? 1 / (double)wn_max(samples.count, 1) : 1;
    const int64_t stride = problem->inputs[WN_ROI_X].strides[1 + side->axis];
    int64_t inside = 0;
    terms->count = 0;
    for (int64_t sample = samples.near.first; sample < samples.near.end; sample++) {
        wn_taps taps;
        wn_sample_taps(&samples, sample, &taps);
        inside += taps.count > 0;
        for (int i = 0; i < taps.count; i++)
            add_term(terms, (wn_term){taps.index[i] * stride, (float)(taps.weight[i] * share)}, mean);
    }
    return inside < wn_max(samples.count, 1);
}

static wn_status run(const wn_work *work, int64_t begin, int64_t end) {
    const roi *r = work->params;
    const wn_operand *x = &r->problem.inputs[WN_ROI_X], *output = r->problem.outputs;
    wn_blend blend = {{work->scratch}, {(wn_term *)work->scratch + r->most_rows}, wn_dim(x, 3)};
    for (int64_t unit = begin; unit < end; unit++) {
        wn_box_side sides[2];
        int64_t image;
        if (!wn_read_box(r->problem.inputs, work->buffers, unit / wn_dim(output, 1), sides, &image))
            return WN_ERROR_DATA;
        const float *from = (const float *)work->buffers[WN_ROI_X] + image * x->strides[0];
        float *to = (float *)work->buffers[WN_ROI_RESULT] + wn_outer_offset(output, 2, unit);
        const bool zero_row = r->list(&r->problem, &sides[0], unit % wn_dim(output, 1), &blend.rows);
        for (int64_t cell = 0; cell < wn_dim(output, 2); cell++) {
            const bool zero_column = r->list(&r->problem, &sides[1], cell, &blend.columns);
            if (r->largest)
                wn_blend_max(&blend, from, zero_row || zero_column ? 0 : -INFINITY, to + cell * output->strides[2]);
            else
                wn_blend_sum(&blend, from, to + cell * output->strides[2]);
        }
    }
    return WN_OK;
}

static wn_status add_rows(const roi *r, int64_t most_columns, double pixels, wn_plan_builder *plan) {
    const unsigned unfit = wn_spaced_operands(&r->problem) & (WN_INPUT_BIT(WN_ROI_X) | WN_OUTPUT_BIT(0));
    if (unfit)
        return wn_need_dense(plan, unfit);
    const int64_t *dims = r->problem.outputs[0].shape.dims;
    return wn_add_step(
        plan, &(wn_step){.run = run,
                         .units = dims[0] * dims[1],
                         WN_PARAMS(*r),
                         .buffers = {wn_input(plan, WN_ROI_X), wn_input(plan, WN_ROI_BOXES),
                                     wn_input(plan, WN_ROI_IMAGES), wn_output(plan, 0)},
                         .thread_scratch = (size_t)(r->most_rows + most_columns) * sizeof(wn_term),
                         .cycles = (double)(dims[0] * dims[1] * dims[2]) * (60 + wn_blend_cycles(pixels, dims[3]))});
}

static double operations_per_output(const wn_problem *problem) {
    return wn_problem_cost(problem).operations / (double)wn_elements(problem->outputs);
}

static wn_status prepare_pool(const wn_problem *problem, const int *knobs, wn_plan_builder *plan) {
    (void)knobs;
    const roi r = {*problem, list_pixels, true, wn_dim(problem->inputs, 1)};
    return add_rows(&r, wn_dim(problem->inputs, 2), operations_per_output(problem), plan);
}

static wn_status prepare_align(const wn_problem *problem, const int *knobs, wn_plan_builder *plan) {
    (void)knobs;
    const roi r = {*problem, list_samples, problem->attributes[WN_ROI_MODE].ints[0] == WN_ROI_MAX,
                   2 * wn_most_samples(problem, 0)};
    return add_rows(&r, 2 * wn_most_samples(problem, 1), operations_per_output(problem) / 2, plan);
}

SIMD_VARIANT(roi_pool, "roi_pool", .prepare = prepare_pool);
SIMD_VARIANT(roi_align, "roi_align", .prepare = prepare_align);
WIDENED_VARIANT(roi_pool);
WIDENED_VARIANT(roi_align);
