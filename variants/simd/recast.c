#include "variants/simd/recast.h"

#include <math.h>

typedef void recast_loop(const void *source, void *target, int64_t count);

static void one_by_one(wn_dtype from, const void *source, wn_dtype to, void *target, int64_t count) {
    for (int64_t i = 0; i < count; i++)
        wn_convert(from, source, i, to, target, i);
}

#define LOOP(name, from_type, to_type, result)                                                                         \
    static void name(const void *source, void *target, int64_t count) {                                                \
        EACH (i, count) {                                                                                              \
            const from_type x = ((const from_type *)source)[i];                                                        \
            ((to_type *)target)[i] = (to_type)(result);                                                                \
        }                                                                                                              \
    }

LOOP(i32_to_i64, int32_t, int64_t, x)
LOOP(u32_to_i64, uint32_t, int64_t, x)
LOOP(i32_to_f64, int32_t, double, x)
LOOP(i64_to_i64, int64_t, int64_t, x)
LOOP(i64_to_i32, int64_t, int32_t, x)
LOOP(i64_to_f32, int64_t, float, x)
LOOP(i64_to_f64, int64_t, double, x)
LOOP(i64_to_bool, int64_t, uint8_t, x != 0)
LOOP(f64_to_bool, double, uint8_t, x != 0)

/* C converts only the floats that the integer can hold, so a run with any other goes the slow way. */
#define TRUNCATING_LOOP(name, from_type, from, to_type, to, limit)                                                     \
    LOOP(name##_in_range, from_type, to_type, x)                                                                       \
    static void name(const void *source, void *target, int64_t count) {                                                \
        const from_type *x = source;                                                                                   \
        int inside = 1;                                                                                                \
        _Pragma("omp simd reduction(& : inside)") for (int64_t i = 0; i < count; i++) inside &=                        \
            (x[i] >= -(limit)) & (x[i] < (limit));                                                                     \
        if (inside)                                                                                                    \
            name##_in_range(source, target, count);                                                                    \
        else                                                                                                           \
            one_by_one(from, source, to, target, count);                                                               \
    }

TRUNCATING_LOOP(f32_to_i32, float, WN_F32, int32_t, WN_I32, 0x1p31F)
TRUNCATING_LOOP(f64_to_i32, double, WN_F64, int32_t, WN_I32, 0x1p31)
TRUNCATING_LOOP(f64_to_i64, double, WN_F64, int64_t, WN_I64, 0x1p63)

/* On the way to a narrower float, these two round to odd: they truncate, and set the last bit if that lost anything.
 * The second rounding then gives what a single one would. */

WN_INLINE uint32_t odd_f32(double x) {
    const float nearest = (float)x;
    uint32_t bits;
    memcpy(&bits, &nearest, sizeof bits);
    const uint32_t above = fabs((double)nearest) > fabs(x), below = fabs((double)nearest) < fabs(x);
    return (bits - above) | above | below;
}

WN_INLINE int64_t odd_f64(int64_t x) {
    const bool fits = x >= -(INT64_C(1) << 53) && x <= INT64_C(1) << 53;
    return fits || (x & 0x7ff) == 0 ? x : (x & ~INT64_C(0x7ff)) | 0x800;
}

LOOP(f64_to_odd_f32, double, uint32_t, odd_f32(x))
LOOP(i64_to_odd_f64, int64_t, double, odd_f64(x))

/* The first leg of a conversion. Without a loop, convert.h does it. */
typedef struct leg {
    wn_dtype to;
    recast_loop *loop;
} leg;

#define WRAPPED_I32 (WN_DTYPES_WITHIN_I32 | WN_DTYPE_BIT(WN_U32))

/* The narrow floats that reach integers which f32 would round. */
#define LONG_RANGE (WN_DTYPE_BIT(WN_BF16) | WN_DTYPE_BIT(WN_F8E8M0))

static leg from_f32(wn_dtype to) {
    if (wn_dtype_is_float(to) || to == WN_BOOL)
        return (leg){to};
    return wn_dtype_in(to, WRAPPED_I32) ? (leg){WN_I32, f32_to_i32} : (leg){WN_F64};
}

static leg from_f64(wn_dtype to) {
    if (wn_dtype_is_float(to))
        return (leg){WN_F32, to == WN_F32 ? NULL : f64_to_odd_f32};
    if (to == WN_BOOL)
        return (leg){to, f64_to_bool};
    if (wn_dtype_in(to, WRAPPED_I32))
        return (leg){WN_I32, f64_to_i32};
    return to == WN_U64 ? (leg){to} : (leg){WN_I64, f64_to_i64};
}

static leg from_i32(wn_dtype to) {
    if (wn_dtype_is_float(to))
        return to == WN_F64 || wn_dtype_in(to, LONG_RANGE) ? (leg){WN_F64, i32_to_f64} : (leg){WN_F32};
    return (leg){to, wn_dtype_in(to, WRAPPED_I32) ? NULL : i32_to_i64};
}

static leg from_i64(wn_dtype to) {
    if (to == WN_F64 || wn_dtype_in(to, LONG_RANGE))
        return (leg){WN_F64, to == WN_F64 ? i64_to_f64 : i64_to_odd_f64};
    if (wn_dtype_is_float(to))
        return (leg){WN_F32, i64_to_f32};
    if (to == WN_BOOL)
        return (leg){to, i64_to_bool};
    return wn_dtype_in(to, WRAPPED_I32) ? (leg){WN_I32, i64_to_i32} : (leg){to, to == WN_I48 ? NULL : i64_to_i64};
}

static leg first_leg(wn_dtype from, wn_dtype to) {
    switch (from) {
    case WN_F32: return from_f32(to);
    case WN_F64: return from_f64(to);
    case WN_I32: return from_i32(to);
    case WN_I48:
    case WN_I64: return from_i64(to);
    case WN_U64: return wn_dtype_is_float(to) ? (leg){to} : from_i64(to);
    case WN_U32: return (leg){WN_I64, u32_to_i64};
    default: return (leg){wn_dtype_is_float(from) || wn_dtype_is_float(to) ? WN_F32 : WN_I32};
    }
}

static void run_leg(wn_dtype from, const void *source, leg next, void *target, int64_t count) {
    if (next.loop)
        next.loop(source, target, count);
    else if (next.to == WN_F32)
        wn_to_f32(from, source, target, count);
    else if (from == WN_F32)
        wn_from_f32(next.to, source, target, count);
    else if (next.to == WN_I32)
        wn_to_i32(from, source, target, count);
    else if (from == WN_I32)
        wn_from_i32(next.to, source, target, count);
    else
        one_by_one(from, source, next.to, target, count);
}

void wn_recast(wn_dtype from, const void *source, wn_dtype to, void *target, int64_t count) {
    _Alignas(WN_ALIGNMENT) int64_t between[2][WN_LONGEST_RECAST];
    if (from == to)
        memcpy(target, source, (size_t)count * wn_dtype_size(to));
    for (int turn = 0; from != to; turn ^= 1) {
        const leg next = first_leg(from, to);
        run_leg(from, source, next, next.to == to ? target : between[turn], count);
        from = next.to;
        source = between[turn];
    }
}

/* Most ISAs convert between floats and 64-bit integers one at a time. */
double wn_recast_cycles(wn_dtype from, wn_dtype to) {
    double cycles = 0;
    while (from != to) {
        const leg next = first_leg(from, to);
        const bool crosses = wn_dtype_is_float(from) != wn_dtype_is_float(next.to);
        if (!next.loop)
            cycles += fmax(wn_convert_cycles(from), wn_convert_cycles(next.to));
        else
            cycles += 3.0 / LANES + (crosses && wn_dtype_size(wn_dtype_is_float(from) ? next.to : from) == 8);
        from = next.to;
    }
    return cycles;
}
