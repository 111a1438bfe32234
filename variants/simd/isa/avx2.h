/* AVX2 with FMA. simd/vector.h says what each ISA supplies. */
#ifndef WN_VARIANTS_SIMD_ISA_AVX2_H
#define WN_VARIANTS_SIMD_ISA_AVX2_H

#include <immintrin.h>

#include "core/device.h"

#define WN_ISA avx2
#define WN_ISA_FEATURES WN_FEATURE_AVX2
#define LANES INT64_C(8)
#define REGISTERS 16
#define FMA_CYCLES 0.5
#define FMA_IS_FUSED true
#define HAS_MASKS false

typedef double vf64 __attribute__((vector_size(32)));
typedef float vf32 __attribute__((vector_size(32)));

WN_INLINE vf32 vf32_fma(vf32 a, vf32 b, vf32 c) {
    return _mm256_fmadd_ps(a, b, c);
}

WN_INLINE vf32 vf32_at_least(vf32 x, vf32 low) {
    return _mm256_max_ps(low, x);
}

WN_INLINE vf32 vf32_at_most(vf32 x, vf32 high) {
    return _mm256_min_ps(high, x);
}

WN_INLINE vf32 vf32_sqrt(vf32 x) {
    return _mm256_sqrt_ps(x);
}

WN_INLINE vf64 vf64_fma(vf64 a, vf64 b, vf64 c) {
    return _mm256_fmadd_pd(a, b, c);
}

WN_INLINE vf64 vf64_sqrt(vf64 x) {
    return _mm256_sqrt_pd(x);
}

WN_INLINE bool vf32_any(vf32 bits) {
    return !_mm256_testz_si256((__m256i)bits, (__m256i)bits);
}

/* In pieces, here and below: masked stores are microcoded on AMD, and emulators fault on masked-off lanes. */
WN_INLINE vf32 vf32_load_first(const float *from, int64_t count) {
    const float *rest = from + (count & 4);
    __m128 part = count & 1 ? _mm_load_ss(rest + (count & 2)) : _mm_setzero_ps();
    if (count & 2)
        part = _mm_movelh_ps(_mm_castsi128_ps(_mm_loadu_si64(rest)), part);
    return count & 4 ? _mm256_set_m128(part, _mm_loadu_ps(from)) : _mm256_set_m128(_mm_setzero_ps(), part);
}

WN_INLINE void vf32_store_first(float *to, vf32 value, int64_t count) {
    __m128 part = _mm256_castps256_ps128(value);
    if (count & 4) {
        _mm_storeu_ps(to, part);
        part = _mm256_extractf128_ps(value, 1);
    }
    if (count & 2) {
        _mm_storeu_si64(to + (count & 4), _mm_castps_si128(part));
        part = _mm_movehl_ps(part, part);
    }
    if (count & 1)
        _mm_store_ss(to + (count & 6), part);
}

#endif
