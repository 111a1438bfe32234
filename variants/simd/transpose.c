#include "variants/simd/transpose.h"

/* Rows per pass: each cache line that is read is used up before the next. Wider shuffles would not help, because memory
 * sets the pace. */
#define STRIP 16

WN_INLINE void transpose_tile(float *to, int64_t to_stride, const float *from, int64_t from_stride) {
    v4f32 lines[4];
    WN_FOR_UNROLLED (i, 4)
        memcpy(&lines[i], from + i * from_stride, sizeof lines[i]);
    WN_FOR_UNROLLED (pass, 2) {
        const v4f32 a = lines[0], b = lines[1], c = lines[2], d = lines[3];
        lines[0] = __builtin_shufflevector(a, c, 0, 4, 1, 5);
        lines[1] = __builtin_shufflevector(a, c, 2, 6, 3, 7);
        lines[2] = __builtin_shufflevector(b, d, 0, 4, 1, 5);
        lines[3] = __builtin_shufflevector(b, d, 2, 6, 3, 7);
    }
    WN_FOR_UNROLLED (i, 4)
        memcpy(to + i * to_stride, &lines[i], sizeof lines[i]);
}

/* Colour planes to pixels. Each store spills into the next pixel, which the following one overwrites. */
static int64_t interleave_three(float *to, const float *from, int64_t from_stride, int64_t rows) {
    int64_t row = 0;
    for (; row + 4 < rows; row += 4) {
        v4f32 a, b, c;
        memcpy(&a, from + row, sizeof a);
        memcpy(&b, from + from_stride + row, sizeof b);
        memcpy(&c, from + 2 * from_stride + row, sizeof c);
        const v4f32 low = __builtin_shufflevector(a, b, 0, 4, 1, 5), high = __builtin_shufflevector(a, b, 2, 6, 3, 7);
        const v4f32 pixels[] = {
            __builtin_shufflevector(low, c, 0, 1, 4, 4), __builtin_shufflevector(low, c, 2, 3, 5, 5),
            __builtin_shufflevector(high, c, 0, 1, 6, 6), __builtin_shufflevector(high, c, 2, 3, 7, 7)};
        WN_FOR_UNROLLED (i, 4)
            memcpy(to + 3 * (row + i), &pixels[i], sizeof pixels[i]);
    }
    return row;
}

void wn_transpose(float *to, int64_t to_stride, const float *from, int64_t from_stride, int64_t rows, int64_t columns) {
    const int64_t done = columns == 3 && to_stride == 3 ? interleave_three(to, from, from_stride, rows) : 0;
    for (int64_t first = done; first < rows; first += STRIP) {
        const int64_t end = wn_min(first + STRIP, rows);
        for (int64_t column = 0; column < columns; column += 4) {
            int64_t row = first;
            for (; column + 4 <= columns && row + 4 <= end; row += 4)
                transpose_tile(to + row * to_stride + column, to_stride, from + column * from_stride + row,
                               from_stride);
            for (int64_t c = column; row < end && c < wn_min(column + 4, columns); c++)
                for (int64_t r = row; r < end; r++)
                    memcpy(to + r * to_stride + c, from + c * from_stride + r, sizeof *to);
        }
    }
}
