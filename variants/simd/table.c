/* Tables. Bytes are looked up by shuffles of the table's rows; 16-bit values fetch both neighbours in one load. */
#include "ops/quantize.h"
#include "variants/simd/vector.h"

#define PIECE 1024

typedef uint8_t vu8 __attribute__((vector_size(sizeof(vf32))));
typedef int8_t vi8 __attribute__((vector_size(sizeof(vf32))));

#define BYTES ((int64_t)sizeof(vu8))

/* A table of bytes, as look_up wants it. */
typedef struct rows {
    vu8 row[16];
} rows;

#if defined(WN_ISA_AVX512) || defined(WN_ISA_AVX2)
#define CYCLES_PER_VECTOR 16

/* A shuffle gives 0 for a negative index. So each row holds how it differs from the one before, and an index that
 * falls by 16 at each row gathers the differences up to its own. */
WN_INLINE void load_rows(const uint8_t *table, rows *t) {
    WN_FOR_UNROLLED (r, 16) {
        __m128i row = _mm_loadu_si128((const __m128i *)table + r);
        if (r % 8)
            row = _mm_xor_si128(row, _mm_loadu_si128((const __m128i *)table + r - 1));
#if defined(WN_ISA_AVX512)
#define SHUFFLE(row, index) (vu8) _mm512_shuffle_epi8((__m512i)(row), (__m512i)(index))
        t->row[r] = (vu8)_mm512_broadcast_i32x4(row);
#else
#define SHUFFLE(row, index) (vu8) _mm256_shuffle_epi8((__m256i)(row), (__m256i)(index))
        t->row[r] = (vu8)_mm256_broadcastsi128_si256(row);
#endif
    }
}

WN_INLINE vu8 look_up(const rows *t, vu8 index) {
    const vu8 is_upper = (vu8)((vi8)index < 0);
    vu8 lower = {0}, upper = {0};
    index &= 127;
    WN_FOR_UNROLLED (r, 8) {
        lower ^= SHUFFLE(t->row[r], index);
        upper ^= SHUFFLE(t->row[8 + r], index);
        index -= 16;
    }
    return (lower & ~is_upper) | (upper & is_upper);
}
#else
WN_INLINE void load_rows(const uint8_t *table, rows *t) {
    memcpy(t, table, UINT8_MAX + 1);
}

#if defined(WN_ISA_NEON)
#define CYCLES_PER_VECTOR 12

WN_INLINE vu8 look_up(const rows *t, vu8 index) {
    vu8 result = {0};
    WN_FOR_UNROLLED (quarter, 4) {
        const vu8 *row = t->row + 4 * quarter;
        result = vqtbx4q_u8(result, (uint8x16x4_t){{row[0], row[1], row[2], row[3]}}, index);
        index -= 64;
    }
    return result;
}
#else
#define CYCLES_PER_VECTOR 32

WN_INLINE vu8 look_up(const rows *t, vu8 index) {
    WN_FOR_UNROLLED (lane, BYTES)
        index[lane] = ((const uint8_t *)t)[index[lane]];
    return index;
}
#endif
#endif

typedef struct lookup {
    int64_t count;
    uint8_t flip; /* turns a code into its index */
} lookup;

static wn_status run_bytes(const wn_work *work, int64_t begin, int64_t end) {
    const lookup p = *(const lookup *)work->params;
    const uint8_t *x = work->buffers[0], *table = work->buffers[1];
    uint8_t *y = work->buffers[2];
    const int64_t last = wn_min(end * PIECE, p.count);
    rows t;
    load_rows(table, &t);
    int64_t i = begin * PIECE;
    for (vu8 codes; i + BYTES <= last; i += BYTES) {
        memcpy(&codes, x + i, sizeof codes);
        codes = look_up(&t, codes ^ p.flip);
        memcpy(y + i, &codes, sizeof codes);
    }
    for (; i < last; i++)
        y[i] = table[x[i] ^ p.flip];
    return WN_OK;
}

WN_INLINE vf32 interpolate(const int16_t *table, const int16_t *x, int64_t count) {
    vi32 place = {0}, pair = {0};
    WN_FOR_UNROLLED (lane, count) {
        int32_t both;
        place[lane] = x[lane] + 32768;
        memcpy(&both, table + ((x[lane] + 32768) >> 7), sizeof both);
        pair[lane] = both;
    }
    const vi32 below = (vi32)((vu32)pair << 16) >> 16, above = pair >> 16;
    return (vf32)(below * 128 + (above - below) * (place & 127));
}

static wn_status run_interpolated(const wn_work *work, int64_t begin, int64_t end) {
    const int64_t last = wn_min(end * PIECE, ((const lookup *)work->params)->count);
    const int16_t *x = work->buffers[0], *table = work->buffers[1];
    float *y = work->buffers[2];
    int64_t i = begin * PIECE;
    for (; i + LANES <= last; i += LANES)
        vf32_store(y + i, interpolate(table, x + i, LANES));
    for (; i < last; i++)
        vf32_store_first(y + i, interpolate(table, x + i, 1), 1);
    return WN_OK;
}

static wn_status prepare(const wn_problem *problem, const int *knobs, wn_plan_builder *plan) {
    (void)knobs;
    const unsigned spread = (wn_is_dense(&problem->inputs[0]) ? 0 : WN_INPUT_BIT(0)) |
                            (wn_is_dense(&problem->inputs[1]) ? 0 : WN_INPUT_BIT(1)) |
                            (wn_is_dense(&problem->outputs[0]) ? 0 : WN_OUTPUT_BIT(0));
    if (spread)
        return wn_need_dense(plan, spread);
    const bool wide = wn_problem_dtype(problem) == WN_I16;
    const lookup p = {wn_elements(problem->outputs), wn_problem_dtype(problem) == WN_I8 ? 128 : 0};
    const double cycles = wide ? 2 + 4.0 / LANES : (double)CYCLES_PER_VECTOR / BYTES;
    return wn_add_step(plan, &(wn_step){.run = wide ? run_interpolated : run_bytes,
                                        .units = wn_ceil_div(p.count, PIECE),
                                        WN_PARAMS(p),
                                        .buffers = {wn_input(plan, 0), wn_input(plan, 1), wn_output(plan, 0)},
                                        .cycles = cycles * (double)p.count});
}

SIMD_TYPED_VARIANT(table, "table", WN_DTYPES_BYTE | WN_DTYPE_BIT(WN_I16), .prepare = prepare);
