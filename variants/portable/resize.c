/* The references of resize and resample. */
#include "ops/resize.h"

#include "variants/portable/portable.h"

/* One channel of one image. */
typedef struct plane {
    const wn_operand *x;
    const void *data;
    int64_t origin;
} plane;

static double pixel(const plane *p, int64_t y, int64_t x) {
    return wn_load_float(p->x->dtype, p->data, p->origin + y * p->x->strides[1] + x * p->x->strides[2]);
}

/* The weights of integers are whole numbers, and their sums are exact in a double. */
static double blend(const plane *p, const wn_resize_axis *axes, const int64_t *at) {
    wn_neighbours around[2];
    double low[2], high[2];
    for (int i = 0; i < 2; i++) {
        const double unit = wn_dtype_is_float(p->x->dtype) ? (double)axes[i].denominator : 1;
        around[i] = wn_neighbours_of(&axes[i], wn_dim(p->x, 1 + i), at[i]);
        low[i] = (double)(axes[i].denominator - around[i].rest) / unit;
        high[i] = (double)around[i].rest / unit;
    }
    const wn_neighbours y = around[0], x = around[1];
    return low[0] * (low[1] * pixel(p, y.low, x.low) + high[1] * pixel(p, y.low, x.high)) +
           high[0] * (low[1] * pixel(p, y.high, x.low) + high[1] * pixel(p, y.high, x.high));
}

static wn_status resize(const wn_work *work, int64_t begin, int64_t end) {
    const wn_problem *problem = work->params;
    const wn_operand *x = problem->inputs, *output = problem->outputs;
    const wn_resize_axis axes[] = {wn_resize_axis_of(problem, 0), wn_resize_axis_of(problem, 1)};
    const wn_resize_rounding rounding = (wn_resize_rounding)problem->attributes[WN_RESIZE_ROUNDING].ints[0];
    const int64_t channels = wn_dim(x, 3);
    for (int64_t index = begin; index < end; index++) {
        const int64_t row = index / channels / axes[1].size,
                      at[] = {row % axes[0].size, index / channels % axes[1].size};
        const plane p = {x, work->buffers[0], row / axes[0].size * x->strides[0] + index % channels * x->strides[3]};
        const double value = wn_resize_is_linear(problem)
                                 ? blend(&p, axes, at)
                                 : pixel(&p, wn_nearest_of(&axes[0], wn_dim(x, 1), rounding, at[0]),
                                         wn_nearest_of(&axes[1], wn_dim(x, 2), rounding, at[1]));
        wn_store_float(output->dtype, work->buffers[1], wn_offset_of(output, index), value);
    }
    return WN_OK;
}

static wn_status prepare_resize(const wn_problem *problem, const int *knobs, wn_plan_builder *plan) {
    (void)knobs;
    return wn_add_reference(problem, plan, resize, wn_elements(problem->outputs), 10, NULL);
}

REFERENCE_VARIANT(resize, prepare_resize);

static wn_status resample(const wn_work *work, int64_t begin, int64_t end) {
    const wn_problem *problem = work->params;
    const wn_operand *x = &problem->inputs[WN_RESAMPLE_X], *starts = &problem->inputs[WN_RESAMPLE_STARTS];
    const wn_operand *weights = &problem->inputs[WN_RESAMPLE_WEIGHTS];
    const int64_t inner = wn_dim(x, 2), outputs = wn_dim(starts, 0);
    for (int64_t index = begin; index < end; index++) {
        const int64_t at = index / inner % outputs;
        const int64_t origin = index / inner / outputs * x->strides[0] + index % inner * x->strides[2];
        const int64_t start = wn_load_int(WN_I32, work->buffers[WN_RESAMPLE_STARTS], at * starts->strides[0]);
        double sum = 0;
        for (int64_t tap = 0; tap < wn_dim(weights, 1); tap++) {
            const int64_t source = wn_min(wn_max(start + tap, 0), wn_dim(x, 1) - 1);
            sum += wn_load_float(x->dtype, work->buffers[WN_RESAMPLE_X], origin + source * x->strides[1]) *
                   wn_load_float(x->dtype, work->buffers[WN_RESAMPLE_WEIGHTS],
                                 at * weights->strides[0] + tap * weights->strides[1]);
        }
        wn_store_float(x->dtype, work->buffers[WN_RESAMPLE_RESULT], wn_offset_of(problem->outputs, index), sum);
    }
    return WN_OK;
}

static wn_status prepare_resample(const wn_problem *problem, const int *knobs, wn_plan_builder *plan) {
    (void)knobs;
    return wn_add_reference(problem, plan, resample, wn_elements(problem->outputs), 10, NULL);
}

REFERENCE_VARIANT(resample, prepare_resample);
