/* The micro-kernels of all products: a few rows of A times one panel of B, with the sums in registers. A's rows are
 * given by pointers, in segments along K, so the same kernels serve matmul and every form of convolution. */
#ifndef WN_VARIANTS_SIMD_TILES_H
#define WN_VARIANTS_SIMD_TILES_H

#include <math.h>

#include "variants/simd/fetch.h"
#include "variants/simd/finish.h"

/* The tallest tile for each panel width, in vectors. */
#if REGISTERS >= 32
#define WN_MAX_VECTORS 4
#define WN_TILE_WIDTHS WN_VALUES(4, 3, 2, 1)
#define WN_TILE_ROWS(vectors) ((vectors) == 4 ? 6 : (vectors) == 3 ? 9 : 10)
#else
#define WN_MAX_VECTORS 3
#define WN_TILE_WIDTHS WN_VALUES(2, 3, 1)
#define WN_TILE_ROWS(vectors) ((vectors) == 3 ? 4 : (vectors) == 2 ? 6 : 8)
#endif
#define WN_MAX_ROWS 10

/* For estimates: what a tile's load takes. Cores sustain fewer than two a cycle beside their multiply-adds. */
#define WN_LOAD_CYCLES (LANES > 8 ? 0.7 : 0.55)

/* The order of arithmetic of a single pass: each sum starts from 0 and takes one multiply-add per k, first to last. */
#define WN_GEMM_ORDER WN_QUOTE(WN_ISA) " along k"

/* Rows cut into tiles that differ in height by at most one, so that none is left with too few sums to hide the latency
 * of a multiply-add. */
typedef struct wn_tiling {
    int64_t vectors, count, height;
    int64_t taller; /* how many have one more row */
} wn_tiling;

static inline wn_tiling wn_tiling_of(int64_t rows, int64_t vectors) {
    const int64_t count = wn_ceil_div(rows, WN_TILE_ROWS(vectors)), height = wn_div(rows, count);
    return (wn_tiling){vectors, count, height, rows - height * count};
}

/* Rows of A times one panel. */
typedef struct wn_tiles {
    const float *const *a; /* row r of segment s starts at a[s * a_pitch + r] + a_offset */
    int64_t a_pitch, a_offset;
    int64_t segments, depth; /* depth is that of each segment */
    const float *b;
    int64_t columns; /* that are stored; more than all but one of the vectors hold */
    wn_target target;
    float low, high;
    bool far_target;    /* it is not in the near caches, so each tile fetches its own part while it multiplies */
    wn_lookahead ahead; /* takes a turn with each k */
} wn_tiles;

WN_INLINE void wn_fetch_target(const wn_target *target, int64_t rows, int64_t columns) {
    for (int64_t i = 0; i < columns; i += WN_ALIGNMENT / sizeof(float)) {
        for (int64_t r = 0; r < rows && target->addend; r++)
            wn_fetch(target->addend, r * target->addend_stride + i);
        for (int64_t r = 0; r < rows && target->addend != target->to; r++)
            wn_fetch(target->to, r * target->stride + i);
    }
}

/* The end of a tile. The last vector has `lanes` columns. */
WN_INLINE void wn_store_lanes(int rows, int vectors, int64_t lanes, vf32 (*sum)[WN_MAX_VECTORS], const wn_target *given,
                              float low, float high) {
    const wn_target target = *given;
    if (target.bias) {
        WN_FOR_UNROLLED (v, vectors) {
            const vf32 bias = vf32_load_some(target.bias + v * LANES, v + 1 < vectors ? LANES : lanes);
            WN_FOR_UNROLLED (r, rows)
                sum[r][v] += bias;
        }
    }
    if (target.addend) {
        const float *addend = target.addend;
        WN_FOR_UNROLLED (r, rows) {
            WN_FOR_UNROLLED (v, vectors)
                sum[r][v] += vf32_load_some(addend + v * LANES, v + 1 < vectors ? LANES : lanes);
            addend += target.addend_stride;
            WN_OPAQUE(addend);
        }
    }
    if (low != -INFINITY)
        WN_FOR_UNROLLED (r, rows)
            WN_FOR_UNROLLED (v, vectors)
                sum[r][v] = vf32_at_least(sum[r][v], vf32_splat(low));
    if (high != INFINITY)
        WN_FOR_UNROLLED (r, rows)
            WN_FOR_UNROLLED (v, vectors)
                sum[r][v] = vf32_at_most(sum[r][v], vf32_splat(high));
    float *to = target.to;
    WN_FOR_UNROLLED (r, rows) {
        WN_FOR_UNROLLED (v, vectors)
            vf32_store_some(to + v * LANES, sum[r][v], v + 1 < vectors ? LANES : lanes);
        to += target.stride;
        WN_OPAQUE(to);
    }
}

/* Adds the bias and the addend to a tile's sums, clamps them and stores them. Without masks, a partial vector takes too
 * much code to have it in every tile. */
WN_INLINE void wn_store_tile(int rows, int vectors, vf32 (*sum)[WN_MAX_VECTORS], const wn_target *target,
                             int64_t columns, float low, float high) {
    if (columns == vectors * LANES) {
        wn_store_lanes(rows, vectors, LANES, sum, target, low, high);
    } else if (HAS_MASKS) {
        wn_store_lanes(rows, vectors, columns & (LANES - 1), sum, target, low, high);
    } else {
        vf32 spilled[REGISTERS];
        WN_FOR_UNROLLED (r, rows)
            WN_FOR_UNROLLED (v, vectors)
                spilled[r * vectors + v] = sum[r][v];
        wn_store_sums(target, low, high, (const float *)spilled, vectors * LANES, rows, columns);
    }
}

/* Multiplies the tiles, and moves a, target and ahead past them. */
#define wn_multiply_tiles WN_PER_ISA(wn_multiply_tiles)
void wn_multiply_tiles(wn_tiles *tiles, const wn_tiling *tiling);

/* For estimates: the cycles of one pass, with every operand in a near cache. */
#define wn_tile_cycles WN_PER_ISA(wn_tile_cycles)
double wn_tile_cycles(int64_t rows, int64_t columns, int64_t segments, int64_t depth);

#endif
