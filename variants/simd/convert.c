#include "variants/simd/convert.h"

#include <math.h>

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
static int64_t none_natively(const void *source, void *target, int64_t count) {
    (void)source, (void)target, (void)count;
    return 0;
}

#define from_f16_natively none_natively
#define to_f16_natively none_natively
#endif

typedef void conversion(const void *source, void *target, int64_t count);

#define CONVERSION(name, from, to, result)                                                                             \
    static void name(const void *source, void *target, int64_t count) {                                                \
        EACH (i, count) {                                                                                              \
            const from x = ((const from *)source)[i];                                                                  \
            ((to *)target)[i] = (to)(result);                                                                          \
        }                                                                                                              \
    }

CONVERSION(same_32, int32_t, int32_t, x)
CONVERSION(f64_to_f32, double, float, x)
CONVERSION(f16_to_f32, uint16_t, float, decode(F16, x))
CONVERSION(bf16_to_f32, uint16_t, float, float_of((uint32_t)x << 16))
CONVERSION(f8e4m3_to_f32, uint8_t, float, decode(F8E4M3, x))
CONVERSION(f8e5m2_to_f32, uint8_t, float, decode(F8E5M2, x))
CONVERSION(i8_to_f32, int8_t, float, x)
CONVERSION(u8_to_f32, uint8_t, float, x)
CONVERSION(i16_to_f32, int16_t, float, x)
CONVERSION(u16_to_f32, uint16_t, float, x)
CONVERSION(i32_to_f32, int32_t, float, x)

CONVERSION(f32_to_f64, float, double, x)
CONVERSION(f32_to_f16, float, uint16_t, encode(F16, x))
CONVERSION(f32_to_bf16, float, uint16_t, encode_bf16(x))
CONVERSION(f32_to_f8e4m3, float, uint8_t, encode(F8E4M3, x))
CONVERSION(f32_to_f8e5m2, float, uint8_t, encode(F8E5M2, x))
CONVERSION(f32_to_bool, float, uint8_t, x != 0)

CONVERSION(i8_to_i32, int8_t, int32_t, x)
CONVERSION(u8_to_i32, uint8_t, int32_t, x)
CONVERSION(i16_to_i32, int16_t, int32_t, x)
CONVERSION(u16_to_i32, uint16_t, int32_t, x)

CONVERSION(i32_to_bool, int32_t, uint8_t, x != 0)
CONVERSION(low_8, int32_t, uint8_t, x)
CONVERSION(low_16, int32_t, uint16_t, x)

static void convert(conversion *loop, wn_dtype from, const void *source, wn_dtype to, void *target, int64_t count) {
    if (loop)
        loop(source, target, count);
    for (int64_t i = 0; !loop && i < count; i++)
        wn_convert(from, source, i, to, target, i);
}

/* Narrow integers are held as bytes. */
static wn_dtype held_as(wn_dtype dtype) {
    if (!wn_dtype_in(dtype, WN_DTYPES_SMALL_INT | WN_DTYPES_BOOL))
        return dtype;
    return wn_dtype_is_unsigned(dtype) ? WN_U8 : WN_I8;
}

void wn_to_f32(wn_dtype dtype, const void *source, float *target, int64_t count) {
    static conversion *const loops[WN_DTYPE_COUNT] = {
        [WN_F32] = same_32,          [WN_F64] = f64_to_f32,       [WN_F16] = f16_to_f32, [WN_BF16] = bf16_to_f32,
        [WN_F8E4M3] = f8e4m3_to_f32, [WN_F8E5M2] = f8e5m2_to_f32, [WN_I8] = i8_to_f32,   [WN_U8] = u8_to_f32,
        [WN_I16] = i16_to_f32,       [WN_U16] = u16_to_f32,       [WN_I32] = i32_to_f32};
    const int64_t done = dtype == WN_F16 ? from_f16_natively(source, target, count) : 0;
    convert(loops[held_as(dtype)], dtype, (const char *)source + 2 * done, WN_F32, target + done, count - done);
}

void wn_from_f32(wn_dtype dtype, const float *source, void *target, int64_t count) {
    static conversion *const loops[WN_DTYPE_COUNT] = {
        [WN_F32] = same_32,          [WN_F64] = f32_to_f64,       [WN_F16] = f32_to_f16,  [WN_BF16] = f32_to_bf16,
        [WN_F8E4M3] = f32_to_f8e4m3, [WN_F8E5M2] = f32_to_f8e5m2, [WN_BOOL] = f32_to_bool};
    const int64_t done = dtype == WN_F16 ? to_f16_natively(source, target, count) : 0;
    convert(loops[dtype], WN_F32, source + done, dtype, (char *)target + 2 * done, count - done);
}

void wn_to_i32(wn_dtype dtype, const void *source, int32_t *target, int64_t count) {
    static conversion *const loops[WN_DTYPE_COUNT] = {[WN_I8] = i8_to_i32,   [WN_U8] = u8_to_i32, [WN_I16] = i16_to_i32,
                                                      [WN_U16] = u16_to_i32, [WN_I32] = same_32,  [WN_U32] = same_32};
    convert(loops[held_as(dtype)], dtype, source, WN_I32, target, count);
}

void wn_from_i32(wn_dtype dtype, const int32_t *source, void *target, int64_t count) {
    static conversion *const loops[WN_DTYPE_COUNT] = {
        [WN_BOOL] = i32_to_bool, [WN_I8] = low_8,    [WN_U8] = low_8,   [WN_I16] = low_16,
        [WN_U16] = low_16,       [WN_I32] = same_32, [WN_U32] = same_32};
    if (!wn_dtype_in(dtype, WN_DTYPES_SMALL_INT)) {
        convert(loops[dtype], WN_I32, source, dtype, target, count);
        return;
    }
    const int32_t highest = (int32_t)wn_dtype_highest(dtype), sign = (int32_t)-wn_dtype_lowest(dtype);
    EACH (i, count)
        ((uint8_t *)target)[i] = (uint8_t)((source[i] & highest) - (source[i] & sign));
}
