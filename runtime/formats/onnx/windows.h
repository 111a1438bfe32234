/* What the importers of convolutions and pools share. ONNX's images are channels-first. */
#ifndef WN_FORMATS_ONNX_WINDOWS_H
#define WN_FORMATS_ONNX_WINDOWS_H

#include "formats/onnx/import.h"
#include "graph/sweep.h"

/* Images, volumes and weights alike. A signal of one dimension becomes an image of one row. */
wn_view wn_onnx_channels_last(wn_importer *n, wn_view x);
wn_view wn_onnx_channels_first(wn_importer *n, wn_view image);

/* Reads an attribute with `count` values per spatial dimension of input 0, each from `least` to INT32_MAX, into a list
 * of a sweep. Leaves the list as it is if the attribute is missing. */
void wn_onnx_spatial(wn_importer *n, const char *name, int count, int64_t least, int64_t *values);

/* Reads kernel_shape, strides, dilations and pads. `weights` are channels-last and must agree with kernel_shape;
 * without them, kernel_shape must be given. */
wn_sweep wn_onnx_stated_sweep(wn_importer *n, wn_view weights);

/* The same, with auto_pad applied for a channels-last image. */
wn_sweep wn_onnx_sweep(wn_importer *n, wn_view image, wn_view weights);

/* Reads auto_pad. */
typedef enum wn_onnx_padding { WN_ONNX_STATED, WN_ONNX_VALID, WN_ONNX_SAME_UPPER, WN_ONNX_SAME_LOWER } wn_onnx_padding;
wn_onnx_padding wn_onnx_auto_pad(wn_importer *n);

#endif
