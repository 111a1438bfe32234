/* The driver of windows that treat each channel on its own: depthwise convolutions and pools. A kernel gets a strip of
 * one output row, and either the rows under it or a pointer to every pixel there. Those in the padding point at a
 * constant pixel, so edges need no code of their own. */
#ifndef WN_VARIANTS_SIMD_STRIPS_H
#define WN_VARIANTS_SIMD_STRIPS_H

#include "variants/simd/rows.h"

typedef struct wn_strips wn_strips;

typedef struct wn_strip {
    const float *const *pixels; /* output i, tap (ys.first + r, kx): pixels[r * pitch + i * stride + kx * dilation] */
    int64_t pitch;
    wn_range ys;   /* the rows of taps that fall on the image */
    int64_t y, x;  /* of the first output */
    int64_t count; /* of outputs; there are pointers for whole groups */
    const float *weights;
    wn_target target; /* its rows are pixels */
    const wn_rows *image;
    const float *padding;
} wn_strip;

struct wn_strips {
    /* From the variant. */
    void (*kernel)(const wn_strips *strips, const wn_strip *strip);
    int64_t group; /* outputs that the kernel takes at a time; 0 for one that takes no pointers to pixels */
    float padding; /* the value there */
    double cycles; /* per output and vector */
    wn_finish finish;
    wn_window counted; /* for a mean */
    /* From wn_plan_strips. */
    wn_window window;
    int64_t channels, length, pitch;
    wn_operand x, residual, output;
    size_t scratch_bytes;
    double row_cycles;
};

/* For operands whose channels are neighbours. It may decline. */
#define wn_plan_strips WN_PER_ISA(wn_plan_strips)
wn_status wn_plan_strips(const wn_problem *problem, wn_strips *strips, wn_plan_builder *plan);

/* Call this before the first row. */
#define wn_start_strips WN_PER_ISA(wn_start_strips)
void wn_start_strips(const wn_strips *strips, void *scratch);

/* The outputs `xs` of row y. The target is that of the whole row. */
#define wn_run_strips WN_PER_ISA(wn_run_strips)
void wn_run_strips(const wn_strips *strips, const wn_rows *image, int64_t y, wn_range xs, const float *weights,
                   const wn_target *target, void *scratch);

/* Asks for dense operands, or plans and adds a step whose units are strips. */
#define wn_add_strips WN_PER_ISA(wn_add_strips)
wn_status wn_add_strips(const wn_problem *problem, wn_strips *strips, wn_plan_builder *plan);

/* The kernels that a chain takes. Each has no kernel where it cannot serve the problem. */
#define wn_held_taps_strips WN_PER_ISA(wn_held_taps_strips)
wn_strips wn_held_taps_strips(const wn_problem *problem);

#define wn_depthwise_strips WN_PER_ISA(wn_depthwise_strips)
wn_strips wn_depthwise_strips(const wn_problem *problem);

#define wn_max_pool_strips WN_PER_ISA(wn_max_pool_strips)
wn_strips wn_max_pool_strips(const wn_problem *problem);

#endif
