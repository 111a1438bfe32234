/* Which pixels grid_sample, roi_pool and roi_align read, one axis at a time. Positions are f64 in every kernel. Only
 * where the result jumps, as when a position is rounded to a pixel, they are f32, so as to jump where PyTorch does. */
#ifndef WN_OPS_SAMPLING_H
#define WN_OPS_SAMPLING_H

#include "ops/window.h"

/* Up to four pixels along an axis. Those that would read zeros are left out. */
typedef struct wn_taps {
    int count;
    int64_t index[4];
    double weight[4];
} wn_taps;

/* The weight of Keys's cubic filter for a pixel at this distance. */
double wn_cubic_weight(double coefficient, double distance);

/* grid_sample */

enum { WN_GRID_MODE, WN_GRID_PADDING, WN_GRID_ALIGN_CORNERS };
enum { WN_GRID_LINEAR, WN_GRID_NEAREST, WN_GRID_CUBIC };
enum { WN_GRID_ZEROS, WN_GRID_BORDER, WN_GRID_REFLECTION };

typedef struct wn_grid_axis {
    int mode, padding;
    bool align_corners;
    int64_t size;
    double scale, offset; /* coordinate c lies at (c + 1) * scale + offset */
} wn_grid_axis;

/* For the grid's first, second or third coordinate: along the width, the height or the depth. */
wn_grid_axis wn_grid_axis_of(const wn_problem *problem, int coordinate);

void wn_grid_taps(const wn_grid_axis *axis, double coordinate, wn_taps *taps);

/* roi_pool and roi_align */

enum { WN_ROI_X, WN_ROI_BOXES, WN_ROI_IMAGES, WN_ROI_RESULT /* a step's buffer for the output */ };
enum { WN_ROI_SIZE, WN_ROI_SCALE, WN_ROI_SAMPLES, WN_ROI_ALIGNED, WN_ROI_MODE };
enum { WN_ROI_MEAN, WN_ROI_MAX };

/* One side of a box, in the box's own coordinates. Axis 0 is the height and 1 the width. */
typedef struct wn_box_side {
    int axis;
    double low, high;
} wn_box_side;

/* Reads both sides of a box, and its image. False if there is no such image. */
bool wn_read_box(const wn_operand *inputs, void *const *buffers, int64_t box, wn_box_side sides[2], int64_t *image);

/* The pixels in a cell of roi_pool. */
wn_range wn_roi_cell(const wn_problem *problem, const wn_box_side *side, int64_t cell);

/* The evenly spaced samples in a cell of roi_align. */
typedef struct wn_samples {
    int64_t count;
    wn_range near; /* includes all that fall on the image, and is no longer than wn_most_samples */
    int64_t size;  /* of the image */
    double start, spacing;
} wn_samples;

wn_samples wn_roi_samples(const wn_problem *problem, const wn_box_side *side, int64_t cell);
int64_t wn_most_samples(const wn_problem *problem, int axis);

/* Two taps, or none for a sample that is more than a pixel outside. */
void wn_sample_taps(const wn_samples *samples, int64_t sample, wn_taps *taps);

#endif
