/* NEON on 64-bit Arm. simd/vector.h says what each ISA supplies. */
#ifndef WN_VARIANTS_SIMD_ISA_NEON_H
#define WN_VARIANTS_SIMD_ISA_NEON_H

#include <arm_neon.h>

#include "core/device.h"

#define WN_ISA neon
#define WN_ISA_FEATURES WN_FEATURE_NEON
#define LANES INT64_C(4)
#define REGISTERS 32
#define FMA_CYCLES 0.5
#define FMA_IS_FUSED true
#define HAS_MASKS false

typedef double vf64 __attribute__((vector_size(16)));
typedef float vf32 __attribute__((vector_size(16)));

WN_INLINE vf32 vf32_fma(vf32 a, vf32 b, vf32 c) {
    return vfmaq_f32(c, a, b);
}

WN_INLINE vf32 vf32_at_least(vf32 x, vf32 low) {
    return vmaxq_f32(x, low);
}

WN_INLINE vf32 vf32_at_most(vf32 x, vf32 high) {
    return vminq_f32(x, high);
}

WN_INLINE vf32 vf32_sqrt(vf32 x) {
    return vsqrtq_f32(x);
}

WN_INLINE vf64 vf64_fma(vf64 a, vf64 b, vf64 c) {
    return vfmaq_f64(c, a, b);
}

WN_INLINE vf64 vf64_sqrt(vf64 x) {
    return vsqrtq_f64(x);
}

WN_INLINE bool vf32_any(vf32 bits) {
    return vmaxvq_u32((uint32x4_t)bits) != 0;
}

WN_INLINE vf32 vf32_load_first(const float *from, int64_t count) {
    return (vf32){count > 0 ? from[0] : 0, count > 1 ? from[1] : 0, count > 2 ? from[2] : 0, 0};
}

WN_INLINE void vf32_store_first(float *to, vf32 value, int64_t count) {
    if (count & 2)
        vst1_f32(to, vget_low_f32(value));
    if (count & 1)
        to[count & 2] = count & 2 ? value[2] : value[0];
}

#endif
