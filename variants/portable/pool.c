/* The references of the pools. */
#include "ops/window.h"
#include "variants/portable/formulas.h"
#include "variants/portable/portable.h"

static int64_t count_inside(const wn_window_axis *axis, int64_t out) {
    const wn_range taps = wn_taps_inside(axis, out);
    return taps.end - taps.first;
}

static void pool(const wn_work *work, int64_t begin, int64_t end, bool mean) {
    const wn_problem *problem = work->params;
    const wn_operand *x = &problem->inputs[0];
    const wn_window window = wn_window_of(problem), counted = mean ? wn_counted_window(problem) : window;
    for (int64_t index = begin; index < end; index++) {
        const int64_t pixel = index / wn_dim(x, 3);
        const int64_t out_x = pixel % window.x.out, out_y = pixel / window.x.out % window.y.out;
        const int64_t origin =
            pixel / window.x.out / window.y.out * x->strides[0] + index % wn_dim(x, 3) * x->strides[3];
        const wn_range ys = wn_taps_inside(&window.y, out_y), xs = wn_taps_inside(&window.x, out_x);
        double result = mean ? 0 : -INFINITY;
        for (int64_t ky = ys.first; ky < ys.end; ky++) {
            for (int64_t kx = xs.first; kx < xs.end; kx++) {
                const double value = wn_load_float(x->dtype, work->buffers[0],
                                                   origin + wn_tap_position(&window.y, out_y, ky) * x->strides[1] +
                                                       wn_tap_position(&window.x, out_x, kx) * x->strides[2]);
                result = mean ? result + value : wn_larger(result, value);
            }
        }
        if (mean)
            result /= (double)wn_max(count_inside(&counted.y, out_y) * count_inside(&counted.x, out_x), 1);
        wn_store_float(x->dtype, work->buffers[1], wn_offset_of(problem->outputs, index), result);
    }
}

#define POOL_VARIANT(id, mean)                                                                                         \
    static wn_status run_##id(const wn_work *work, int64_t begin, int64_t end) {                                       \
        pool(work, begin, end, mean);                                                                                  \
        return WN_OK;                                                                                                  \
    }                                                                                                                  \
    static wn_status prepare_##id(const wn_problem *problem, const int *knobs, wn_plan_builder *plan) {                \
        (void)knobs;                                                                                                   \
        return wn_add_reference(problem, plan, run_##id, wn_elements(problem->outputs), 10, NULL);                     \
    }                                                                                                                  \
    REFERENCE_VARIANT(id, prepare_##id)

POOL_VARIANT(max_pool2d, false);
POOL_VARIANT(avg_pool2d, true);
