/* What a Resize or Upsample node asks for, apart from how it is computed. */
#ifndef WN_FORMATS_ONNX_RESIZING_H
#define WN_FORMATS_ONNX_RESIZING_H

#include "formats/onnx/import.h"
#include "graph/resizing.h"

/* Both in the order of ONNX's words. */
typedef enum wn_onnx_filter { WN_ONNX_NEAREST, WN_ONNX_LINEAR, WN_ONNX_CUBIC } wn_onnx_filter;
typedef enum wn_onnx_transform {
    WN_ONNX_HALF_PIXEL,
    WN_ONNX_HALF_PIXEL_SYMMETRIC,
    WN_ONNX_PYTORCH_HALF_PIXEL,
    WN_ONNX_ALIGN_CORNERS,
    WN_ONNX_ASYMMETRIC,
    WN_ONNX_TF_HALF_PIXEL,
    WN_ONNX_CROP,
} wn_onnx_transform;

typedef struct wn_onnx_resized_axis {
    int64_t from, to;
    int64_t up, down; /* the scale is up / down */
    float crop[2];    /* the first and last positions, as shares of the input */
    wn_onnx_transform transform;
    wn_resize_rounding rounding;
} wn_onnx_resized_axis;

typedef struct wn_onnx_resize {
    wn_onnx_filter filter;
    bool antialias, exclude_outside;
    double cubic_coefficient, extrapolation;
    wn_onnx_resized_axis axes[WN_MAX_RANK]; /* all of the input's */
} wn_onnx_resize;

/* Unless it fails, sizes are from 0 to WN_RESIZE_LIMIT wherever they change, and the output's shape is valid. */
wn_onnx_resize wn_onnx_read_resize(wn_importer *n);

/* Where an output lies in the input. This is f32, as in other runtimes, since a position that is nearly whole must
 * round as it does there. */
float wn_onnx_resize_position(const wn_onnx_resized_axis *axis, int64_t index);

/* The same as exact fractions. False if the op `resize` cannot hold them. */
bool wn_onnx_resize_fractions(const wn_onnx_resized_axis *axis, wn_resize_axis *fractions);

#endif
