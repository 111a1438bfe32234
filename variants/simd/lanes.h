/* Vectors of raw bits, for kernels that are written once for elements of 1, 2, 4 and 8 bytes. `size` is that of an
 * element, and callers pass constants for it. */
#ifndef WN_VARIANTS_SIMD_LANES_H
#define WN_VARIANTS_SIMD_LANES_H

#include "variants/simd/fold.h"

#define LANES_BYTES (4 * LANES)

typedef vu32 vbits;

#define LANES_OF(type) type __attribute__((vector_size(LANES_BYTES)))
typedef LANES_OF(int8_t) lanes_i8;
typedef LANES_OF(uint8_t) lanes_u8;
typedef LANES_OF(int16_t) lanes_i16;
typedef LANES_OF(uint16_t) lanes_u16;
typedef LANES_OF(int64_t) lanes_i64;
typedef LANES_OF(uint64_t) lanes_u64;
typedef LANES_OF(double) lanes_f64;

/* As many elements of 4 bytes as a vector has of 8. */
typedef int32_t lanes_half_i32 __attribute__((vector_size(LANES_BYTES / 2)));
typedef float lanes_half_f32 __attribute__((vector_size(LANES_BYTES / 2)));

/* Calls a template with the size as a constant first argument. */
#define LANES_BY_SIZE(size, function, ...)                                                                             \
    ((size) == 1   ? function(1, __VA_ARGS__)                                                                          \
     : (size) == 2 ? function(2, __VA_ARGS__)                                                                          \
     : (size) == 4 ? function(4, __VA_ARGS__)                                                                          \
                   : function(8, __VA_ARGS__))

WN_INLINE vbits lanes_splat(int64_t size, int64_t value) {
    if (size == 8)
        return (vbits)((lanes_i64){0} + value);
    return (vbits){0} + (size == 1   ? (uint8_t)value * 0x01010101U
                         : size == 2 ? (uint16_t)value * 0x00010001U
                                     : (uint32_t)value);
}

/* With its sign extended. */
WN_INLINE int64_t lanes_get(int64_t size, vbits x, int64_t lane) {
    return size == 1   ? (int64_t)((lanes_i8)x)[lane]
           : size == 2 ? ((lanes_i16)x)[lane]
           : size == 4 ? ((vi32)x)[lane]
                       : ((lanes_i64)x)[lane];
}

WN_INLINE vbits lanes_load(const void *from) {
    vbits value;
    memcpy(&value, from, sizeof value);
    return value;
}

WN_INLINE void lanes_store(void *to, vbits value) {
    memcpy(to, &value, sizeof value);
}

/* These take any count from 1, and move at most a whole vector. The other lanes load as 0. */
WN_INLINE vbits lanes_load_some(int64_t size, const void *from, int64_t count) {
    if (count * size >= LANES_BYTES)
        return lanes_load(from);
    if (size >= 4)
        return (vbits)vf32_load_first(from, count * size / 4);
    vbits value = {0};
    memcpy(&value, from, (size_t)(count * size));
    return value;
}

WN_INLINE void lanes_store_some(int64_t size, void *to, vbits value, int64_t count) {
    if (count * size >= LANES_BYTES)
        lanes_store(to, value);
    else if (size >= 4)
        vf32_store_first(to, (vf32)value, count * size / 4);
    else
        memcpy(to, &(vbits[]){value}, (size_t)(count * size));
}

/* Masks have all bits of a lane set where they hold. */

WN_INLINE vbits lanes_first(int64_t size, int64_t count) {
    static const int64_t window[16] = {-1, -1, -1, -1, -1, -1, -1, -1};
    return lanes_load((const char *)&window[8] - wn_min(count * size, LANES_BYTES));
}

WN_INLINE vbits lanes_greater(int64_t size, vbits a, vbits b) {
    return size == 1   ? (vbits)((lanes_i8)a > (lanes_i8)b)
           : size == 2 ? (vbits)((lanes_i16)a > (lanes_i16)b)
           : size == 4 ? (vbits)((vi32)a > (vi32)b)
                       : (vbits)((lanes_i64)a > (lanes_i64)b);
}

WN_INLINE vbits lanes_equal(int64_t size, vbits a, vbits b) {
    return size == 1   ? (vbits)((lanes_i8)a == (lanes_i8)b)
           : size == 2 ? (vbits)((lanes_i16)a == (lanes_i16)b)
           : size == 4 ? (vbits)(a == b)
                       : (vbits)((lanes_i64)a == (lanes_i64)b);
}

WN_INLINE vbits lanes_select(vbits mask, vbits where_set, vbits elsewhere) {
    return (where_set & mask) | (elsewhere & ~mask);
}

/* Integers wrap, and are signed for the maximum. The real ops take f32 and f64. */
typedef enum lanes_op { LANES_ADD, LANES_MUL, LANES_MAX, LANES_REAL_ADD, LANES_REAL_MUL, LANES_OR } lanes_op;

#define LANES_AS_INTEGERS(size, a, operator, b)                                                                        \
    ((size) == 1   ? (vbits)((lanes_u8)(a) operator(lanes_u8)(b))                                                      \
     : (size) == 2 ? (vbits)((lanes_u16)(a) operator(lanes_u16)(b))                                                    \
     : (size) == 4 ? (a) operator(b)                                                                                   \
                   : (vbits)((lanes_u64)(a) operator(lanes_u64)(b)))

WN_INLINE vbits lanes_combine(lanes_op op, int64_t size, vbits a, vbits b) {
    switch (op) {
    case LANES_ADD: return LANES_AS_INTEGERS(size, a, +, b);
    case LANES_MUL: return LANES_AS_INTEGERS(size, a, *, b);
    case LANES_MAX: return lanes_select(lanes_greater(size, a, b), a, b);
    case LANES_REAL_ADD: return size == 4 ? (vbits)((vf32)a + (vf32)b) : (vbits)((lanes_f64)a + (lanes_f64)b);
    case LANES_REAL_MUL: return size == 4 ? (vbits)((vf32)a * (vf32)b) : (vbits)((lanes_f64)a * (lanes_f64)b);
    default: return a | b;
    }
}

/* What changes nothing that it is combined with. */
WN_INLINE vbits lanes_neutral(lanes_op op, int64_t size) {
    if (op == LANES_REAL_MUL)
        return size == 4 ? (vbits)vf32_splat(1) : (vbits)((lanes_f64){0} + 1);
    return lanes_splat(size, op == LANES_MAX ? ~(INT64_MAX >> (64 - 8 * size)) : op == LANES_MUL);
}

/* Combines all lanes into the first. */
WN_INLINE vbits lanes_fold(lanes_op op, int64_t size, vbits x) {
    if (LANES > 8)
        x = lanes_combine(op, size, x, WN_SWAPPED(x, 8));
    if (LANES > 4)
        x = lanes_combine(op, size, x, WN_SWAPPED(x, 4));
    x = lanes_combine(op, size, x, WN_SWAPPED(x, 2));
    if (size < 8)
        x = lanes_combine(op, size, x, WN_SWAPPED(x, 1));
    if (size < 4)
        x = lanes_combine(op, size, x, x >> 16);
    return size < 2 ? lanes_combine(op, size, x, x >> 8) : x;
}

WN_INLINE bool lanes_any(vbits mask) {
    return lanes_get(8, lanes_fold(LANES_OR, 8, mask), 0) != 0;
}

/* Writes a row of at least one byte at any alignment, in pieces of which the last overlaps the one before. With a step
 * of 1 it copies; with a step of 0, `from` is a vector of equal elements, which it repeats. */
WN_INLINE void lanes_write_row(char *to, const char *from, int64_t step, int64_t bytes) {
    if (bytes >= LANES_BYTES) {
        for (int64_t i = 0; i + LANES_BYTES < bytes; i += LANES_BYTES)
            lanes_store(to + i, lanes_load(from + i * step));
        lanes_store(to + bytes - LANES_BYTES, lanes_load(from + (bytes - LANES_BYTES) * step));
        return;
    }
    WN_FOR_UNROLLED (halvings, 6) {
        const int64_t piece = 32 >> halvings;
        if (piece < LANES_BYTES && bytes >= piece) {
            memcpy(to, from, (size_t)piece);
            memcpy(to + bytes - piece, from + (bytes - piece) * step, (size_t)piece);
            return;
        }
    }
}

/* The C library copies long rows faster: it aligns its stores, and knows the CPU. */
WN_INLINE void lanes_copy_row(char *to, const char *from, int64_t bytes) {
    if (bytes >= 1024)
        memcpy(to, from, (size_t)bytes);
    else
        lanes_write_row(to, from, 1, bytes);
}

/* A vector of copies of one element. */
WN_INLINE vbits lanes_repeated(int64_t size, const void *element) {
    int64_t value = 0;
    memcpy(&value, element, (size_t)size);
    return lanes_splat(size, value);
}

/* For estimates: how many vectors hold `count` elements. A partial one costs more. */
static inline double lanes_vector_count(wn_dtype dtype, int64_t count) {
    const int64_t bytes = count * (int64_t)wn_dtype_size(dtype);
    return (double)wn_ceil_div(bytes, LANES_BYTES) + (bytes % LANES_BYTES != 0);
}

#endif
