/* What the builders of convolutions and pools share. */
#ifndef WN_GRAPH_SWEEP_H
#define WN_GRAPH_SWEEP_H

#include "graph/build.h"

/* How a window moves over an image or a volume. Lists have `rank` values: [depth,] height, width. Pads have those
 * before each dimension, and then those after, so for an image they are top, left, bottom, right. */
typedef struct wn_sweep {
    int rank; /* 2 or 3 */
    int64_t window[3], stride[3], dilation[3], pad[6];
    int64_t counted_pad[6]; /* the part of the padding that an average counts */
} wn_sweep;

/* A window of one tap that visits each pixel. */
static inline wn_sweep wn_unit_sweep(int rank) {
    return (wn_sweep){rank, {1, 1, 1}, {1, 1, 1}, {1, 1, 1}};
}

static inline int64_t wn_sweep_reach(const wn_sweep *sweep, int axis) {
    return (sweep->window[axis] - 1) * sweep->dilation[axis] + 1;
}

/* The attributes that every op with a window has, for WN_WITH. */
#define WN_SWEEP_ATTRIBUTES(sweep)                                                                                     \
    WN_INTS("stride", (sweep).stride, (sweep).rank), WN_INTS("pad", (sweep).pad, 2 * (sweep).rank),                    \
        WN_INTS("dilation", (sweep).dilation, (sweep).rank)

/* Pads a channels-last x so that each output size is that of x over the stride, rounded up. Where the padding cannot be
 * split evenly, more goes after, or with `more_before` before. The window, strides and dilations are 1 to INT32_MAX. */
void wn_pad_same(wn_view x, bool more_before, wn_sweep *sweep);

/* Kernels work along rows, so an image that is one column is better seen as one row. Gives the order of its axes. */
const int *wn_lay_flat(wn_view x, wn_sweep *sweep);

#endif
