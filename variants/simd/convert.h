/* Runs of elements of any dtype, to and from the types that kernels compute in. Each gives what wn_convert gives. The
 * arrays must not overlap. */
#ifndef WN_VARIANTS_SIMD_CONVERT_H
#define WN_VARIANTS_SIMD_CONVERT_H

#include "variants/simd/vector.h"

/* The dtypes that these convert with vectors. Others go one element at a time. */
#define WN_DTYPES_NARROW_FLOAT (WN_DTYPES_HALF | WN_DTYPES_FP8)
#define WN_DTYPES_WITHIN_I32                                                                                           \
    (WN_DTYPE_BIT(WN_I32) | WN_DTYPE_BIT(WN_I16) | WN_DTYPE_BIT(WN_U16) | WN_DTYPE_BIT(WN_I8) | WN_DTYPE_BIT(WN_U8) |  \
     WN_DTYPES_SMALL_INT | WN_DTYPES_BOOL)

/* A loop that the compiler vectorises. */
#define EACH(index, count) _Pragma("omp simd") for (int64_t index = 0; (index) < (count); (index)++)

#define wn_to_f32 WN_PER_ISA(wn_to_f32)
#define wn_from_f32 WN_PER_ISA(wn_from_f32)
#define wn_to_i32 WN_PER_ISA(wn_to_i32)
#define wn_from_i32 WN_PER_ISA(wn_from_i32)

/* With vectors for f32, f64 and narrow floats, and from the integers within i32. */
void wn_to_f32(wn_dtype dtype, const void *source, float *target, int64_t count);
void wn_from_f32(wn_dtype dtype, const float *source, void *target, int64_t count);

/* With vectors for the integers within i32. */
void wn_to_i32(wn_dtype dtype, const void *source, int32_t *target, int64_t count);
void wn_from_i32(wn_dtype dtype, const int32_t *source, void *target, int64_t count);

/* For estimates: per element. */
static inline double wn_convert_cycles(wn_dtype dtype) {
    if (wn_dtype_in(dtype, WN_DTYPES_FP8 | WN_DTYPE_BIT(WN_BF16)))
        return 4.0 / LANES;
    return wn_dtype_in(dtype, WN_DTYPES_FLOAT | WN_DTYPES_WITHIN_I32) ? 1.5 / LANES : 30;
}

#endif
