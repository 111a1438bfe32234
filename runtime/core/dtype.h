/* Sets of dtypes, and single elements of any dtype. */
#ifndef WN_CORE_DTYPE_H
#define WN_CORE_DTYPE_H

#include "core/common.h"

#define WN_DTYPE_COUNT (WN_BOOL + 1)

typedef uint32_t wn_dtype_set;

#define WN_DTYPE_BIT(dtype) ((wn_dtype_set)1 << (dtype))
#define WN_DTYPES_F32 WN_DTYPE_BIT(WN_F32)
#define WN_DTYPES_FLOAT (WN_DTYPES_F32 | WN_DTYPE_BIT(WN_F64))
#define WN_DTYPES_INDEX (WN_DTYPE_BIT(WN_I32) | WN_DTYPE_BIT(WN_I64))
#define WN_DTYPES_INT (WN_DTYPES_INDEX | WN_DTYPE_BIT(WN_I8) | WN_DTYPE_BIT(WN_U8) | WN_DTYPE_BIT(WN_I16))
#define WN_DTYPES_BOOL WN_DTYPE_BIT(WN_BOOL)
#define WN_DTYPES_REAL (WN_DTYPES_FLOAT | WN_DTYPES_INT)
#define WN_DTYPES_ALL (WN_DTYPES_REAL | WN_DTYPES_BOOL)

static inline bool wn_dtype_in(wn_dtype dtype, wn_dtype_set set) {
    return (unsigned)dtype < WN_DTYPE_COUNT && (set & WN_DTYPE_BIT(dtype)) != 0;
}

static inline bool wn_dtype_is_float(wn_dtype dtype) {
    return wn_dtype_in(dtype, WN_DTYPES_FLOAT);
}

/* WN_DTYPE_NONE if the `length` bytes name no dtype. */
wn_dtype wn_dtype_named(const char *name, size_t length);

/* Element `index` of an array at any alignment. Floats become integers by truncation, saturating at the ends of i64,
 * and NaN gives 0. Integers narrow by wrapping. All that is not 0 is true. */
double wn_load_float(wn_dtype dtype, const void *data, int64_t index);
int64_t wn_load_int(wn_dtype dtype, const void *data, int64_t index);
void wn_store_float(wn_dtype dtype, void *data, int64_t index, double value);
void wn_store_int(wn_dtype dtype, void *data, int64_t index, int64_t value);

#endif
