#include "variants/simd/convert.h"

#include <math.h>

#define EACH(index, count) _Pragma("omp simd") for (int64_t index = 0; (index) < (count); (index)++)

WN_INLINE uint32_t bits_of(float value) {
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

WN_INLINE float float_of(uint32_t bits) {
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

/* Without a branch, so that loops over it vectorise. */
WN_INLINE uint32_t either(bool first, uint32_t a, uint32_t b) {
    return (a & (0U - first)) | (b & (first - 1U));
}

/* A float with fewer exponent bits than f32. Without infinities, its top code is NaN. */
typedef struct format {
    int exponent_bits, fraction_bits;
    bool infinities;
} format;

#define F16 ((format){5, 10, true})
#define F8E5M2 ((format){5, 2, true})
#define F8E4M3 ((format){4, 3, false})

WN_INLINE uint32_t rebias(format f) {
    return (128U - (1U << (f.exponent_bits - 1))) << 23;
}

/* The first code past the numbers. */
WN_INLINE uint32_t overflow_code(format f) {
    return (1U << (f.exponent_bits + f.fraction_bits)) - (f.infinities ? 1U << f.fraction_bits : 1);
}

/* A subnormal number is read as if it had a leading 1, which is then subtracted. */
WN_INLINE float decode(format f, uint32_t code) {
    const int width = f.exponent_bits + f.fraction_bits;
    const uint32_t size = code & ((1U << width) - 1), moved = size << (23 - f.fraction_bits);
    const uint32_t least_normal = rebias(f) + (1U << 23);
    const uint32_t subnormal = bits_of(float_of(moved + least_normal) - float_of(least_normal));
    const uint32_t number = either((int32_t)size < 1 << f.fraction_bits, subnormal, moved + rebias(f));
    return float_of(either((int32_t)size >= (int32_t)overflow_code(f), moved | 0x7f800000, number) | code >> width
                                                                                                                 << 31);
}

/* A subnormal result is rounded by an addition that leaves it in the low bits. */
WN_INLINE uint32_t encode(format f, float value) {
    const int shift = 23 - f.fraction_bits, width = f.exponent_bits + f.fraction_bits;
    const uint32_t size = bits_of(value) & INT32_MAX, least_normal = rebias(f) + (1U << 23);
    const uint32_t shifter = least_normal + ((uint32_t)shift << 23);
    const uint32_t subnormal = bits_of(float_of(size) + float_of(shifter)) - shifter;
    const uint32_t normal = (size - rebias(f) + (1U << (shift - 1)) - 1 + (size >> shift & 1)) >> shift;
    uint32_t code = either((int32_t)size < (int32_t)least_normal, subnormal, normal);
    code = either((int32_t)code > (int32_t)overflow_code(f), overflow_code(f), code);
    code |= either((int32_t)size > 0x7f800000, 1U << (f.fraction_bits - 1), 0);
    return code | bits_of(value) >> 31 << width;
}

WN_INLINE uint32_t encode_bf16(float value) {
    const uint32_t bits = bits_of(value);
    return either((int32_t)(bits & INT32_MAX) > 0x7f800000, bits | 0x400000, bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

/* These convert whole vectors where the CPU has instructions for it, and return how many elements that was. */
#if defined(WN_ISA_AVX2) || defined(WN_ISA_AVX512)
static int64_t from_f16_natively(const uint16_t *source, float *target, int64_t count) {
    for (int64_t i = 0; i + 8 <= count; i += 8)
        _mm256_storeu_ps(target + i, _mm256_cvtph_ps(_mm_loadu_si128((const __m128i *)(source + i))));
    return count / 8 * 8;
}

static int64_t to_f16_natively(const float *source, uint16_t *target, int64_t count) {
    for (int64_t i = 0; i + 8 <= count; i += 8)
        _mm_storeu_si128((__m128i *)(target + i),
                         _mm256_cvtps_ph(_mm256_loadu_ps(source + i), _MM_FROUND_TO_NEAREST_INT));
    return count / 8 * 8;
}
#elif defined(WN_ISA_NEON)
static int64_t from_f16_natively(const uint16_t *source, float *target, int64_t count) {
    for (int64_t i = 0; i + 4 <= count; i += 4)
        vst1q_f32(target + i, vcvt_f32_f16(vreinterpret_f16_u16(vld1_u16(source + i))));
    return count / 4 * 4;
}

static int64_t to_f16_natively(const float *source, uint16_t *target, int64_t count) {
    for (int64_t i = 0; i + 4 <= count; i += 4)
        vst1_u16(target + i, vreinterpret_u16_f16(vcvt_f16_f32(vld1q_f32(source + i))));
    return count / 4 * 4;
}
#else
#define from_f16_natively(source, target, count) 0
#define to_f16_natively(source, target, count) 0
#endif

static void one_by_one(wn_dtype from, const void *source, wn_dtype to, void *target, int64_t count) {
    for (int64_t i = 0; i < count; i++)
        wn_convert(from, source, i, to, target, i);
}

/* Narrow integers are held as bytes. */
static wn_dtype held_as(wn_dtype dtype) {
    if (!wn_dtype_in(dtype, WN_DTYPES_SMALL_INT | WN_DTYPES_BOOL))
        return dtype;
    return wn_dtype_is_unsigned(dtype) ? WN_U8 : WN_I8;
}

#define READ(type, result)                                                                                             \
    EACH (i, count) {                                                                                                  \
        const type x = ((const type *)source)[i];                                                                      \
        target[i] = (result);                                                                                          \
    }                                                                                                                  \
    break

#define WRITE(type, result)                                                                                            \
    EACH (i, count)                                                                                                    \
        ((type *)target)[i] = (type)(result);                                                                          \
    break

void wn_to_f32(wn_dtype dtype, const void *source, float *target, int64_t count) {
    if (dtype == WN_F16) {
        const int64_t done = from_f16_natively(source, target, count);
        source = (const uint16_t *)source + done, target += done, count -= done;
    }
    switch (held_as(dtype)) {
    case WN_F32: READ(float, x);
    case WN_F64: READ(double, (float)x);
    case WN_F16: READ(uint16_t, decode(F16, x));
    case WN_BF16: READ(uint16_t, float_of((uint32_t)x << 16));
    case WN_F8E4M3: READ(uint8_t, decode(F8E4M3, x));
    case WN_F8E5M2: READ(uint8_t, decode(F8E5M2, x));
    case WN_I8: READ(int8_t, (float)x);
    case WN_U8: READ(uint8_t, (float)x);
    case WN_I16: READ(int16_t, (float)x);
    case WN_U16: READ(uint16_t, (float)x);
    case WN_I32: READ(int32_t, (float)x);
    default: one_by_one(dtype, source, WN_F32, target, count);
    }
}

void wn_from_f32(wn_dtype dtype, const float *source, void *target, int64_t count) {
    if (dtype == WN_F16) {
        const int64_t done = to_f16_natively(source, target, count);
        source += done, target = (uint16_t *)target + done, count -= done;
    }
    switch (dtype) {
    case WN_F32: WRITE(float, source[i]);
    case WN_F64: WRITE(double, source[i]);
    case WN_F16: WRITE(uint16_t, encode(F16, source[i]));
    case WN_BF16: WRITE(uint16_t, encode_bf16(source[i]));
    case WN_F8E4M3: WRITE(uint8_t, encode(F8E4M3, source[i]));
    case WN_F8E5M2: WRITE(uint8_t, encode(F8E5M2, source[i]));
    case WN_BOOL: WRITE(uint8_t, source[i] != 0);
    default: one_by_one(WN_F32, source, dtype, target, count);
    }
}

void wn_to_i32(wn_dtype dtype, const void *source, int32_t *target, int64_t count) {
    switch (held_as(dtype)) {
    case WN_I8: READ(int8_t, (int32_t)x);
    case WN_U8: READ(uint8_t, x);
    case WN_I16: READ(int16_t, x);
    case WN_U16: READ(uint16_t, x);
    case WN_I32:
    case WN_U32: READ(int32_t, x);
    default: one_by_one(dtype, source, WN_I32, target, count);
    }
}

void wn_from_i32(wn_dtype dtype, const int32_t *source, void *target, int64_t count) {
    const int32_t highest = (int32_t)(wn_dtype_highest(dtype) & 0xff),
                  sign = (int32_t) - (wn_dtype_lowest(dtype) % 256);
    switch (wn_dtype_in(dtype, WN_DTYPES_SMALL_INT) ? WN_I4 : dtype) {
    case WN_BOOL: WRITE(uint8_t, source[i] != 0);
    case WN_I4: WRITE(uint8_t, (source[i] & highest) - (source[i] & sign));
    case WN_I8:
    case WN_U8: WRITE(uint8_t, source[i]);
    case WN_I16:
    case WN_U16: WRITE(uint16_t, source[i]);
    case WN_I32:
    case WN_U32: WRITE(int32_t, source[i]);
    default: one_by_one(WN_I32, source, dtype, target, count);
    }
}
