/* What the Winograd variants share: the tiles of an image, and their transforms. A window is square, or one line; a
 * window that is a column is seen with its axes swapped, so that a line always lies along x. */
#ifndef WN_VARIANTS_SIMD_WINOGRAD_TILES_H
#define WN_VARIANTS_SIMD_WINOGRAD_TILES_H

#include "ops/window.h"
#include "variants/simd/finish.h"

typedef struct wn_winograd wn_winograd;

/* Where a tile's first output lies. */
typedef struct wn_corner {
    int64_t image, y, x;
} wn_corner;

/* One tile's transformed values: vector v of position p is at data + p * plane + v * step. */
typedef struct wn_spectrum {
    float *data;
    int64_t plane, step;
} wn_spectrum;

struct wn_winograd {
    int64_t tile, height; /* outputs across a tile, and down it */
    int64_t positions, tiles, down, across, channels, outputs;
    wn_window window;
    wn_operand x, residual, output, weights;
    wn_finish finish;
    /* The source is the step's buffer WN_SOURCE, and `zeros` holds a pixel. */
    void (*transform)(const wn_winograd *w, const wn_work *work, wn_corner at, const float *zeros, wn_spectrum to);
    /* Gives these outputs, with the epilogue. `from` starts at the first, and has whole vectors. */
    void (*restore)(const wn_winograd *w, const wn_work *work, wn_corner at, wn_range outputs, wn_spectrum from);
    double transform_cycles, restore_cycles; /* for all tiles, within the near caches */
};

/* Declines, asks for dense operands, or describes the problem in tiles of this many outputs along a line. */
#define wn_plan_winograd WN_PER_ISA(wn_plan_winograd)
wn_status wn_plan_winograd(const wn_problem *problem, int64_t tile, wn_plan_builder *plan, wn_winograd *w);

/* Packs the transformed weights in panels of `width` outputs, as [panel,position,channel,output]. The last panel is as
 * wide as it must be, in multiples of `granule`. */
#define wn_pack_winograd WN_PER_ISA(wn_pack_winograd)
wn_buffer wn_pack_winograd(const wn_winograd *w, int64_t width, int64_t granule, wn_plan_builder *plan);

static inline wn_corner wn_corner_of(const wn_winograd *w, int64_t index) {
    const int64_t row = wn_div(index, w->across), image = wn_div(row, w->down);
    return (wn_corner){image, (row - image * w->down) * w->height, (index - row * w->across) * w->tile};
}

static inline wn_corner wn_next_corner(const wn_winograd *w, wn_corner at) {
    if (at.x + w->tile < w->window.x.out)
        return (wn_corner){at.image, at.y, at.x + w->tile};
    return at.y + w->height < w->window.y.out ? (wn_corner){at.image, at.y + w->height} : (wn_corner){at.image + 1};
}

/* Planes lie an odd number of cache lines apart, or a tile's positions would all fall into one set of the cache. */
static inline int64_t wn_plane_floats(int64_t floats) {
    const int64_t line = WN_ALIGNMENT / sizeof(float);
    return wn_round_up(floats, line) | line;
}

#endif
