/* A vector of one compute type. The headers in this folder are written once over it, and a source chooses the type by
 * defining VEC_F64, VEC_I32, VEC_I64 or VEC_U64 before it includes them. Otherwise it is f32. */
#ifndef WN_VARIANTS_SIMD_TYPED_VEC_H
#define WN_VARIANTS_SIMD_TYPED_VEC_H

#include "variants/simd/vector.h"

#if defined(VEC_F64)
typedef double vec_lane;
#define VEC_NAME f64
#define VEC_DTYPE WN_F64
#define VEC_BITS 64
#elif defined(VEC_I32)
typedef int32_t vec_lane;
#define VEC_NAME i32
#define VEC_DTYPE WN_I32
#define VEC_BITS 32
#elif defined(VEC_I64)
typedef int64_t vec_lane;
#define VEC_NAME i64
#define VEC_DTYPE WN_I64
#define VEC_BITS 64
#elif defined(VEC_U64)
typedef uint64_t vec_lane;
#define VEC_NAME u64
#define VEC_DTYPE WN_U64
#define VEC_BITS 64
#else
#define VEC_F32
typedef float vec_lane;
#define VEC_NAME f32
#define VEC_DTYPE WN_F32
#define VEC_BITS 32
#endif

#if VEC_BITS == 32
#define VEC_BY_WIDTH(narrow, wide) narrow
#else
#define VEC_BY_WIDTH(narrow, wide) wide
#endif

#define VEC_LANES (LANES * 32 / VEC_BITS)

typedef vec_lane vec __attribute__((vector_size(sizeof(vf32))));
typedef VEC_BY_WIDTH(int32_t, int64_t) vec_mask __attribute__((vector_size(sizeof(vf32))));
typedef VEC_BY_WIDTH(uint32_t, uint64_t) vec_bits __attribute__((vector_size(sizeof(vf32))));

WN_INLINE vec vec_splat(vec_lane value) {
    return value - (vec){0};
}

WN_INLINE vec vec_load(const vec_lane *from) {
    return (vec)vf32_load((const float *)from);
}

WN_INLINE void vec_store(vec_lane *to, vec value) {
    vf32_store((float *)to, (vf32)value);
}

/* These move fewer elements than a vector has. The other lanes load as 0. */
WN_INLINE vec vec_load_first(const vec_lane *from, int64_t count) {
    return (vec)vf32_load_first((const float *)from, count * (VEC_BITS / 32));
}

WN_INLINE void vec_store_first(vec_lane *to, vec value, int64_t count) {
    vf32_store_first((float *)to, (vf32)value, count * (VEC_BITS / 32));
}

/* These take any count from 1, and move at most a whole vector. */
WN_INLINE vec vec_load_some(const vec_lane *from, int64_t count) {
    return (vec)vf32_load_some((const float *)from, count * (VEC_BITS / 32));
}

WN_INLINE void vec_store_some(vec_lane *to, vec value, int64_t count) {
    vf32_store_some((float *)to, (vf32)value, count * (VEC_BITS / 32));
}

WN_INLINE vec vec_select(vec_mask mask, vec where_set, vec elsewhere) {
    return (vec)(((vec_mask)where_set & mask) | ((vec_mask)elsewhere & ~mask));
}

/* The value where the mask is set, and 0 elsewhere. */
WN_INLINE vec vec_where(vec_mask mask, vec value) {
    return (vec)((vec_mask)value & mask);
}

WN_INLINE bool vec_any(vec_mask mask) {
    return vf32_any((vf32)mask);
}

#endif
