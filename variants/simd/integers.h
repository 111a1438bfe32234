/* What products and rescaling need of vectors beyond f32: multiplications that widen, stores that narrow, and lanes of
 * 64 bits. Each is the ISA's own instruction where there is one. */
#ifndef WN_VARIANTS_SIMD_INTEGERS_H
#define WN_VARIANTS_SIMD_INTEGERS_H

#include "variants/simd/vector.h"

#ifdef WN_ISA_V128
#ifdef __SSE2__
#include <emmintrin.h>
#define WN_ISA_SSE2
#endif
#endif

/* The x86 intrinsic of this name, at the ISA's width; and the even 32-bit lanes of a with the odd ones of b. */
#if defined(WN_ISA_AVX512)
#define WN_X86(name, a, b) _mm512_##name((__m512i)(a), (__m512i)(b))
#define WN_EVEN_AND_ODD(a, b) _mm512_mask_blend_epi32(0xaaaa, (__m512i)(a), (__m512i)(b))
#elif defined(WN_ISA_AVX2)
#define WN_X86(name, a, b) _mm256_##name((__m256i)(a), (__m256i)(b))
#define WN_EVEN_AND_ODD(a, b) _mm256_blend_epi32((__m256i)(a), (__m256i)(b), 0xaa)
#endif

#define LANES_64 (LANES / 2)

typedef int64_t vi64 __attribute__((vector_size(sizeof(vf32))));
typedef uint64_t vu64 __attribute__((vector_size(sizeof(vf32))));

WN_INLINE vi32 vi32_splat(int32_t value) {
    return value + (vi32){0};
}

WN_INLINE vi32 vi32_load(const void *from) {
    vi32 value;
    memcpy(&value, from, sizeof value);
    return value;
}

WN_INLINE void vi32_store(void *to, vi32 value) {
    memcpy(to, &value, sizeof value);
}

/* It wraps. */
WN_INLINE vi32 vi32_add(vi32 a, vi32 b) {
    return (vi32)((vu32)a + (vu32)b);
}

WN_INLINE vi32 vi32_clamp(vi32 x, vi32 low, vi32 high) {
#if defined(WN_X86)
    return (vi32)WN_X86(min_epi32, WN_X86(max_epi32, x, low), high);
#elif defined(WN_ISA_NEON)
    return vminq_s32(vmaxq_s32(x, low), high);
#else
    const vi32 below = x<low, above = x> high;
    return (low & below) | (high & above) | (x & ~(below | above));
#endif
}

/* Each lane of a and b holds two i16. Adds the products of the first ones and of the second ones to the sum. */
WN_INLINE vi32 vi32_dot_pairs(vi32 a, vi32 b, vi32 sum) {
#if defined(WN_X86)
    return vi32_add(sum, (vi32)WN_X86(madd_epi16, a, b));
#elif defined(WN_ISA_SSE2)
    return vi32_add(sum, (vi32)_mm_madd_epi16((__m128i)a, (__m128i)b));
#elif defined(WN_ISA_NEON)
    /* In a tile, each vector is sorted once for all the products that it is in. */
    const uint8x16_t firsts_then_seconds = {0, 1, 4, 5, 8, 9, 12, 13, 2, 3, 6, 7, 10, 11, 14, 15};
    const int16x8_t left = (int16x8_t)vqtbl1q_u8((uint8x16_t)a, firsts_then_seconds);
    const int16x8_t right = (int16x8_t)vqtbl1q_u8((uint8x16_t)b, firsts_then_seconds);
    return vmlal_high_s16(vmlal_s16(sum, vget_low_s16(left), vget_low_s16(right)), left, right);
#else
    const vi32 firsts = ((vi32)((vu32)a << 16) >> 16) * ((vi32)((vu32)b << 16) >> 16);
    return vi32_add(vi32_add(sum, firsts), (a >> 16) * (b >> 16));
#endif
}

/* sum + a * b, for a and b that fit an i16. */
WN_INLINE vi32 vi32_mul_add_short(vi32 a, vi32 b, vi32 sum) {
#if defined(WN_X86) || defined(WN_ISA_SSE2)
    return vi32_dot_pairs(a, b & 0xffff, sum);
#else
    return (vi32)((vu32)a * (vu32)b + (vu32)sum);
#endif
}

/* (a * b + addend) / 2^31, rounded down. Neither b nor the addend is negative, and the addend is at most 2^30. */
WN_INLINE vi32 vi32_mul_high(vi32 a, vi32 b, vi32 addend) {
#if defined(WN_X86)
    const vu64 even = (vu64)WN_X86(mul_epi32, a, b) + ((vu64)addend & UINT32_MAX);
    const vu64 odd = (vu64)WN_X86(mul_epi32, (vu64)a >> 32, (vu64)b >> 32) + ((vu64)addend >> 32);
    return (vi32)WN_EVEN_AND_ODD(even >> 31, odd + odd);
#elif defined(WN_ISA_NEON)
    const int64x2_t low = vmlal_s32(vmovl_s32(vget_low_s32(addend)), vget_low_s32(a), vget_low_s32(b));
    return vshrn_high_n_s64(vshrn_n_s64(low, 31), vmlal_high_s32(vmovl_high_s32(addend), a, b), 31);
#else
    WN_FOR_UNROLLED (i, LANES)
        a[i] = (int32_t)(((int64_t)a[i] * b[i] + addend[i]) >> 31);
    return a;
#endif
}

/* Reads LANES bytes. */
WN_INLINE vi32 vi32_load_u8(const void *from) {
#if defined(WN_ISA_AVX512)
    return (vi32)_mm512_cvtepu8_epi32(_mm_loadu_si128(from));
#elif defined(WN_ISA_AVX2)
    return (vi32)_mm256_cvtepu8_epi32(_mm_loadu_si64(from));
#else
    vi32 value;
    WN_FOR_UNROLLED (i, LANES)
        value[i] = ((const uint8_t *)from)[i];
    return value;
#endif
}

/* These store the low bits of each lane. */
WN_INLINE void vi32_store_16(void *to, vi32 value) {
    typedef int16_t narrow __attribute__((vector_size(2 * LANES)));
    const narrow halves = __builtin_convertvector(value, narrow);
    memcpy(to, &halves, sizeof halves);
}

WN_INLINE void vi32_store_8(void *to, vi32 value) {
#if defined(WN_ISA_AVX2)
    const __m256i bytes = _mm256_shuffle_epi8((__m256i)value, _mm256_set1_epi32(0x0c080400));
    _mm_storeu_si64(to, _mm_unpacklo_epi32(_mm256_castsi256_si128(bytes), _mm256_extracti128_si256(bytes, 1)));
#elif defined(WN_ISA_NEON)
    const uint32x4_t bytes = (uint32x4_t)vqtbl1q_u8((uint8x16_t)value, (uint8x16_t)vdupq_n_u32(0x0c080400));
    memcpy(to, &bytes, LANES);
#else
    typedef int8_t narrow __attribute__((vector_size(LANES)));
    const narrow bytes = __builtin_convertvector(value, narrow);
    memcpy(to, &bytes, sizeof bytes);
#endif
}

#endif
