/* AVX-512. simd/vector.h says what each ISA supplies. */
#ifndef WN_VARIANTS_SIMD_ISA_AVX512_H
#define WN_VARIANTS_SIMD_ISA_AVX512_H

#include <immintrin.h>

#include "core/device.h"

#define WN_ISA avx512
#define WN_ISA_FEATURES (WN_FEATURE_AVX2 | WN_FEATURE_AVX512)
#define LANES INT64_C(16)
#define REGISTERS 32
#define FMA_CYCLES 0.5
#define FMA_IS_FUSED true
#define HAS_MASKS true

typedef double vf64 __attribute__((vector_size(64)));
typedef float vf32 __attribute__((vector_size(64)));

WN_INLINE vf32 vf32_fma(vf32 a, vf32 b, vf32 c) {
    return _mm512_fmadd_ps(a, b, c);
}

WN_INLINE vf32 vf32_at_least(vf32 x, vf32 low) {
    return _mm512_max_ps(low, x);
}

WN_INLINE vf32 vf32_at_most(vf32 x, vf32 high) {
    return _mm512_min_ps(high, x);
}

WN_INLINE vf32 vf32_sqrt(vf32 x) {
    return _mm512_sqrt_ps(x);
}

WN_INLINE vf64 vf64_fma(vf64 a, vf64 b, vf64 c) {
    return _mm512_fmadd_pd(a, b, c);
}

WN_INLINE vf64 vf64_sqrt(vf64 x) {
    return _mm512_sqrt_pd(x);
}

WN_INLINE bool vf32_any(vf32 bits) {
    return _mm512_test_epi32_mask((__m512i)bits, (__m512i)bits) != 0;
}

WN_INLINE vf32 vf32_load_first(const float *from, int64_t count) {
    return _mm512_maskz_loadu_ps((__mmask16)((1U << count) - 1), from);
}

WN_INLINE void vf32_store_first(float *to, vf32 value, int64_t count) {
    _mm512_mask_storeu_ps(to, (__mmask16)((1U << count) - 1), value);
}

#endif
