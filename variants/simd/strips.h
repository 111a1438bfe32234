/* The driver of windows that treat each channel on its own: depthwise convolutions and pools. A unit is a strip of one
 * output row. Its kernel gets a pointer to every input pixel under it, and those in the padding point at a constant
 * pixel, so edges need no code of their own. */
#ifndef WN_VARIANTS_SIMD_STRIPS_H
#define WN_VARIANTS_SIMD_STRIPS_H

#include "ops/window.h"
#include "variants/simd/finish.h"

typedef struct wn_strips wn_strips;

typedef struct wn_strip {
    const float *const *pixels; /* output i, tap (ys.first + r, kx): pixels[r * pitch + i * stride + kx * dilation] */
    int64_t pitch;
    wn_range ys;   /* the rows of taps that fall on the image */
    int64_t y, x;  /* of the first output */
    int64_t count; /* of outputs; there are pointers for whole groups */
    const float *weights;
    wn_target target; /* its rows are pixels */
} wn_strip;

struct wn_strips {
    /* From the variant. */
    void (*kernel)(const wn_strips *strips, const wn_strip *strip);
    int64_t group; /* outputs that the kernel takes at a time */
    float padding; /* the value there */
    double cycles; /* per output and vector */
    wn_finish finish;
    wn_window counted; /* for a mean */
    /* From the driver. */
    wn_window window;
    int64_t channels, length, pitch;
    wn_operand x, residual, output;
};

/* Asks for dense operands, or adds the step. */
#define wn_add_strips WN_PER_ISA(wn_add_strips)
wn_status wn_add_strips(const wn_problem *problem, wn_strips *strips, wn_plan_builder *plan);

#endif
