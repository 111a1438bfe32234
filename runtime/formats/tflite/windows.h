/* What the importers of convolutions and pools share. Their options all start with the padding and the strides. */
#ifndef WN_FORMATS_TFLITE_WINDOWS_H
#define WN_FORMATS_TFLITE_WINDOWS_H

#include "formats/tflite/node.h"
#include "graph/sweep.h"

static inline wn_sweep wn_tflite_sweep(wn_tflite_importer *n, int64_t height, int64_t width) {
    enum { STRIDE_X = 1, STRIDE_Y };
    return (wn_sweep){2,
                      {height, width},
                      {wn_tflite_positive(n, "stride", STRIDE_Y, 0), wn_tflite_positive(n, "stride", STRIDE_X, 0)},
                      {1, 1}};
}

/* Adds the padding that the options ask for. Only the shape of x is read. */
static inline wn_sweep wn_tflite_padded(wn_tflite_importer *n, wn_view x, wn_sweep sweep) {
    enum { PADDING, SAME = 0, VALID };
    if (wn_tflite_byte(n, PADDING) > VALID)
        wn_tflite_invalid(n, "its padding is neither SAME nor VALID");
    for (int i = 0; i < sweep.rank; i++)
        if (sweep.window[i] < 1 || sweep.window[i] > INT32_MAX)
            wn_tflite_invalid(n, "its window is empty, or too large");
    if (wn_tflite_byte(n, PADDING) == SAME && !wn_tflite_failed(n))
        wn_pad_same(x, false, &sweep);
    return sweep;
}

#endif
