/* Rows of any dtype and stride, to and from dense f32. Kernels stage a cache or a state piece by piece, so that it is
 * never converted as a whole. */
#ifndef WN_VARIANTS_SIMD_STAGING_H
#define WN_VARIANTS_SIMD_STAGING_H

#include "ops/row.h"
#include "variants/simd/convert.h"

#define WN_DTYPES_STAGED (WN_DTYPES_F32 | WN_DTYPES_HALF)

/* A row with no data gives zeros. */
static inline void wn_stage_row(wn_row from, float *to, int64_t count) {
    if (!from.data)
        memset(to, 0, (size_t)count * sizeof *to);
    else if (from.step == 1)
        wn_to_f32(from.dtype, from.data, to, count);
    else
        for (int64_t i = 0; i < count; i++)
            to[i] = from.dtype == WN_F32 ? ((const float *)from.data)[i * from.step] : (float)wn_row_get(from, i);
}

static inline void wn_unstage_row(const float *from, wn_row to, int64_t count) {
    if (to.step == 1)
        wn_from_f32(to.dtype, from, to.data, count);
    else
        for (int64_t i = 0; i < count; i++)
            wn_row_put(to, i, from[i]);
}

static inline bool wn_needs_staging(const wn_operand *operand) {
    return operand->dtype != WN_F32 || wn_stride(operand, -1) != 1;
}

/* The row itself where it will do, and otherwise a copy in `spare`. */
static inline const float *wn_staged_row(wn_row row, float *spare, int64_t count) {
    if (row.dtype == WN_F32 && row.step == 1)
        return row.data;
    wn_stage_row(row, spare, count);
    return spare;
}

/* For estimates: one row. */
static inline double wn_staging_cycles(const wn_operand *operand, int64_t count) {
    return 25 + (double)count * (wn_stride(operand, -1) == 1 ? wn_convert_cycles(operand->dtype) : 8);
}

/* Lays out scratch: gives the offset, in floats, of the next `count`, which start at a whole vector. */
static inline int64_t wn_take_floats(int64_t *used, int64_t count) {
    const int64_t offset = *used;
    *used += wn_round_up(count, LANES);
    return offset;
}

#endif
