/* Transposing 32-bit elements. */
#ifndef WN_VARIANTS_SIMD_TRANSPOSE_H
#define WN_VARIANTS_SIMD_TRANSPOSE_H

#include "variants/simd/vector.h"

/* to[row * to_stride + column] = from[column * from_stride + row] */
#define wn_transpose WN_PER_ISA(wn_transpose)
void wn_transpose(float *to, int64_t to_stride, const float *from, int64_t from_stride, int64_t rows, int64_t columns);

#endif
