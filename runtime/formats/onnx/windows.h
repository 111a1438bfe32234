/* What the importers of convolutions and pools share. ONNX's images are channels-first. */
#ifndef WN_FORMATS_ONNX_WINDOWS_H
#define WN_FORMATS_ONNX_WINDOWS_H

#include "formats/onnx/import.h"
#include "graph/sweep.h"

/* Images and weights alike. A signal of one dimension becomes an image of one row. */
wn_view wn_onnx_channels_last(wn_importer *n, wn_view x);
wn_view wn_onnx_channels_first(wn_importer *n, wn_view image);

/* The window is height by width unless kernel_shape says otherwise. */
wn_sweep wn_onnx_sweep(wn_importer *n, wn_view image, int64_t height, int64_t width);

#endif
