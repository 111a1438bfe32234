/* Transposing. */
#ifndef WN_VARIANTS_SIMD_TRANSPOSE_H
#define WN_VARIANTS_SIMD_TRANSPOSE_H

#include "variants/simd/vector.h"

/* The length of a square tile's rows. */
#define WN_TILE_BYTES 16

/* to[row * to_stride + column] = from[column * from_stride + row] */
#define wn_transpose WN_PER_ISA(wn_transpose)
void wn_transpose(float *to, int64_t to_stride, const float *from, int64_t from_stride, int64_t rows, int64_t columns);

/* The same for elements of 1, 2 or 8 bytes. */
#define wn_transpose_sized WN_PER_ISA(wn_transpose_sized)
void wn_transpose_sized(int64_t size, void *to, int64_t to_stride, const void *from, int64_t from_stride, int64_t rows,
                        int64_t columns);

#endif
