/* The references of grid_sample, roi_pool and roi_align. */
#include "ops/sampling.h"

#include <math.h>

#include "variants/portable/portable.h"

/* One channel of one image, or of one slice of a volume. */
typedef struct plane {
    const wn_operand *x;
    const void *data;
    int64_t origin;
} plane;

static double pixel(const plane *p, int64_t y, int64_t x) {
    return wn_load_float(p->x->dtype, p->data, p->origin + y * wn_stride(p->x, -3) + x * wn_stride(p->x, -2));
}

static double larger(double a, double b) {
    return a >= b || isnan(a) ? a : b;
}

/* Adds the weighted pixels to `result`, or gives the largest of them and it. */
static double combine(const plane *p, const wn_taps *ys, const wn_taps *xs, bool largest, double result) {
    for (int i = 0; i < ys->count; i++) {
        for (int j = 0; j < xs->count; j++) {
            const double term = ys->weight[i] * xs->weight[j] * pixel(p, ys->index[i], xs->index[j]);
            result = largest ? larger(result, term) : result + term;
        }
    }
    return result;
}

static wn_status grid_sample(const wn_work *work, int64_t begin, int64_t end) {
    const wn_problem *problem = work->params;
    const wn_operand *x = &problem->inputs[0], *grid = &problem->inputs[1], *output = problem->outputs;
    const int64_t channels = wn_dim(x, -1), coordinates = wn_dim(grid, -1);
    for (int64_t index = begin; index < end; index++) {
        wn_taps taps[3] = {[2] = {1, {0}, {1}}};
        for (int i = 0; i < coordinates; i++) {
            const wn_grid_axis axis = wn_grid_axis_of(problem, i);
            const int64_t at = wn_offset_of(grid, index / channels * coordinates + i);
            wn_grid_taps(&axis, wn_load_float(grid->dtype, work->buffers[1], at), &taps[i]);
        }
        const int64_t image = index / (wn_elements(output) / wn_dim(x, 0));
        const int64_t origin = image * x->strides[0] + index % channels * wn_stride(x, -1);
        double sum = 0;
        for (int i = 0; i < taps[2].count; i++) {
            const plane p = {x, work->buffers[0], origin + taps[2].index[i] * x->strides[1]};
            sum += taps[2].weight[i] * combine(&p, &taps[1], &taps[0], false, 0);
        }
        wn_store_float(x->dtype, work->buffers[2], wn_offset_of(output, index), sum);
    }
    return WN_OK;
}

typedef double cell_function(const wn_problem *problem, const plane *p, const wn_box_side *sides, const int64_t *cell);

static double pooled(const wn_problem *problem, const plane *p, const wn_box_side *sides, const int64_t *cell) {
    const wn_range ys = wn_roi_cell(problem, &sides[0], cell[0]), xs = wn_roi_cell(problem, &sides[1], cell[1]);
    double result = ys.first < ys.end && xs.first < xs.end ? -INFINITY : 0;
    for (int64_t y = ys.first; y < ys.end; y++)
        for (int64_t x = xs.first; x < xs.end; x++)
            result = larger(result, pixel(p, y, x));
    return result;
}

static double aligned(const wn_problem *problem, const plane *p, const wn_box_side *sides, const int64_t *cell) {
    const wn_samples down = wn_roi_samples(problem, &sides[0], cell[0]);
    const wn_samples across = wn_roi_samples(problem, &sides[1], cell[1]);
    const bool largest = problem->attributes[WN_ROI_MODE].ints[0] == WN_ROI_MAX;
    const double count = fmax((double)down.count * (double)across.count, 1);
    double result = largest ? -INFINITY : 0, inside = 0;
    for (int64_t i = down.near.first; i < down.near.end; i++) {
        for (int64_t j = across.near.first; j < across.near.end; j++) {
            wn_taps ys, xs;
            wn_sample_taps(&down, i, &ys);
            wn_sample_taps(&across, j, &xs);
            result = combine(p, &ys, &xs, largest, result);
            inside += ys.count > 0 && xs.count > 0;
        }
    }
    return !largest ? result / count : inside < count ? larger(result, 0) : result;
}

static wn_status each_cell(const wn_work *work, int64_t begin, int64_t end, cell_function *function) {
    const wn_problem *problem = work->params;
    const wn_operand *x = &problem->inputs[WN_ROI_X], *output = problem->outputs;
    const int64_t height = wn_dim(output, 1), width = wn_dim(output, 2), channels = wn_dim(output, 3);
    for (int64_t index = begin; index < end; index++) {
        const int64_t row = index / channels / width, cell[] = {row % height, index / channels % width};
        wn_box_side sides[2];
        int64_t image;
        if (!wn_read_box(problem->inputs, work->buffers, row / height, sides, &image))
            return WN_ERROR_DATA;
        const plane p = {x, work->buffers[WN_ROI_X], image * x->strides[0] + index % channels * x->strides[3]};
        wn_store_float(x->dtype, work->buffers[WN_ROI_RESULT], wn_offset_of(output, index),
                       function(problem, &p, sides, cell));
    }
    return WN_OK;
}

static wn_status roi_pool(const wn_work *work, int64_t begin, int64_t end) {
    return each_cell(work, begin, end, pooled);
}

static wn_status roi_align(const wn_work *work, int64_t begin, int64_t end) {
    return each_cell(work, begin, end, aligned);
}

#define SAMPLING_VARIANT(id)                                                                                           \
    static wn_status prepare_##id(const wn_problem *problem, const int *knobs, wn_plan_builder *plan) {                \
        (void)knobs;                                                                                                   \
        return wn_add_reference(problem, plan, id, wn_elements(problem->outputs), 20, NULL);                           \
    }                                                                                                                  \
    REFERENCE_VARIANT(id, prepare_##id)

SAMPLING_VARIANT(grid_sample);
SAMPLING_VARIANT(roi_pool);
SAMPLING_VARIANT(roi_align);
