/* Tiles for products with so few columns that most lanes would be idle. A vector holds two or four neighbouring k for
 * each of its columns, and those are added up at the end. */
#include "variants/simd/narrow.h"

#include "variants/simd/shuffles.h"

#define MOST_ROWS 8

WN_INLINE int height_of(int64_t vectors) {
    return REGISTERS >= 32 ? (vectors == 4 ? 6 : MOST_ROWS) : vectors == 3 ? 4 : vectors == 2 ? 6 : MOST_ROWS;
}

/* The packing: [matrix,segment,k / interleave,column,interleave], with zeros past the ends. */

enum { INTERLEAVE, DEPTH, WIDTH };

static int64_t matrix_count(const wn_pack_layout *layout) {
    return wn_elements(&layout->source) / wn_dim(&layout->source, -2) / wn_dim(&layout->source, -1);
}

static int64_t matrix_floats(const wn_pack_layout *layout) {
    const int64_t *params = layout->params, segments = wn_dim(&layout->source, -2) / params[DEPTH];
    return segments * wn_round_up(params[DEPTH], params[INTERLEAVE]) * params[WIDTH];
}

static size_t packed_bytes(const wn_pack_layout *layout) {
    return (size_t)(matrix_count(layout) * matrix_floats(layout)) * sizeof(float);
}

static void pack(const wn_pack_layout *layout, const void *source, void *target, int64_t begin, int64_t end) {
    const wn_operand *b = &layout->source;
    const int64_t interleave = layout->params[INTERLEAVE], depth = layout->params[DEPTH];
    float *to = (float *)target + begin * matrix_floats(layout);
    for (int64_t matrix = begin; matrix < end; matrix++) {
        const float *from = (const float *)source + wn_outer_offset(b, b->shape.rank - 2, matrix);
        for (int64_t segment = 0; segment < wn_dim(b, -2); segment += depth)
            for (int64_t first = 0; first < depth; first += interleave)
                for (int64_t column = 0; column < layout->params[WIDTH]; column++)
                    for (int64_t k = first; k < first + interleave; k++)
                        *to++ = k < depth && column < wn_dim(b, -1)
                                    ? from[(segment + k) * wn_stride(b, -2) + column * wn_stride(b, -1)]
                                    : 0;
    }
}

wn_buffer wn_pack_narrow(wn_plan_builder *plan, int input, const wn_operand *matrices, int64_t interleave,
                         int64_t depth, wn_operand *packed) {
    static const wn_packing packing = {"interleaved", packed_bytes, matrix_count, pack};
    const int64_t width = wn_round_up(wn_dim(matrices, -1), LANES / interleave);
    const wn_pack_layout layout = {*matrices, {[INTERLEAVE] = interleave, [DEPTH] = depth, [WIDTH] = width}};
    *packed = *matrices;
    packed->shape.dims[--packed->shape.rank - 1] = matrix_floats(&layout);
    wn_make_dense(packed);
    packed->shape.rank--;
    return wn_pack(plan, input, &packing, &layout);
}

/* The tiles. All have their full height, and the last stores fewer rows. */

typedef vf32 tile_sums[MOST_ROWS][WN_MAX_VECTORS];

WN_INLINE void multiply_add(int interleave, int vectors, const float *const *a, int64_t k, const float *b,
                            tile_sums sum) {
    vf32 right[WN_MAX_VECTORS];
    WN_FOR_UNROLLED (v, vectors)
        right[v] = vf32_load(b + v * LANES);
    WN_FOR_UNROLLED (r, height_of(vectors)) {
        const vf32 left = vf32_repeat(interleave, a[r] + k);
        WN_FOR_UNROLLED (v, vectors)
            sum[r][v] = vf32_fma(left, right[v], sum[r][v]);
    }
}

/* The end of a segment must not be read past, so it goes through a copy. */
WN_INLINE void add_rest(int interleave, int vectors, const float *const *a, int64_t count, const float *b,
                        tile_sums sum) {
    vf32 rests[MOST_ROWS];
    const float *copies[MOST_ROWS];
    WN_FOR_UNROLLED (r, MOST_ROWS)
        copies[r] = (const float *)&rests[r];
    WN_FOR_UNROLLED (r, height_of(vectors))
        rests[r] = vf32_load_first(a[r], count & (interleave - 1));
    multiply_add(interleave, vectors, copies, 0, b, sum);
}

WN_INLINE void accumulate(int interleave, int vectors, wn_tiles *t, const float *const *pointers, int64_t pitch,
                          tile_sums sum) {
    const int64_t whole = t->depth & -interleave;
    const float *b = t->b;
    wn_lookahead ahead = t->ahead;
    for (int64_t segments = t->segments; segments > 0; segments--, pointers += pitch) {
        const float *a[MOST_ROWS] = {0};
        WN_FOR_UNROLLED (r, height_of(vectors))
            a[r] = pointers[r] + whole;
        for (int64_t k = -whole; k; k += interleave, b += vectors * LANES) {
            multiply_add(interleave, vectors, a, k, b, sum);
            WN_FOR_UNROLLED (i, interleave / 2)
                wn_fetch_ahead(&ahead);
        }
        if (whole < t->depth) {
            add_rest(interleave, vectors, a, t->depth, b, sum);
            b += vectors * LANES;
        }
    }
    t->ahead = ahead;
}

/* Adds up neighbouring lanes, which halves the count of vectors. */
WN_INLINE int halve(int vectors, vf32 *sum) {
    WN_FOR_UNROLLED (v, (vectors + 1) / 2) {
        const vf32 first = sum[2 * v], second = sum[wn_min(2 * v + 1, vectors - 1)];
        sum[v] = vf32_evens(first, second) + vf32_odds(first, second);
    }
    return (vectors + 1) / 2;
}

WN_INLINE void multiply(int interleave, int vectors, wn_tiles *t, int64_t rows) {
    const int height = height_of(vectors), results = (vectors + interleave - 1) / interleave;
    for (int64_t first = 0; first < rows; first += height) {
        tile_sums sum;
        WN_FOR_UNROLLED (r, height)
            WN_FOR_UNROLLED (v, vectors)
                sum[r][v] = vf32_splat(0);
        accumulate(interleave, vectors, t, t->a + first, t->a_pitch, sum);
        WN_FOR_UNROLLED (r, height) {
            const int halved = halve(vectors, sum[r]);
            if (interleave == 4)
                halve(halved, sum[r]);
        }
        const wn_target target = wn_target_at(t->target, first, 0);
        if (rows - first >= height) {
            wn_store_tile(height, results, sum, &target, t->columns, t->low, t->high);
            continue;
        }
        vf32 spilled[MOST_ROWS * 2];
        WN_FOR_UNROLLED (r, height)
            WN_FOR_UNROLLED (v, results)
                spilled[r * results + v] = sum[r][v];
        wn_store_sums(&target, t->low, t->high, (const float *)spilled, results * LANES, rows - first, t->columns);
    }
}

#if WN_MAX_VECTORS > 3
#define EACH_WIDTH(X, interleave) X(interleave, 1) X(interleave, 2) X(interleave, 3) X(interleave, 4)
#else
#define EACH_WIDTH(X, interleave) X(interleave, 1) X(interleave, 2) X(interleave, 3)
#endif

#define DEFINE(interleave, vectors)                                                                                    \
    static void multiply_##interleave##_##vectors(wn_tiles *t, int64_t rows) {                                         \
        multiply(interleave, vectors, t, rows);                                                                        \
    }
EACH_WIDTH(DEFINE, 2)
EACH_WIDTH(DEFINE, 4)

void wn_multiply_narrow(wn_tiles *tiles, int64_t interleave, int64_t rows) {
#define LIST(interleave, vectors) [(interleave) / 4][(vectors)-1] = multiply_##interleave##_##vectors,
    static void (*const kernels[2][WN_MAX_VECTORS])(wn_tiles *, int64_t) = {EACH_WIDTH(LIST, 2) EACH_WIDTH(LIST, 4)};
    kernels[interleave / 4][(tiles->columns * interleave - 1) / LANES](tiles, rows);
}

double wn_narrow_cycles(int64_t rows, int64_t columns, int64_t segments, int64_t depth, int64_t interleave) {
    const double vectors = (double)wn_ceil_div(columns * interleave, LANES);
    const int64_t height = height_of(wn_ceil_div(columns * interleave, LANES));
    const double sums = (double)height * vectors, loads = (double)height + vectors + 1;
    const double per_step = fmax(sums * FMA_CYCLES, loads * WN_LOAD_CYCLES) + 0.06 * loads;
    const double per_segment =
        (double)wn_ceil_div(depth, interleave) * per_step + 2 + (double)height * (depth % interleave ? 2.5 : 0.5);
    const double per_tile = 12 + sums + (double)(height * interleave) * (columns % LANES && !HAS_MASKS ? 3 : 1);
    return 40 + (double)wn_ceil_div(rows, height) * ((double)segments * per_segment + per_tile);
}
