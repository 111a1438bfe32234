/* Sliding windows over channels-last images and volumes, for convolutions and pools. */
#ifndef WN_OPS_WINDOW_H
#define WN_OPS_WINDOW_H

#include "ops/op.h"

/* The first attributes of each such op. Padding is top, left, bottom, right. */
enum { WN_STRIDE, WN_PAD, WN_DILATION, WN_WINDOW_ATTRIBUTE_COUNT };
#define WN_WINDOW_ATTRIBUTES                                                                                           \
    WN_INT_ATTRIBUTE("stride", 1, 1), WN_INT_ATTRIBUTE("pad", 0, 0, 0, 0), WN_INT_ATTRIBUTE("dilation", 1, 1)

/* The same for [batch,depth,height,width,channels]. Padding is front, top, left, back, bottom, right. */
#define WN_VOLUME_WINDOW_ATTRIBUTES                                                                                    \
    WN_INT_ATTRIBUTE("stride", 1, 1, 1), WN_INT_ATTRIBUTE("pad", 0, 0, 0, 0, 0, 0),                                    \
        WN_INT_ATTRIBUTE("dilation", 1, 1, 1)

/* 2 or 3. */
static inline int wn_spatial_rank(const wn_problem *problem) {
    return problem->attributes[WN_STRIDE].count;
}

/* Those that follow: of conv2d, and of the pools. */
enum { WN_GROUPS = WN_WINDOW_ATTRIBUTE_COUNT };
enum { WN_POOL_WINDOW = WN_WINDOW_ATTRIBUTE_COUNT, WN_COUNTED_PAD };

/* Tap t of output position p reads input position p * stride - pad + t * dilation. */
typedef struct wn_window_axis {
    int64_t in, out, taps, stride, dilation, pad;
} wn_window_axis;

typedef struct wn_window {
    wn_window_axis y, x;
    wn_window_axis z; /* an image is one deep, with one tap */
} wn_window;

/* For a finished problem. The taps are those of a pool's window, or the dimensions of the weights before their last. */
wn_window wn_window_of(const wn_problem *problem);

static inline int64_t wn_tap_position(const wn_window_axis *axis, int64_t out, int64_t tap) {
    return out * axis->stride - axis->pad + tap * axis->dilation;
}

/* From first up to but not including end, which is never below first. */
typedef struct wn_range {
    int64_t first, end;
} wn_range;

/* The taps of an output position that fall on the input. */
static inline wn_range wn_taps_inside(const wn_window_axis *axis, int64_t out) {
    const int64_t start = wn_tap_position(axis, out, 0);
    wn_range taps = {0, axis->taps};
    if (start < 0)
        taps.first = wn_min(wn_ceil_div(-start, axis->dilation), axis->taps);
    if (wn_tap_position(axis, out, axis->taps - 1) >= axis->in)
        taps.end = wn_max(wn_ceil_div(wn_max(axis->in - start, 0), axis->dilation), taps.first);
    return taps;
}

/* The output positions whose taps all fall on the input. */
wn_range wn_interior(const wn_window_axis *axis);

/* The window of an average pool over its input and the padding that counts: its taps inside are the divisor. */
wn_window wn_counted_window(const wn_problem *problem);

/* For descriptors: checks the rank of input 0, and the range of the taps and attributes. */
wn_status wn_check_window(const wn_problem *problem, wn_error *error);

/* For descriptors: the same, and sets the output. */
wn_status wn_infer_window(wn_problem *problem, int64_t channels, wn_error *error);

/* For descriptors: random attributes, taps for each spatial dimension, and an input 0 that they fit. */
void wn_random_window(wn_problem *problem, wn_dtype dtype, int64_t channels, wn_random *random, int64_t *taps);

#endif
