/* What the importers of quantised operators share. Where they compute a scale, each step has the precision that it has
 * in LiteRT's reference kernels: that decides the last bit of a multiplier, and so at times a result. */
#ifndef WN_FORMATS_TFLITE_CODES_H
#define WN_FORMATS_TFLITE_CODES_H

#include "formats/tflite/node.h"
#include "ops/fixed_point.h"

/* A code q stands for (q - zero_point) * scale. */
typedef struct wn_tflite_coding {
    wn_dtype dtype;
    float scale;
    int32_t zero_point;
} wn_tflite_coding;

/* These fail unless the tensor has one scale. */
wn_tflite_coding wn_tflite_input_coding(wn_tflite_importer *n, size_t input);
wn_tflite_coding wn_tflite_output_coding(wn_tflite_importer *n);

/* The lowest and the highest code within the bounds. */
typedef struct wn_tflite_range {
    int64_t ends[2];
} wn_tflite_range;

wn_tflite_range wn_tflite_range_of(wn_tflite_coding coding, wn_tflite_bounds bounds);

static inline wn_view wn_tflite_zero_code(wn_tflite_importer *n, wn_tflite_coding coding) {
    return wn_graph_scalar(n->graph, coding.dtype, coding.zero_point);
}

/* What stands for 0 in the output, be it quantised or not. */
wn_view wn_tflite_zero(wn_tflite_importer *n);

/* The scales and zero points of a quantised tensor, shaped to broadcast to it. */
wn_view wn_tflite_scales(wn_tflite_importer *n, const wn_tflite_tensor *tensor);
wn_view wn_tflite_zero_points(wn_tflite_importer *n, const wn_tflite_tensor *tensor);

/* An input as floats. */
wn_view wn_tflite_dequantized(wn_tflite_importer *n, size_t input);

/* Integers less a zero point, which may be absent, times a multiplier, as codes; the scale of `to` is not read. */
wn_view wn_tflite_rescale(wn_tflite_importer *n, wn_view x, wn_view zero_point, wn_multiplier by, wn_tflite_coding to);

/* An input in the output's scale and zero point, as CONCATENATION has it. */
wn_view wn_tflite_recoded(wn_tflite_importer *n, size_t input);

#endif
