#include "core/dtype.h"

#include <string.h>

#include "core/text.h"

static const struct {
    const char *name;
    size_t size;
} dtypes[WN_DTYPE_COUNT] = {
    [WN_DTYPE_NONE] = {"none", 0}, [WN_F32] = {"f32", 4}, [WN_F64] = {"f64", 8},
    [WN_I8] = {"i8", 1},           [WN_U8] = {"u8", 1},   [WN_I16] = {"i16", 2},
    [WN_I32] = {"i32", 4},         [WN_I64] = {"i64", 8}, [WN_BOOL] = {"bool", 1},
};

const char *wn_dtype_name(wn_dtype dtype) {
    return dtypes[(size_t)dtype < WN_DTYPE_COUNT ? dtype : WN_DTYPE_NONE].name;
}

size_t wn_dtype_size(wn_dtype dtype) {
    return dtypes[(size_t)dtype < WN_DTYPE_COUNT ? dtype : WN_DTYPE_NONE].size;
}

wn_dtype wn_dtype_named(const char *name, size_t length) {
    for (int dtype = 0; dtype < WN_DTYPE_COUNT; dtype++)
        if (wn_is_word(name, length, dtypes[dtype].name))
            return (wn_dtype)dtype;
    return WN_DTYPE_NONE;
}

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
DEFINE_ACCESS(i8, int8_t)
DEFINE_ACCESS(u8, uint8_t)
DEFINE_ACCESS(i16, int16_t)
DEFINE_ACCESS(i32, int32_t)
DEFINE_ACCESS(i64, int64_t)

static int64_t truncated(double value) {
    if (value >= 0x1p63)
        return INT64_MAX;
    if (value <= -0x1p63)
        return INT64_MIN;
    return value == value ? (int64_t)value : 0;
}

double wn_load_float(wn_dtype dtype, const void *data, int64_t index) {
    if (dtype == WN_F32)
        return load_f32(data, index);
    return dtype == WN_F64 ? load_f64(data, index) : (double)wn_load_int(dtype, data, index);
}

int64_t wn_load_int(wn_dtype dtype, const void *data, int64_t index) {
    switch (dtype) {
    case WN_F32: return truncated(load_f32(data, index));
    case WN_F64: return truncated(load_f64(data, index));
    case WN_I8: return load_i8(data, index);
    case WN_U8: return load_u8(data, index);
    case WN_I16: return load_i16(data, index);
    case WN_I32: return load_i32(data, index);
    case WN_I64: return load_i64(data, index);
    case WN_BOOL: return load_u8(data, index) != 0;
    default: return 0;
    }
}

void wn_store_float(wn_dtype dtype, void *data, int64_t index, double value) {
    if (dtype == WN_F32)
        store_f32(data, index, (float)value);
    else if (dtype == WN_F64)
        store_f64(data, index, value);
    else
        wn_store_int(dtype, data, index, dtype == WN_BOOL ? value != 0 : truncated(value));
}

void wn_store_int(wn_dtype dtype, void *data, int64_t index, int64_t value) {
    switch (dtype) {
    case WN_F32: store_f32(data, index, (float)value); break;
    case WN_F64: store_f64(data, index, (double)value); break;
    case WN_I8: store_i8(data, index, (int8_t)value); break;
    case WN_U8: store_u8(data, index, (uint8_t)value); break;
    case WN_I16: store_i16(data, index, (int16_t)value); break;
    case WN_I32: store_i32(data, index, (int32_t)value); break;
    case WN_I64: store_i64(data, index, value); break;
    case WN_BOOL: store_u8(data, index, value != 0); break;
    default: break;
    }
}
