#include "core/dtype.h"

#include <float.h>
#include <math.h>
#include <string.h>

#include "core/minifloat.h"
#include "core/text.h"

static const struct {
    const char *name;
    size_t size;
    int bits;
    wn_minifloat format;
} dtypes[WN_DTYPE_COUNT] = {
    [WN_DTYPE_NONE] = {"none", 0, 0},
    [WN_F32] = {"f32", 4, 32, {.fraction_bits = 23}},
    [WN_F64] = {"f64", 8, 64, {.fraction_bits = 52}},
    [WN_F16] = {"f16", 2, 16, {5, 10, 15, WN_SPECIALS_IEEE}},
    [WN_BF16] = {"bf16", 2, 16, {8, 7, 127, WN_SPECIALS_IEEE}},
    [WN_F8E4M3] = {"f8e4m3", 1, 8, {4, 3, 7, WN_SPECIALS_TOP_NAN}},
    [WN_F8E5M2] = {"f8e5m2", 1, 8, {5, 2, 15, WN_SPECIALS_IEEE}},
    [WN_F8E4M3FNUZ] = {"f8e4m3fnuz", 1, 8, {4, 3, 8, WN_SPECIALS_NEGATIVE_ZERO}},
    [WN_F8E5M2FNUZ] = {"f8e5m2fnuz", 1, 8, {5, 2, 16, WN_SPECIALS_NEGATIVE_ZERO}},
    [WN_F8E8M0] = {"f8e8m0", 1, 8, {8, 0, 127, WN_SPECIALS_TOP_NAN}},
    [WN_F6E2M3] = {"f6e2m3", 1, 6, {2, 3, 1, WN_SPECIALS_NONE}},
    [WN_F6E3M2] = {"f6e3m2", 1, 6, {3, 2, 3, WN_SPECIALS_NONE}},
    [WN_F4E2M1] = {"f4e2m1", 1, 4, {2, 1, 1, WN_SPECIALS_NONE}},
    [WN_I2] = {"i2", 1, 2},
    [WN_I3] = {"i3", 1, 3},
    [WN_I4] = {"i4", 1, 4},
    [WN_I8] = {"i8", 1, 8},
    [WN_I16] = {"i16", 2, 16},
    [WN_I32] = {"i32", 4, 32},
    [WN_I48] = {"i48", 8, 48},
    [WN_I64] = {"i64", 8, 64},
    [WN_U2] = {"u2", 1, 2},
    [WN_U4] = {"u4", 1, 4},
    [WN_U8] = {"u8", 1, 8},
    [WN_U16] = {"u16", 2, 16},
    [WN_U32] = {"u32", 4, 32},
    [WN_U64] = {"u64", 8, 64},
    [WN_BOOL] = {"bool", 1, 1},
};

static wn_dtype known(wn_dtype dtype) {
    return (size_t)dtype < WN_DTYPE_COUNT ? dtype : WN_DTYPE_NONE;
}

const char *wn_dtype_name(wn_dtype dtype) {
    return dtypes[known(dtype)].name;
}

size_t wn_dtype_size(wn_dtype dtype) {
    return dtypes[known(dtype)].size;
}

wn_dtype wn_dtype_named(const char *name, size_t length) {
    for (int dtype = 0; dtype < WN_DTYPE_COUNT; dtype++)
        if (wn_is_word(name, length, dtypes[dtype].name))
            return (wn_dtype)dtype;
    return WN_DTYPE_NONE;
}

/* Limits */

int wn_dtype_bits(wn_dtype dtype) {
    return dtypes[known(dtype)].bits;
}

int64_t wn_dtype_highest(wn_dtype dtype) {
    const int bits = wn_dtype_bits(dtype) - !wn_dtype_is_unsigned(dtype);
    return bits > 0 ? (int64_t)(UINT64_MAX >> (64 - bits)) : 0;
}

int64_t wn_dtype_lowest(wn_dtype dtype) {
    return wn_dtype_is_unsigned(dtype) ? 0 : -wn_dtype_highest(dtype) - 1;
}

double wn_dtype_largest(wn_dtype dtype) {
    return dtype == WN_F64 ? DBL_MAX : dtype == WN_F32 ? FLT_MAX : wn_minifloat_largest(&dtypes[dtype].format);
}

double wn_dtype_epsilon(wn_dtype dtype) {
    return 1 / (double)(UINT64_C(1) << dtypes[dtype].format.fraction_bits);
}

double wn_round_to(wn_dtype dtype, double value) {
    double stored;
    wn_store_float(dtype, &stored, 0, value);
    return wn_load_float(dtype, &stored, 0);
}

/* Elements */

#define DEFINE_ACCESS(name, type)                                                                                      \
    static type load_##name(const void *data, int64_t index) {                                                         \
        type value;                                                                                                    \
        memcpy(&value, (const char *)data + index * (int64_t)sizeof value, sizeof value);                              \
        return value;                                                                                                  \
    }                                                                                                                  \
    static void store_##name(void *data, int64_t index, type value) {                                                  \
        memcpy((char *)data + index * (int64_t)sizeof value, &value, sizeof value);                                    \
    }

DEFINE_ACCESS(f32, float)
DEFINE_ACCESS(f64, double)
DEFINE_ACCESS(u8, uint8_t)
DEFINE_ACCESS(u16, uint16_t)
DEFINE_ACCESS(u32, uint32_t)
DEFINE_ACCESS(u64, uint64_t)

static uint64_t load_bits(wn_dtype dtype, const void *data, int64_t index) {
    switch (dtypes[dtype].size) {
    case 1: return load_u8(data, index);
    case 2: return load_u16(data, index);
    case 4: return load_u32(data, index);
    case 8: return load_u64(data, index);
    default: return 0;
    }
}

static void store_bits(wn_dtype dtype, void *data, int64_t index, uint64_t bits) {
    switch (dtypes[dtype].size) {
    case 1: store_u8(data, index, (uint8_t)bits); break;
    case 2: store_u16(data, index, (uint16_t)bits); break;
    case 4: store_u32(data, index, (uint32_t)bits); break;
    case 8: store_u64(data, index, bits); break;
    default: break;
    }
}

/* The integer of the dtype that has these low bits. */
static int64_t wrapped(wn_dtype dtype, uint64_t bits) {
    if (dtype == WN_BOOL)
        return bits != 0;
    const uint64_t highest = (uint64_t)wn_dtype_highest(dtype);
    const uint64_t sign = wn_dtype_is_unsigned(dtype) ? 0 : highest + 1;
    return (int64_t)((bits & highest) - (bits & sign));
}

static int64_t truncated(double value) {
    if (value >= 0x1p63)
        return INT64_MAX;
    if (value <= -0x1p63)
        return INT64_MIN;
    return isnan(value) ? 0 : (int64_t)value;
}

double wn_load_float(wn_dtype dtype, const void *data, int64_t index) {
    if (dtype == WN_F32)
        return load_f32(data, index);
    if (dtype == WN_F64)
        return load_f64(data, index);
    const uint64_t bits = load_bits(dtype, data, index);
    if (wn_dtype_is_float(dtype))
        return wn_minifloat_value(&dtypes[dtype].format, (uint32_t)bits);
    return dtype == WN_U64 ? (double)bits : (double)wrapped(dtype, bits);
}

int64_t wn_load_int(wn_dtype dtype, const void *data, int64_t index) {
    return wn_dtype_is_float(dtype) ? truncated(wn_load_float(dtype, data, index))
                                    : wrapped(dtype, load_bits(dtype, data, index));
}

void wn_store_float(wn_dtype dtype, void *data, int64_t index, double value) {
    if (dtype == WN_F32)
        store_f32(data, index, (float)value);
    else if (dtype == WN_F64)
        store_f64(data, index, value);
    else if (wn_dtype_is_float(dtype))
        store_bits(dtype, data, index, wn_minifloat_code(&dtypes[dtype].format, value));
    else if (dtype == WN_U64 && value >= 0x1p63)
        store_u64(data, index, value < 0x1p64 ? (uint64_t)value : UINT64_MAX);
    else
        wn_store_int(dtype, data, index, dtype == WN_BOOL ? value != 0 : truncated(value));
}

/* A double that rounds to the dtype as the integer does: for a narrower dtype, bits that would be lost stay as one. */
static double ready_to_round(wn_dtype dtype, uint64_t size) {
    const uint64_t low = dtype != WN_F64 && size >> 53 ? size & 0x7ff : 0;
    return (double)((size - low) | (low ? 0x800 : 0));
}

void wn_store_int(wn_dtype dtype, void *data, int64_t index, int64_t value) {
    if (!wn_dtype_is_float(dtype))
        store_bits(dtype, data, index, (uint64_t)wrapped(dtype, (uint64_t)value));
    else if (value < 0)
        wn_store_float(dtype, data, index, -ready_to_round(dtype, 0 - (uint64_t)value));
    else
        wn_store_float(dtype, data, index, ready_to_round(dtype, (uint64_t)value));
}

void wn_convert(wn_dtype from, const void *source, int64_t source_index, wn_dtype to, void *target,
                int64_t target_index) {
    if (wn_dtype_is_float(from))
        wn_store_float(to, target, target_index, wn_load_float(from, source, source_index));
    else if (from == WN_U64 && wn_dtype_is_float(to))
        wn_store_float(to, target, target_index, ready_to_round(to, load_u64(source, source_index)));
    else
        wn_store_int(to, target, target_index, wn_load_int(from, source, source_index));
}
