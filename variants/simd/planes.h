/* The driver of convolutions over few channels, such as a network's first. Each row of the image is copied once into
 * padded lines, one per channel and phase of the stride. A tap's inputs for neighbouring outputs then lie side by side,
 * so one pointer serves a tile of any height, and the image may have any layout. */
#ifndef WN_VARIANTS_SIMD_PLANES_H
#define WN_VARIANTS_SIMD_PLANES_H

#include "variants/simd/rows.h"

typedef struct wn_planes {
    wn_window window;
    wn_operand x;
    wn_finish finish;
    int64_t channels, columns, vectors; /* vectors is a panel's width */
    int64_t phases, length;             /* of the lines */
    size_t scratch_bytes;
    double row_cycles;
} wn_planes;

/* For a conv2d whose weights are dense. Declines, or packs the weights from input `weights`. A width of 0 takes the one
 * with the lowest estimate. */
#define wn_plan_planes WN_PER_ISA(wn_plan_planes)
wn_status wn_plan_planes(const wn_problem *problem, int64_t vectors, int weights, wn_plan_builder *plan,
                         wn_planes *planes, wn_buffer *packed);

/* Call this before the first row of each image. The scratch then holds lines from one row to the next. */
#define wn_start_planes WN_PER_ISA(wn_start_planes)
void wn_start_planes(const wn_planes *planes, const float *packed, void *scratch);

#define wn_convolve_planes WN_PER_ISA(wn_convolve_planes)
void wn_convolve_planes(const wn_planes *planes, const wn_rows *image, int64_t y, const float *packed,
                        const wn_target *target, void *scratch);

#endif
