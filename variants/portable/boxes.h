/* The boxes of non_max_suppression. Its arithmetic is f32 in every variant, so that all keep the same boxes. */
#ifndef WN_VARIANTS_PORTABLE_BOXES_H
#define WN_VARIANTS_PORTABLE_BOXES_H

#include <math.h>

#include "ops/op.h"

typedef struct wn_box {
    float low[2], high[2], area;
} wn_box;

/* One whose area is not finite comes back empty, and so overlaps nothing. */
static inline wn_box wn_box_at(const wn_problem *problem, const float *boxes, int64_t image, int64_t index) {
    const int64_t *strides = problem->inputs[0].strides;
    const bool centered = problem->attributes[1].ints[0] != 0;
    boxes += image * strides[0] + index * strides[1];
    wn_box box = {.area = 1};
    for (int i = 0; i < 2; i++) {
        const float a = boxes[i * strides[2]], b = boxes[(i + 2) * strides[2]];
        box.low[i] = centered ? a - b / 2 : a < b ? a : b;
        box.high[i] = centered ? a + b / 2 : a < b ? b : a;
        box.area *= box.high[i] - box.low[i];
    }
    return isfinite(box.area) ? box : (wn_box){0};
}

#endif
