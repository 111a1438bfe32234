/* Sets of dtypes, their limits, and single elements of any dtype. */
#ifndef WN_CORE_DTYPE_H
#define WN_CORE_DTYPE_H

#include "core/common.h"

#define WN_DTYPE_COUNT (WN_F4E2M1 + 1)

#define WN_DTYPES_FP8 (WN_DTYPE_BIT(WN_F8E4M3) | WN_DTYPE_BIT(WN_F8E5M2))
#define WN_DTYPES_RARE_FLOAT                                                                                           \
    (WN_DTYPE_BIT(WN_F8E4M3FNUZ) | WN_DTYPE_BIT(WN_F8E5M2FNUZ) | WN_DTYPE_BIT(WN_F8E8M0) | WN_DTYPE_BIT(WN_F6E2M3) |   \
     WN_DTYPE_BIT(WN_F6E3M2) | WN_DTYPE_BIT(WN_F4E2M1))
#define WN_DTYPES_ANY_FLOAT (WN_DTYPES_FLOAT | WN_DTYPES_FP8 | WN_DTYPES_RARE_FLOAT)

#define WN_DTYPES_INDEX (WN_DTYPE_BIT(WN_I32) | WN_DTYPE_BIT(WN_I64))
#define WN_DTYPES_SIGNED (WN_DTYPES_INDEX | WN_DTYPE_BIT(WN_I8) | WN_DTYPE_BIT(WN_I16))
#define WN_DTYPES_UNSIGNED (WN_DTYPE_BIT(WN_U8) | WN_DTYPE_BIT(WN_U16) | WN_DTYPE_BIT(WN_U32) | WN_DTYPE_BIT(WN_U64))
#define WN_DTYPES_INT (WN_DTYPES_SIGNED | WN_DTYPES_UNSIGNED)
#define WN_DTYPES_SMALL_INT                                                                                            \
    (WN_DTYPE_BIT(WN_I4) | WN_DTYPE_BIT(WN_U4) | WN_DTYPE_BIT(WN_I3) | WN_DTYPE_BIT(WN_I2) | WN_DTYPE_BIT(WN_U2))
#define WN_DTYPES_ANY_INT (WN_DTYPES_INT | WN_DTYPES_SMALL_INT | WN_DTYPE_BIT(WN_I48))

#define WN_DTYPES_BOOL WN_DTYPE_BIT(WN_BOOL)
#define WN_DTYPES_REAL (WN_DTYPES_FLOAT | WN_DTYPES_INT)
#define WN_DTYPES_ALL (WN_DTYPES_ANY_FLOAT | WN_DTYPES_ANY_INT | WN_DTYPES_BOOL)

static inline bool wn_dtype_in(wn_dtype dtype, wn_dtype_set set) {
    return (unsigned)dtype < WN_DTYPE_COUNT && (set & WN_DTYPE_BIT(dtype)) != 0;
}

static inline bool wn_dtype_is_float(wn_dtype dtype) {
    return wn_dtype_in(dtype, WN_DTYPES_ANY_FLOAT);
}

/* Of integers: bool counts as unsigned. */
static inline bool wn_dtype_is_unsigned(wn_dtype dtype) {
    return wn_dtype_in(dtype, WN_DTYPES_UNSIGNED | WN_DTYPES_BOOL | WN_DTYPE_BIT(WN_U4) | WN_DTYPE_BIT(WN_U2));
}

/* WN_DTYPE_NONE if the `length` bytes name no dtype. */
wn_dtype wn_dtype_named(const char *name, size_t length);

/* The bits that count, such as 48 for i48 and 1 for bool. */
int wn_dtype_bits(wn_dtype dtype);

/* The range of an integer dtype or bool. The highest u64 is given as its bits, which read as -1. */
int64_t wn_dtype_lowest(wn_dtype dtype);
int64_t wn_dtype_highest(wn_dtype dtype);

/* Of a float dtype: its largest finite number, and its spacing just above 1. */
double wn_dtype_largest(wn_dtype dtype);
double wn_dtype_epsilon(wn_dtype dtype);

/* The nearest value of a float dtype, as wn_store_float would store it. */
double wn_round_to(wn_dtype dtype, double value);

/* Element `index` of an array at any alignment.
 * - Floats round once, to nearest even. One that is too large becomes an infinity, or NaN where the dtype has none, or
 *   the largest number where it has neither. Such a dtype takes NaN as -0.
 * - Floats become integers by truncation, saturating at the ends of i64 (or the top of u64), and NaN gives 0.
 * - Integers narrow by wrapping. An int64_t holds a u64 as its bits; wn_store_int takes its argument as signed.
 * - All that is not 0 is true. */
double wn_load_float(wn_dtype dtype, const void *data, int64_t index);
int64_t wn_load_int(wn_dtype dtype, const void *data, int64_t index);
void wn_store_float(wn_dtype dtype, void *data, int64_t index, double value);
void wn_store_int(wn_dtype dtype, void *data, int64_t index, int64_t value);

/* Copies one element to another dtype by those rules. Unlike a load and a store, it never rounds twice. */
void wn_convert(wn_dtype from, const void *source, int64_t source_index, wn_dtype to, void *target,
                int64_t target_index);

#endif
