/* Moving lanes between vectors. */
#ifndef WN_VARIANTS_SIMD_SHUFFLES_H
#define WN_VARIANTS_SIMD_SHUFFLES_H

#include "variants/simd/vector.h"

#define WN_EVERY_OTHER_4(first) (first), (first) + 2, (first) + 4, (first) + 6
#if LANES == 4
#define WN_EVERY_OTHER(first) WN_EVERY_OTHER_4(first)
#elif LANES == 8
#define WN_EVERY_OTHER(first) WN_EVERY_OTHER_4(first), WN_EVERY_OTHER_4((first) + 8)
#else
#define WN_EVERY_OTHER(first)                                                                                          \
    WN_EVERY_OTHER_4(first), WN_EVERY_OTHER_4((first) + 8), WN_EVERY_OTHER_4((first) + 16),                            \
        WN_EVERY_OTHER_4((first) + 24)
#endif

/* Lanes 0, 2, 4 and so on of a and then of b. */
WN_INLINE vf32 vf32_evens(vf32 a, vf32 b) {
    return __builtin_shufflevector(a, b, WN_EVERY_OTHER(0));
}

WN_INLINE vf32 vf32_odds(vf32 a, vf32 b) {
    return __builtin_shufflevector(a, b, WN_EVERY_OTHER(1));
}

/* Two or four neighbouring floats, again and again. */
WN_INLINE vf32 vf32_repeat(int count, const float *from) {
    if (count == 2) {
        uint64_t pair;
        memcpy(&pair, from, sizeof pair);
        typedef uint64_t pairs __attribute__((vector_size(sizeof(vf32))));
        return (vf32)((pairs){0} + pair);
    }
    v4f32 four;
    memcpy(&four, from, sizeof four);
#if defined(WN_ISA_AVX512)
    return _mm512_broadcast_f32x4(four);
#elif defined(WN_ISA_AVX2)
    return _mm256_broadcast_ps((const __m128 *)from);
#else
    vf32 repeated;
    WN_FOR_UNROLLED (i, LANES)
        repeated[i] = four[i % 4];
    return repeated;
#endif
}

#endif
