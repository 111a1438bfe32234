/* The compiler's own vectors, with no intrinsics: SSE2 on any x86-64, and whatever another architecture has. They are
 * 128 bits wide unless the build says otherwise, as the tests do to run AVX-512's tiles and tails on any machine.
 * simd/vector.h says what each ISA supplies. */
#ifndef WN_VARIANTS_SIMD_ISA_PLAIN_H
#define WN_VARIANTS_SIMD_ISA_PLAIN_H

#include <math.h>

#include "core/device.h"

#ifdef WN_ISA_WIDE
#define WN_ISA wide
#define LANES INT64_C(16)
#define REGISTERS 32
#else
#define WN_ISA v128
#define LANES INT64_C(4)
#define REGISTERS 16
#endif
#define WN_ISA_FEATURES 0
#define FMA_CYCLES 0.8
#define HAS_MASKS (LANES == 16) /* so that the tests at that width take its paths */
#define FMA_IS_FUSED false

typedef double vf64 __attribute__((vector_size(4 * LANES)));
typedef float vf32 __attribute__((vector_size(4 * LANES)));

/* Rounds twice. */
WN_INLINE vf32 vf32_fma(vf32 a, vf32 b, vf32 c) {
    return a * b + c;
}

WN_INLINE vf32 vf32_replace(vf32 x, __typeof__((vf32){0} < (vf32){0}) where, vf32 by) {
    return (vf32)(((__typeof__(where))by & where) | ((__typeof__(where))x & ~where));
}

WN_INLINE vf32 vf32_at_least(vf32 x, vf32 low) {
    return vf32_replace(x, x < low, low);
}

WN_INLINE vf32 vf32_at_most(vf32 x, vf32 high) {
    return vf32_replace(x, x > high, high);
}

WN_INLINE vf32 vf32_sqrt(vf32 x) {
    for (int i = 0; i < LANES; i++)
        x[i] = sqrtf(x[i]);
    return x;
}

WN_INLINE vf64 vf64_fma(vf64 a, vf64 b, vf64 c) {
    return a * b + c;
}

WN_INLINE vf64 vf64_sqrt(vf64 x) {
    for (int i = 0; i < LANES / 2; i++)
        x[i] = sqrt(x[i]);
    return x;
}

WN_INLINE bool vf32_any(vf32 bits) {
    uint64_t words[LANES / 2], any = 0;
    memcpy(words, &bits, sizeof words);
    for (int i = 0; i < LANES / 2; i++)
        any |= words[i];
    return any != 0;
}

static inline vf32 vf32_load_first(const float *from, int64_t count) {
    vf32 value = {0};
    for (int i = 0; i < LANES - 1; i++)
        value[i] = i < count ? from[i] : 0;
    return value;
}

static inline void vf32_store_first(float *to, vf32 value, int64_t count) {
    for (int i = 0; i < LANES - 1; i++)
        if (i < count)
            to[i] = value[i];
}

#endif
