#include "variants/simd/tiles.h"

typedef vf32 tile_sums[WN_MAX_ROWS][WN_MAX_VECTORS];

WN_INLINE void accumulate(int rows, int vectors, wn_tiles *t, tile_sums sum) {
    const float *b = t->b;
    const float *const *pointers = t->a;
    const int64_t first = t->a_offset, end = first + t->depth;
    const size_t ahead_step = t->ahead_step;
    uintptr_t ahead = t->ahead;
    for (int64_t segments = t->segments; segments > 0; segments--, pointers += t->a_pitch) {
        const float *a[WN_MAX_ROWS];
        WN_FOR_UNROLLED (r, rows)
            a[r] = pointers[r] + end;
        int64_t k = first - end;
#pragma GCC unroll 2
        do {
            vf32 right[WN_MAX_VECTORS];
            WN_FOR_UNROLLED (v, vectors)
                right[v] = vf32_load(b + v * LANES);
            WN_FOR_UNROLLED (r, rows) {
                const vf32 left = vf32_splat(a[r][k]);
                WN_FOR_UNROLLED (v, vectors)
                    sum[r][v] = vf32_fma(left, right[v], sum[r][v]);
            }
            __builtin_prefetch((const void *)ahead, 0, 2); /* NOLINT(performance-no-int-to-ptr): may be past the end */
            ahead += ahead_step;
            b += vectors * LANES;
        } while (++k);
    }
    t->ahead = ahead;
}

WN_INLINE void store_whole(int rows, int vectors, const wn_tiles *t, tile_sums sum) {
    const wn_target target = t->target;
    if (target.bias) {
        WN_FOR_UNROLLED (v, vectors) {
            const vf32 bias = vf32_load(target.bias + v * LANES);
            WN_FOR_UNROLLED (r, rows)
                sum[r][v] += bias;
        }
    }
    if (target.addend) {
        WN_FOR_UNROLLED (r, rows)
            WN_FOR_UNROLLED (v, vectors)
                sum[r][v] += vf32_load(target.addend + r * target.addend_stride + v * LANES);
    }
    const float low = t->low, high = t->high;
    WN_FOR_UNROLLED (r, rows)
        WN_FOR_UNROLLED (v, vectors)
            vf32_store(target.to + r * target.stride + v * LANES, vf32_clamp(sum[r][v], low, high));
}

WN_INLINE void store_partial(int rows, int vectors, const wn_tiles *t, tile_sums sum) {
    float spilled[LANES * WN_MAX_ROWS * WN_MAX_VECTORS];
    WN_FOR_UNROLLED (r, rows)
        WN_FOR_UNROLLED (v, vectors)
            vf32_store(spilled + (r * vectors + v) * LANES, sum[r][v]);
    wn_store_sums(&t->target, t->low, t->high, spilled, vectors * LANES, rows, t->columns);
}

WN_INLINE void multiply(int rows, int vectors, wn_tiles *t) {
    for (int64_t left = t->count; left > 0; left--) {
        tile_sums sum;
        WN_FOR_UNROLLED (r, rows)
            WN_FOR_UNROLLED (v, vectors)
                sum[r][v] = vf32_splat(0);
        accumulate(rows, vectors, t, sum);
        if (t->columns == vectors * LANES)
            store_whole(rows, vectors, t, sum);
        else
            store_partial(rows, vectors, t, sum);
        t->a += rows;
        t->target = wn_target_at(t->target, rows, 0);
    }
}

/* Each size of tile is a function of its own. */
#define ROWS_4(X, v) X(1, v) X(2, v) X(3, v) X(4, v)
#define ROWS_6(X, v) ROWS_4(X, v) X(5, v) X(6, v)
#define ROWS_8(X, v) ROWS_6(X, v) X(7, v) X(8, v)
#define ROWS_10(X, v) ROWS_8(X, v) X(9, v) X(10, v)
#if REGISTERS >= 32
#define EACH_TILE(X) ROWS_10(X, 1) ROWS_10(X, 2) ROWS_8(X, 3) ROWS_6(X, 4)
#else
#define EACH_TILE(X) ROWS_8(X, 1) ROWS_6(X, 2) ROWS_4(X, 3)
#endif

#define DEFINE(rows, vectors)                                                                                          \
    static void multiply_##rows##x##vectors(wn_tiles *t) {                                                             \
        multiply(rows, vectors, t);                                                                                    \
    }
EACH_TILE(DEFINE)

void wn_multiply_tiles(wn_tiles *tiles, int64_t rows, int64_t vectors) {
#define LIST(rows, vectors) [(vectors)-1][(rows)-1] = multiply_##rows##x##vectors,
    static void (*const kernels[WN_MAX_VECTORS][WN_MAX_ROWS])(wn_tiles *) = {EACH_TILE(LIST)};
    kernels[vectors - 1][rows - 1](tiles);
}
