/* What the descriptors and kernels of pools share. */
#ifndef WN_OPS_POOL_H
#define WN_OPS_POOL_H

#include "ops/window.h"

#define WN_DTYPES_POOLED_INT (WN_DTYPE_BIT(WN_I8) | WN_DTYPE_BIT(WN_U8) | WN_DTYPE_BIT(WN_I16))

/* The attributes after those of ops/window.h: of a maximum, and of an average. */
enum { WN_POOL_NAN = WN_POOL_WINDOW + 1 };
enum { WN_POOL_INPUT_ZERO = WN_COUNTED_PAD + 1, WN_POOL_OUTPUT_ZERO, WN_POOL_ROUNDING };

enum { WN_POOL_HALF_AWAY, WN_POOL_RECIPROCAL };

static inline bool wn_pool_ignores_nan(const wn_problem *problem) {
    return problem->attributes[WN_POOL_NAN].ints[0] != 0;
}

static inline double wn_tap_count(const wn_window *window) {
    return (double)window->z.taps * (double)window->y.taps * (double)window->x.taps;
}

static inline int64_t wn_count_inside(const wn_window_axis *axis, int64_t out) {
    const wn_range taps = wn_taps_inside(axis, out);
    return taps.end - taps.first;
}

/* An image or a volume as [batch,depth,height,width,channels]. */
static inline wn_operand wn_as_volume(const wn_operand *operand) {
    if (operand->shape.rank == 5)
        return *operand;
    const int64_t *dims = operand->shape.dims, *strides = operand->strides;
    return (wn_operand){.dtype = operand->dtype,
                        .shape = {5, {dims[0], 1, dims[1], dims[2], dims[3]}},
                        .strides = {strides[0], 0, strides[1], strides[2], strides[3]}};
}

/* A row of outputs, counted through all images and depths. */
typedef struct wn_pool_row {
    int64_t image, z, y;
    wn_range zs, ys; /* the taps that fall on the input */
} wn_pool_row;

static inline wn_pool_row wn_pool_row_at(const wn_window *window, int64_t row) {
    const int64_t plane = row / window->y.out, z = plane % window->z.out, y = row % window->y.out;
    return (wn_pool_row){plane / window->z.out, z, y, wn_taps_inside(&window->z, z), wn_taps_inside(&window->y, y)};
}

#endif
