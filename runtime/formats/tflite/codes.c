#include "formats/tflite/codes.h"

#include <math.h>

#include "graph/products.h"

static wn_tflite_coding coding_of(wn_tflite_importer *n, const wn_tflite_tensor *tensor, const char *role,
                                  size_t index) {
    if (tensor->scale_count == 1)
        return (wn_tflite_coding){tensor->stated.dtype, wn_tflite_scale(tensor, 0), wn_tflite_zero_point(tensor, 0)};
    wn_tflite_unsupported(n, "%s %zu must be quantised with one scale", role, index);
    return (wn_tflite_coding){WN_I8, 1, 0};
}

wn_tflite_coding wn_tflite_input_coding(wn_tflite_importer *n, size_t input) {
    return coding_of(n, n->node->inputs[input], "input", input);
}

wn_tflite_coding wn_tflite_output_coding(wn_tflite_importer *n) {
    return coding_of(n, n->node->outputs[0], "output", 0);
}

wn_tflite_range wn_tflite_range_of(wn_tflite_coding coding, wn_tflite_bounds bounds) {
    const double low = (double)coding.zero_point + roundf(bounds.low / coding.scale);
    const double high = (double)coding.zero_point + roundf(bounds.high / coding.scale);
    return (wn_tflite_range){{(int64_t)fmax(low, (double)wn_dtype_lowest(coding.dtype)),
                              (int64_t)fmin(high, (double)wn_dtype_highest(coding.dtype))}};
}

wn_view wn_tflite_zero(wn_tflite_importer *n) {
    const wn_tflite_tensor *output = n->node->outputs[0];
    return wn_graph_scalar(n->graph, output->stated.dtype, output->scale_count ? wn_tflite_zero_point(output, 0) : 0);
}

static wn_view along_axis(wn_tflite_importer *n, const wn_tflite_tensor *tensor, wn_dtype dtype, const void *data) {
    wn_shape shape = {tensor->scale_count > 1 ? tensor->stated.shape.rank - tensor->axis : 0};
    for (int i = 0; i < shape.rank; i++)
        shape.dims[i] = i ? 1 : tensor->scale_count;
    if (tensor->scale_count == 0)
        return wn_tflite_invalid(n, "a tensor of %s has no scale", wn_dtype_name(tensor->stated.dtype));
    return wn_graph_literal(n->graph, dtype, &shape, data);
}

wn_view wn_tflite_scales(wn_tflite_importer *n, const wn_tflite_tensor *tensor) {
    return along_axis(n, tensor, WN_F32, tensor->scales);
}

wn_view wn_tflite_zero_points(wn_tflite_importer *n, const wn_tflite_tensor *tensor) {
    return wn_graph_cast(n->graph, along_axis(n, tensor, WN_I64, tensor->zero_points), tensor->stated.dtype);
}

wn_view wn_tflite_dequantized(wn_tflite_importer *n, size_t input) {
    const wn_tflite_tensor *tensor = n->node->inputs[input];
    if (wn_dtype_is_float(tensor->stated.dtype))
        return wn_graph_cast(n->graph, n->inputs[input], WN_F32);
    const wn_view scales = wn_tflite_scales(n, tensor), zero_points = wn_tflite_zero_points(n, tensor);
    return wn_graph_map(n->graph, (wn_call){"dequantize", WN_OF(n->inputs[input], scales, zero_points)});
}

wn_view wn_tflite_rescale(wn_tflite_importer *n, wn_view x, wn_view zero_point, wn_multiplier by, wn_tflite_coding to) {
    const wn_view value = wn_graph_scalar(n->graph, WN_I32, by.value),
                  shift = wn_graph_scalar(n->graph, WN_I8, by.shift);
    return wn_graph_rescale(n->graph, x, zero_point,
                            (wn_rescaling){to.dtype, value, shift, wn_tflite_zero_code(n, to), "double"});
}
