/* The micro-kernels of all products: a few rows of A times one panel of B, with the sums in registers. A's rows are
 * given by pointers, in segments along K, so the same kernels serve matmul and every form of convolution. */
#ifndef WN_VARIANTS_SIMD_TILES_H
#define WN_VARIANTS_SIMD_TILES_H

#include "variants/simd/finish.h"

/* The tallest tile for each panel width, in vectors. */
#if REGISTERS >= 32
#define WN_MAX_VECTORS 4
#define WN_TILE_WIDTHS WN_VALUES(4, 3, 2, 1)
#define WN_TILE_ROWS(vectors) ((vectors) == 4 ? 6 : (vectors) == 3 ? 8 : 10)
#else
#define WN_MAX_VECTORS 3
#define WN_TILE_WIDTHS WN_VALUES(2, 3, 1)
#define WN_TILE_ROWS(vectors) ((vectors) == 3 ? 4 : (vectors) == 2 ? 6 : 8)
#endif
#define WN_MAX_ROWS WN_TILE_ROWS(1)

/* Tiles of one size, one below another. */
typedef struct wn_tiles {
    int64_t count;
    const float *const *a; /* row r of segment s starts at a[s * a_pitch + r] + a_offset */
    int64_t a_pitch, a_offset;
    int64_t segments, depth; /* depth is that of each segment */
    const float *b;
    int64_t columns; /* that are stored; more than all but one of the vectors hold */
    wn_target target;
    float low, high;
    uintptr_t ahead; /* memory to fetch meanwhile, which moves on by ahead_step bytes with each k */
    size_t ahead_step;
} wn_tiles;

/* Multiplies the tiles, and moves a, target and ahead past them. */
#define wn_multiply_tiles WN_PER_ISA(wn_multiply_tiles)
void wn_multiply_tiles(wn_tiles *tiles, int64_t rows, int64_t vectors);

#endif
