/* What the drivers that work row by row share, so that a chain can join them. */
#ifndef WN_VARIANTS_SIMD_ROWS_H
#define WN_VARIANTS_SIMD_ROWS_H

#include "ops/window.h"
#include "variants/simd/finish.h"

/* The rows of one image: all of them, or the latest few in a ring. */
typedef struct wn_rows {
    float *data;
    int64_t stride;
    int64_t ring; /* how many it holds; 0 for all */
} wn_rows;

static inline float *wn_image_row(const wn_rows *rows, int64_t y) {
    return rows->data + (rows->ring ? wn_mod(y, rows->ring) : y) * rows->stride;
}

static inline wn_rows wn_rows_of(const wn_operand *images, void *data, int64_t image) {
    return (wn_rows){(float *)data + image * images->strides[0], images->strides[1]};
}

/* Where a row of a convolution's results goes. `bias` and `residuals` are a step's buffers, and may be NULL. */
static inline wn_target wn_row_target(const wn_rows *rows, const wn_operand *output, const void *bias,
                                      const void *residuals, const wn_operand *residual, int64_t image, int64_t y) {
    const float *addend =
        residuals ? (const float *)residuals + image * residual->strides[0] + y * residual->strides[1] : NULL;
    return (wn_target){wn_image_row(rows, y), bias, addend, output->strides[2], residual->strides[2]};
}

#endif
