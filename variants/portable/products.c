/* The references of matmul and the convolutions. Every check of a tuned kernel waits for these, so their inner loops
 * are specialised by dtype. */
#include "ops/window.h"
#include "variants/portable/formulas.h"
#include "variants/portable/portable.h"

/* Called with a constant for `single`. */
static inline double element(bool single, const void *data, int64_t index) {
    return single ? ((const float *)data)[index] : ((const double *)data)[index];
}

/* A run of elements of an input. */
typedef struct line {
    const void *data;
    int64_t start, step;
} line;

static inline double dot_of(bool single, line a, line b, int64_t count) {
    double sums[4] = {0};
    int64_t i = 0;
    for (; i + 4 <= count; i += 4)
#pragma GCC unroll 4
        for (int64_t j = 0; j < 4; j++)
            sums[j] += element(single, a.data, a.start + (i + j) * a.step) *
                       element(single, b.data, b.start + (i + j) * b.step);
    for (; i < count; i++)
        sums[0] += element(single, a.data, a.start + i * a.step) * element(single, b.data, b.start + i * b.step);
    return (sums[0] + sums[1]) + (sums[2] + sums[3]);
}

static double dot(wn_dtype dtype, line a, line b, int64_t count) {
    if (dtype == WN_F64 && a.step == 1 && b.step == 1) /* as in every check */
        return dot_of(false, (line){a.data, a.start, 1}, (line){b.data, b.start, 1}, count);
    return dtype == WN_F32 ? dot_of(true, a, b, count) : dot_of(false, a, b, count);
}

static void finish(const wn_work *work, const wn_activation *activation, int64_t index, double sum) {
    const wn_problem *problem = work->params;
    const wn_operand *bias = &problem->inputs[WN_BIAS], *residual = &problem->inputs[WN_RESIDUAL];
    const wn_dtype dtype = problem->outputs[0].dtype;
    if (wn_is_present(bias))
        sum += wn_load_float(dtype, work->buffers[WN_BIAS], index % wn_dim(bias, 0) * wn_stride(bias, 0));
    if (wn_is_present(residual))
        sum += wn_load_float(dtype, work->buffers[WN_RESIDUAL], wn_offset_of(residual, index));
    wn_store_float(dtype, work->buffers[WN_RESULT], wn_offset_of(problem->outputs, index),
                   wn_activate(activation->kind, activation->args, sum));
}

/* matmul. Neighbouring outputs are summed together, so that b is read along its rows. */

#define RUN 128

static inline void add_multiple(bool single, double *sums, double factor, line b, int64_t count) {
    for (int64_t i = 0; i < count; i++)
        sums[i] += factor * element(single, b.data, b.start + i * b.step);
}

static wn_status multiply(const wn_work *work, int64_t begin, int64_t end) {
    const wn_problem *problem = work->params;
    const wn_operand *output = problem->outputs;
    const wn_operand a = wn_matmul_operand(problem, WN_SOURCE), b = wn_matmul_operand(problem, WN_WEIGHTS);
    const wn_activation activation = wn_activation_of(problem);
    const int rank = output->shape.rank;
    const int64_t rows = wn_dim(output, -2), columns = wn_dim(output, -1), depth = wn_dim(&a, -1);
    for (int64_t index = begin; index < end;) {
        const int64_t row = index / columns, column = index % columns;
        const int64_t count = wn_min(RUN, wn_min(columns - column, end - index));
        const int64_t a_start = wn_outer_offset(&a, rank - 1, row);
        line b_row = {work->buffers[WN_WEIGHTS], wn_outer_offset(&b, rank - 2, row / rows) + column * wn_stride(&b, -1),
                      wn_stride(&b, -1)};
        double sums[RUN] = {0};
        for (int64_t k = 0; k < depth; k++, b_row.start += wn_stride(&b, -2)) {
            const double factor = wn_load_float(a.dtype, work->buffers[WN_SOURCE], a_start + k * wn_stride(&a, -1));
            if (a.dtype == WN_F32)
                add_multiple(true, sums, factor, b_row, count);
            else
                add_multiple(false, sums, factor, b_row, count);
        }
        for (int64_t i = 0; i < count; i++)
            finish(work, &activation, index++, sums[i]);
    }
    return WN_OK;
}

static wn_status prepare_matmul(const wn_problem *problem, const int *knobs, wn_plan_builder *plan) {
    (void)knobs;
    return wn_add_reference(problem, plan, multiply, wn_elements(problem->outputs), 1, NULL);
}

REFERENCE_VARIANT(matmul, prepare_matmul);

/* Convolutions. A depthwise one is read as one with a group per channel. */

static double convolve_one(const wn_work *work, const wn_window *window, const wn_operand *weights, int64_t index) {
    const wn_problem *problem = work->params;
    const wn_operand *x = &problem->inputs[WN_SOURCE];
    const int64_t outputs = wn_dim(weights, 0), depth = wn_dim(weights, 3);
    const int64_t channel = index % outputs, pixel = index / outputs;
    const int64_t out_x = pixel % window->x.out, out_y = pixel / window->x.out % window->y.out;
    const int64_t first_channel = depth ? channel / (outputs / (wn_dim(x, 3) / depth)) * depth : 0;
    const int64_t origin = pixel / window->x.out / window->y.out * x->strides[0] + first_channel * x->strides[3];
    const wn_range ys = wn_taps_inside(&window->y, out_y), xs = wn_taps_inside(&window->x, out_x);
    double sum = 0;
    for (int64_t ky = ys.first; ky < ys.end; ky++) {
        for (int64_t kx = xs.first; kx < xs.end; kx++) {
            const line pixels = {work->buffers[WN_SOURCE],
                                 origin + wn_tap_position(&window->y, out_y, ky) * x->strides[1] +
                                     wn_tap_position(&window->x, out_x, kx) * x->strides[2],
                                 x->strides[3]};
            const line taps = {work->buffers[WN_WEIGHTS],
                               channel * weights->strides[0] + ky * weights->strides[1] + kx * weights->strides[2],
                               weights->strides[3]};
            sum += dot(x->dtype, pixels, taps, depth);
        }
    }
    return sum;
}

static wn_status convolve(const wn_work *work, int64_t begin, int64_t end) {
    const wn_problem *problem = work->params;
    const wn_window window = wn_window_of(problem);
    const wn_activation activation = wn_activation_of(problem);
    wn_operand weights = problem->inputs[WN_WEIGHTS];
    if (weights.shape.rank == 3) {
        weights.shape.dims[weights.shape.rank++] = 1;
        weights = wn_permuted(&weights, (const int[]){2, 0, 1, 3});
    }
    for (int64_t index = begin; index < end; index++)
        finish(work, &activation, index, convolve_one(work, &window, &weights, index));
    return WN_OK;
}

static wn_status prepare_convolution(const wn_problem *problem, const int *knobs, wn_plan_builder *plan) {
    (void)knobs;
    const bool depthwise = problem->inputs[WN_WEIGHTS].shape.rank == 3;
    return wn_add_reference(problem, plan, convolve, wn_elements(problem->outputs), depthwise ? 10 : 1.5, NULL);
}

REFERENCE_VARIANT(conv2d, prepare_convolution);
REFERENCE_VARIANT(depthwise_conv2d, prepare_convolution);
