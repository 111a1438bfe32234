/* What the builders of convolutions and pools share. */
#ifndef WN_GRAPH_SWEEP_H
#define WN_GRAPH_SWEEP_H

#include "graph/build.h"

/* How a window moves over an image. Each pair is height, then width; pads are top, left, bottom, right. */
typedef struct wn_sweep {
    int64_t window[2], stride[2], dilation[2], pad[4];
    int64_t counted_pad[4]; /* for avg_pool2d */
} wn_sweep;

static inline int64_t wn_sweep_reach(const wn_sweep *sweep, int axis) {
    return (sweep->window[axis] - 1) * sweep->dilation[axis] + 1;
}

/* Kernels work along rows, so an image that is one column is better seen as one row. Gives the order of its axes. */
const int *wn_lay_flat(wn_view x, wn_sweep *sweep);

#endif
