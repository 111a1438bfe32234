/* Products, pools, transforms and resizing. */
#include <string.h>

#include "formats/tosa/import.h"
#include "graph/pools.h"
#include "graph/products.h"
#include "graph/resizing.h"

static void take_list(const wn_tosa_import *n, const char *name, const wn_tosa_ints *list, int count, int64_t *values) {
    if (list->count == count)
        memcpy(values, list->values, (size_t)count * sizeof *values);
    else
        wn_tosa_invalid(n, "its %s has %d values, but must have %d", name, list->count, count);
}

/* TOSA gives both pads of one dimension, and then those of the next. */
static wn_sweep sweep_of(const wn_tosa_import *n, int rank) {
    wn_sweep sweep = wn_unit_sweep(rank);
    int64_t pads[6] = {0};
    wn_tosa_has_rank(n, 0, rank + 2);
    take_list(n, "stride", &n->attributes->stride, rank, sweep.stride);
    take_list(n, "padding", &n->attributes->pad, 2 * rank, pads);
    for (int i = 0; i < 2 * rank; i++)
        sweep.pad[i % 2 * rank + i / 2] = pads[i];
    return sweep;
}

static wn_sweep pool_sweep(const wn_tosa_import *n) {
    wn_sweep sweep = sweep_of(n, 2);
    take_list(n, "kernel", &n->attributes->kernel, 2, sweep.window);
    return sweep;
}

wn_view wn_tosa_avg_pool(const wn_tosa_import *n) {
    wn_integer_mean mean = {0};
    wn_tosa_check_zero_point(n, 1);
    wn_tosa_check_zero_point(n, 2);
    if (!wn_dtype_is_float(n->dtype))
        mean = (wn_integer_mean){wn_tosa_scalar(n, 1), wn_tosa_scalar(n, 2), .reciprocal = true};
    const wn_sweep sweep = pool_sweep(n);
    return n->graph->status == WN_OK ? wn_graph_avg_pool(n->graph, n->inputs[0], sweep, mean) : WN_NO_VIEW;
}

wn_view wn_tosa_max_pool(const wn_tosa_import *n) {
    const bool ignore_nan = strcmp(wn_tosa_nan_word(n), "ignore") == 0;
    const wn_sweep sweep = pool_sweep(n);
    return n->graph->status == WN_OK ? wn_graph_max_pool(n->graph, n->inputs[0], sweep, ignore_nan) : WN_NO_VIEW;
}

/* The zero points are the last two inputs, and a bias comes before them. Winnow sums floats in at least f32, whichever
 * accumulator the node names. */
static wn_factors factors_of(const wn_tosa_import *n, int rank) {
    const int last = (int)n->node->input_count - 1;
    wn_tosa_has_rank(n, 0, rank);
    wn_tosa_has_rank(n, 1, rank);
    wn_tosa_check_zero_point(n, last - 1);
    wn_tosa_check_zero_point(n, last);
    return (wn_factors){n->inputs[0],        n->inputs[1],    last > 3 ? n->inputs[2] : WN_NO_VIEW,
                        n->inputs[last - 1], n->inputs[last], wn_dtype_is_float(n->dtype) ? n->dtype : WN_DTYPE_NONE};
}

static wn_sweep conv_sweep(const wn_tosa_import *n, int rank) {
    wn_sweep sweep = sweep_of(n, rank);
    take_list(n, "dilation", &n->attributes->dilation, rank, sweep.dilation);
    return sweep;
}

static wn_view convolve(const wn_tosa_import *n, int rank) {
    const wn_factors factors = factors_of(n, rank + 2);
    const wn_sweep sweep = conv_sweep(n, rank);
    return n->graph->status == WN_OK ? wn_graph_conv(n->graph, factors, sweep, 1) : WN_NO_VIEW;
}

wn_view wn_tosa_conv2d(const wn_tosa_import *n) {
    return convolve(n, 2);
}

wn_view wn_tosa_conv3d(const wn_tosa_import *n) {
    return convolve(n, 3);
}

wn_view wn_tosa_depthwise_conv(const wn_tosa_import *n) {
    wn_factors factors = factors_of(n, 4);
    const wn_sweep sweep = conv_sweep(n, 2);
    if (wn_view_dim(factors.weights, 2) != wn_view_dim(factors.x, 3))
        return wn_tosa_invalid(n, "its weights are for %lld channels, but its input has %lld",
                               (long long)wn_view_dim(factors.weights, 2), (long long)wn_view_dim(factors.x, 3));
    factors.weights = wn_graph_flatten(n->graph, factors.weights, 2, 4);
    return n->graph->status == WN_OK ? wn_graph_depthwise_conv(n->graph, factors, sweep) : WN_NO_VIEW;
}

wn_view wn_tosa_transpose_conv(const wn_tosa_import *n) {
    const wn_factors factors = factors_of(n, 4);
    wn_sweep sweep = sweep_of(n, 2);
    for (int i = 0; i < 4; i++)
        sweep.pad[i] = -sweep.pad[i];
    return n->graph->status == WN_OK ? wn_graph_transpose_conv(n->graph, factors, sweep, 1) : WN_NO_VIEW;
}

wn_view wn_tosa_matmul(const wn_tosa_import *n) {
    const wn_factors factors = factors_of(n, 3);
    return n->graph->status == WN_OK ? wn_graph_product(n->graph, factors) : WN_NO_VIEW;
}

wn_view wn_tosa_fully_connected(const wn_tosa_import *n) {
    wn_factors factors = factors_of(n, 2);
    factors.weights = wn_graph_move_axis(n->graph, factors.weights, 0, 1);
    return n->graph->status == WN_OK ? wn_graph_product(n->graph, factors) : WN_NO_VIEW;
}

wn_view wn_tosa_fft(const wn_tosa_import *n) {
    const int count = (int)n->node->input_count;
    const wn_attribute_spec *direction = WN_WITH(WN_INT("inverse", n->attributes->inverse));
    wn_view parts[WN_MAX_OUTPUTS];
    wn_tosa_has_rank(n, 0, 3);
    wn_graph_add_many(n->graph, (wn_call){n->op, n->inputs, count, count == 2 ? direction : NULL}, parts);
    n->outputs[1] = parts[1];
    return parts[0];
}

/* Output i lies at (i * denominator + offset) / numerator, and the last one `border` / numerator past the last input.
 */
static wn_resize_axis resize_axis(const wn_tosa_import *n, int64_t size, const int64_t *scale, int64_t offset,
                                  int64_t border) {
    const int64_t numerator = scale[0], denominator = scale[1];
    const bool fits = numerator > 0 && denominator > 0 && size <= INT32_MAX;
    const int64_t span = fits ? (size - 1) * numerator - offset + border : -1;
    if (span < 0 || span % denominator != 0) {
        wn_tosa_invalid(n, "the scale %lld/%lld, offset %lld and border %lld give no whole size for %lld pixels",
                        (long long)numerator, (long long)denominator, (long long)offset, (long long)border,
                        (long long)size);
        return (wn_resize_axis){0};
    }
    return (wn_resize_axis){span / denominator + 1, denominator, offset, numerator};
}

wn_view wn_tosa_resize(const wn_tosa_import *n) {
    const int64_t *scale = wn_tosa_shape(n, 1, 4), *offset = wn_tosa_shape(n, 2, 2), *border = wn_tosa_shape(n, 3, 2);
    const int64_t mode = n->attributes->mode;
    if (!scale || !offset || !border || !wn_tosa_has_rank(n, 0, 4))
        return WN_NO_VIEW;
    const wn_resize_axis axes[] = {resize_axis(n, wn_view_dim(n->inputs[0], 1), scale, offset[0], border[0]),
                                   resize_axis(n, wn_view_dim(n->inputs[0], 2), scale + 2, offset[1], border[1])};
    if (mode != WN_TOSA_NEAREST && mode != WN_TOSA_BILINEAR)
        wn_tosa_invalid(n, "resize mode %lld is unknown", (long long)mode);
    if (n->graph->status != WN_OK)
        return WN_NO_VIEW;
    return wn_graph_resize(n->graph, n->inputs[0], axes, mode == WN_TOSA_NEAREST ? WN_RESIZE_NEAREST : WN_RESIZE_LINEAR,
                           WN_RESIZE_HALF_UP);
}
