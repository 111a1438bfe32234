#include "ops/sampling.h"

#include <math.h>

/* Positions are clamped to this, so that they convert to integers. */
#define FAR 0x1p40

static double clamped(double value, double low, double high) {
    return value < low ? low : value > high ? high : value;
}

double wn_cubic_weight(double coefficient, double distance) {
    const double d = fabs(distance);
    if (d <= 1)
        return ((coefficient + 2) * d - (coefficient + 3)) * d * d + 1;
    return d < 2 ? coefficient * (d - 1) * (d - 2) * (d - 2) : 0;
}

/* grid_sample */

wn_grid_axis wn_grid_axis_of(const wn_problem *problem, int coordinate) {
    const wn_attribute_value *values = problem->attributes;
    const bool corners = values[WN_GRID_ALIGN_CORNERS].ints[0] != 0;
    const int64_t size = wn_dim(problem->inputs, -2 - coordinate);
    return (wn_grid_axis){.mode = (int)values[WN_GRID_MODE].ints[0],
                          .padding = (int)values[WN_GRID_PADDING].ints[0],
                          .align_corners = corners,
                          .size = size,
                          .scale = (double)(size - corners) / 2,
                          .offset = corners ? 0 : -0.5};
}

/* The mirrors stand at the coordinates -1 and 1. */
static double reflected(const wn_grid_axis *axis, double position) {
    const double span = 2 * axis->scale;
    if (span == 0)
        return 0;
    const double phase = fmod(fabs(position - axis->offset), 2 * span);
    return axis->offset + (phase > span ? 2 * span - phase : phase);
}

static inline void add_tap(const wn_grid_axis *axis, int64_t index, double weight, wn_taps *taps) {
    if (index < 0 || index >= axis->size) {
        if (axis->padding == WN_GRID_ZEROS)
            return;
        if (axis->padding == WN_GRID_REFLECTION)
            index = (int64_t)reflected(axis, (double)index);
        index = wn_min(wn_max(index, 0), axis->size - 1);
    }
    taps->index[taps->count] = index;
    taps->weight[taps->count++] = weight;
}

void wn_grid_taps(const wn_grid_axis *axis, double coordinate, wn_taps *taps) {
    coordinate = isnan(coordinate) ? -1 : clamped(coordinate, -FAR, FAR);
    taps->count = 0;
    if (axis->mode == WN_GRID_NEAREST) {
        const double position = clamped(((float)coordinate + 1) * (float)axis->scale + (float)axis->offset, -FAR, FAR);
        add_tap(axis, (int64_t)rint(axis->padding == WN_GRID_REFLECTION ? reflected(axis, position) : position), 1,
                taps);
        return;
    }
    const double position = clamped((coordinate + 1) * axis->scale + axis->offset, -FAR, FAR);
    const int64_t whole = (int64_t)position - ((double)(int64_t)position > position);
    const double rest = position - (double)whole;
    if (axis->mode == WN_GRID_LINEAR) {
        add_tap(axis, whole, 1 - rest, taps);
        add_tap(axis, whole + 1, rest, taps);
        return;
    }
    for (int i = -1; i <= 2; i++)
        add_tap(axis, whole + i, wn_cubic_weight(-0.75, i - rest), taps);
}

/* roi_pool and roi_align */

bool wn_read_box(const wn_operand *inputs, void *const *buffers, int64_t box, wn_box_side sides[2], int64_t *image) {
    const wn_operand *boxes = &inputs[WN_ROI_BOXES], *images = &inputs[WN_ROI_IMAGES];
    double corners[4];
    for (int i = 0; i < 4; i++)
        corners[i] =
            wn_load_float(boxes->dtype, buffers[WN_ROI_BOXES], box * boxes->strides[0] + i * boxes->strides[1]);
    sides[0] = (wn_box_side){0, corners[1], corners[3]};
    sides[1] = (wn_box_side){1, corners[0], corners[2]};
    *image = wn_load_int(images->dtype, buffers[WN_ROI_IMAGES], box * images->strides[0]);
    return *image >= 0 && *image < wn_dim(&inputs[WN_ROI_X], 0);
}

static double in_pixels(const wn_problem *problem, double coordinate) {
    const double position = coordinate * problem->attributes[WN_ROI_SCALE].floats[0];
    return isnan(position) ? 0 : clamped(position, -FAR, FAR);
}

wn_range wn_roi_cell(const wn_problem *problem, const wn_box_side *side, int64_t cell) {
    const int64_t low = (int64_t)roundf((float)in_pixels(problem, side->low));
    const int64_t high = (int64_t)roundf((float)in_pixels(problem, side->high));
    const float length = (float)wn_max(high - low + 1, 1) / (float)problem->attributes[WN_ROI_SIZE].ints[side->axis];
    const int64_t size = wn_dim(&problem->inputs[WN_ROI_X], 1 + side->axis);
    const int64_t first = low + (int64_t)floorf((float)cell * length),
                  end = low + (int64_t)ceilf((float)(cell + 1) * length);
    return (wn_range){wn_min(wn_max(first, 0), size), wn_min(wn_max(end, 0), size)};
}

wn_samples wn_roi_samples(const wn_problem *problem, const wn_box_side *side, int64_t cell) {
    const bool aligned = problem->attributes[WN_ROI_ALIGNED].ints[0] != 0;
    const double shift = aligned ? 0.5 : 0, least = aligned ? -INFINITY : 1;
    const double low = in_pixels(problem, side->low), high = in_pixels(problem, side->high);
    const double cells = (double)problem->attributes[WN_ROI_SIZE].ints[side->axis];
    const double length = fmax(high - low, least) / cells;
    wn_samples samples = {.count = problem->attributes[WN_ROI_SAMPLES].ints[0],
                          .size = wn_dim(&problem->inputs[WN_ROI_X], 1 + side->axis)};
    const bool adaptive = samples.count == 0;
    if (adaptive) {
        const float extent = ((float)high - (float)shift) - ((float)low - (float)shift);
        samples.count = wn_max((int64_t)ceilf(fmaxf(extent, (float)least) / (float)cells), 0);
    }
    samples.spacing = length / (double)wn_max(samples.count, 1);
    samples.start = low - shift + (double)cell * length + samples.spacing / 2;
    /* A box may be far larger than its image. */
    if (adaptive && samples.spacing > 0)
        samples.near.first = (int64_t)clamped((-1 - samples.start) / samples.spacing, 0, (double)samples.count);
    samples.near.end = wn_min(samples.count, samples.near.first + wn_most_samples(problem, side->axis));
    return samples;
}

/* Where a cell chooses to have several samples, they are at least half a pixel apart. */
int64_t wn_most_samples(const wn_problem *problem, int axis) {
    const int64_t stated = problem->attributes[WN_ROI_SAMPLES].ints[0];
    return stated ? stated : 2 * wn_dim(&problem->inputs[WN_ROI_X], 1 + axis) + 6;
}

void wn_sample_taps(const wn_samples *samples, int64_t sample, wn_taps *taps) {
    const double position = samples->start + (double)sample * samples->spacing;
    const double inside = clamped(position, 0, (double)(samples->size - 1));
    taps->count = position < -1 || position > (double)samples->size ? 0 : 2;
    taps->index[0] = (int64_t)inside;
    taps->index[1] = wn_min(taps->index[0] + 1, samples->size - 1);
    taps->weight[1] = inside - (double)taps->index[0];
    taps->weight[0] = 1 - taps->weight[1];
}
