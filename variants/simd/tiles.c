#include "variants/simd/tiles.h"

typedef vf32 tile_sums[WN_MAX_ROWS][WN_MAX_VECTORS];

WN_INLINE void multiply_add(int rows, int vectors, const float *const *a, int64_t k, const float *b, tile_sums sum) {
    vf32 right[WN_MAX_VECTORS];
    WN_FOR_UNROLLED (v, vectors)
        right[v] = vf32_load(b + v * LANES);
    WN_FOR_UNROLLED (r, rows) {
        const vf32 left = vf32_splat(a[r][k]);
        WN_FOR_UNROLLED (v, vectors)
            sum[r][v] = vf32_fma(left, right[v], sum[r][v]);
    }
}

/* The pointers stand at the end of their segments, and k counts up to 0. */
WN_INLINE void accumulate(int rows, int vectors, wn_tiles *t, tile_sums sum) {
    const float *b = t->b;
    const float *const *pointers = t->a;
    const int64_t depth = t->depth, end = t->a_offset + depth;
    wn_lookahead ahead = t->ahead;
    for (int64_t segments = t->segments; segments > 0; segments--, pointers += t->a_pitch) {
        const float *a[WN_MAX_ROWS];
        WN_FOR_UNROLLED (r, rows)
            a[r] = pointers[r] + end;
        int64_t k = -depth;
#pragma GCC unroll 2
        do {
            multiply_add(rows, vectors, a, k, b, sum);
            wn_fetch_ahead(&ahead);
            b += vectors * LANES;
        } while (++k);
    }
    t->ahead.address = ahead.address;
}

WN_INLINE void multiply(int rows, int vectors, wn_tiles *t, int64_t count) {
    for (; count > 0; count--) {
        if (t->far_target)
            wn_fetch_target(&t->target, rows, t->columns);
        tile_sums sum;
        WN_FOR_UNROLLED (r, rows)
            WN_FOR_UNROLLED (v, vectors)
                sum[r][v] = vf32_splat(0);
        accumulate(rows, vectors, t, sum);
        wn_store_tile(rows, vectors, sum, &t->target, t->columns, t->low, t->high);
        t->a += rows;
        t->target = wn_target_at(t->target, rows, 0);
    }
}

/* Each size of tile is a function of its own. */
#define ROWS_4(X, v) X(1, v) X(2, v) X(3, v) X(4, v)
#define ROWS_6(X, v) ROWS_4(X, v) X(5, v) X(6, v)
#define ROWS_8(X, v) ROWS_6(X, v) X(7, v) X(8, v)
#define ROWS_9(X, v) ROWS_8(X, v) X(9, v)
#define ROWS_10(X, v) ROWS_9(X, v) X(10, v)
#if REGISTERS >= 32
#define EACH_TILE(X) ROWS_10(X, 1) ROWS_10(X, 2) ROWS_9(X, 3) ROWS_6(X, 4)
#else
#define EACH_TILE(X) ROWS_8(X, 1) ROWS_6(X, 2) ROWS_4(X, 3)
#endif

#define DEFINE(rows, vectors)                                                                                          \
    static void multiply_##rows##x##vectors(wn_tiles *t, int64_t count) {                                              \
        multiply(rows, vectors, t, count);                                                                             \
    }
EACH_TILE(DEFINE)

void wn_multiply_tiles(wn_tiles *tiles, const wn_tiling *tiling) {
#define LIST(rows, vectors) [(vectors)-1][(rows)-1] = multiply_##rows##x##vectors,
    static void (*const kernels[WN_MAX_VECTORS][WN_MAX_ROWS])(wn_tiles *, int64_t) = {EACH_TILE(LIST)};
    if (tiling->taller)
        kernels[tiling->vectors - 1][tiling->height](tiles, tiling->taller);
    kernels[tiling->vectors - 1][tiling->height - 1](tiles, tiling->count - tiling->taller);
}

/* A step along K takes as long as its multiply-adds, its loads or one multiply-add's latency. */
double wn_tile_cycles(int64_t rows, int64_t columns, int64_t segments, int64_t depth) {
    const wn_tiling tiling = wn_tiling_of(rows, wn_ceil_div(columns, LANES));
    const double vectors = (double)tiling.vectors, height = (double)rows / (double)tiling.count;
    const double sums = height * vectors;
    const double per_k =
        fmax(fmax(sums * FMA_CYCLES, 4), (height + vectors + 1) * WN_LOAD_CYCLES) + 0.08 * (height + 2 * vectors);
    const double per_tile = 12 + 1.5 * sums + (columns % LANES ? 2 * height : 0);
    return 40 + (double)tiling.count * ((double)segments * ((double)depth * per_k + 2 + height / 2) + per_tile);
}
