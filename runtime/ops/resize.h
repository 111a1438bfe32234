/* Where the outputs of resize and resample lie in their inputs. */
#ifndef WN_OPS_RESIZE_H
#define WN_OPS_RESIZE_H

#include "ops/op.h"

#define WN_DTYPES_RESIZED (WN_DTYPES_FLOAT | WN_DTYPE_BIT(WN_I8) | WN_DTYPE_BIT(WN_U8) | WN_DTYPE_BIT(WN_I16))

/* resize's attributes, and the words of the last two. */
enum { WN_RESIZE_SIZE, WN_RESIZE_STEP, WN_RESIZE_OFFSET, WN_RESIZE_DENOMINATOR, WN_RESIZE_MODE, WN_RESIZE_ROUNDING };
typedef enum wn_resize_mode { WN_RESIZE_NEAREST, WN_RESIZE_LINEAR } wn_resize_mode;
typedef enum wn_resize_rounding {
    WN_RESIZE_HALF_UP,
    WN_RESIZE_HALF_DOWN,
    WN_RESIZE_FLOOR,
    WN_RESIZE_CEIL,
} wn_resize_rounding;

extern const char *const wn_resize_mode_words[], *const wn_resize_rounding_words[];

/* The limits of sizes, denominators and steps, and of offsets, which keep positions within 63 bits. */
#define WN_RESIZE_LIMIT INT64_C(0x7fffffff)
#define WN_RESIZE_OFFSET_LIMIT (INT64_C(1) << 60)

/* Output i of `size` lies at (i * step + offset) / denominator, where input pixel p lies at p. */
typedef struct wn_resize_axis {
    int64_t size, step, offset, denominator;
} wn_resize_axis;

/* 0 is the height and 1 the width. */
static inline wn_resize_axis wn_resize_axis_of(const wn_problem *problem, int axis) {
    const wn_attribute_value *values = problem->attributes;
    return (wn_resize_axis){values[WN_RESIZE_SIZE].ints[axis], values[WN_RESIZE_STEP].ints[axis],
                            values[WN_RESIZE_OFFSET].ints[axis], values[WN_RESIZE_DENOMINATOR].ints[axis]};
}

static inline bool wn_resize_is_linear(const wn_problem *problem) {
    return problem->attributes[WN_RESIZE_MODE].ints[0] == WN_RESIZE_LINEAR;
}

/* The input pixels on either side of an output, clamped to the image. `high` weighs rest / denominator. */
typedef struct wn_neighbours {
    int64_t low, high, rest;
} wn_neighbours;

static inline wn_neighbours wn_neighbours_of(const wn_resize_axis *axis, int64_t input_size, int64_t index) {
    const int64_t position = index * axis->step + axis->offset;
    const int64_t whole = position / axis->denominator - (position % axis->denominator < 0);
    return (wn_neighbours){wn_min(wn_max(whole, 0), input_size - 1), wn_min(wn_max(whole + 1, 0), input_size - 1),
                           position - whole * axis->denominator};
}

static inline int64_t wn_nearest_of(const wn_resize_axis *axis, int64_t input_size, wn_resize_rounding rounding,
                                    int64_t index) {
    const wn_neighbours around = wn_neighbours_of(axis, input_size, index);
    const int64_t whole = axis->denominator, least_for_high[] = {(whole + 1) / 2, whole / 2 + 1, whole, 1};
    return around.rest >= least_for_high[rounding] ? around.high : around.low;
}

/* The inputs of resample, and a step's buffer for the output. */
enum { WN_RESAMPLE_X, WN_RESAMPLE_STARTS, WN_RESAMPLE_WEIGHTS, WN_RESAMPLE_RESULT };

#endif
