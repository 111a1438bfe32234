/* Asking for memory before it is needed. Addresses are integers here, because they may lie in no object. */
#ifndef WN_VARIANTS_SIMD_FETCH_H
#define WN_VARIANTS_SIMD_FETCH_H

#include "variants/simd/vector.h"

/* NOLINTBEGIN(performance-no-int-to-ptr) */

/* What lies `distance` floats on, into the first cache. */
WN_INLINE void wn_fetch_near(const float *address, int64_t distance) {
    __builtin_prefetch((const void *)((uintptr_t)address + (uintptr_t)distance * sizeof(float)), 0, 3);
}

/* The same into the second cache. */
WN_INLINE void wn_fetch(const float *address, int64_t distance) {
    __builtin_prefetch((const void *)((uintptr_t)address + (uintptr_t)distance * sizeof(float)), 0, 2);
}

/* Memory that a loop fetches into the second cache, a little in each turn. */
typedef struct wn_lookahead {
    uintptr_t address, step;
} wn_lookahead;

/* Spreads the bytes over so many turns, as far as that goes. */
static inline wn_lookahead wn_look_ahead(const void *address, int64_t bytes, int64_t turns) {
    return (wn_lookahead){(uintptr_t)address, (uintptr_t)wn_min(wn_ceil_div(bytes, turns), WN_ALIGNMENT)};
}

WN_INLINE void wn_fetch_ahead(wn_lookahead *ahead) {
    __builtin_prefetch((const void *)ahead->address, 0, 2);
    ahead->address += ahead->step;
}

/* NOLINTEND(performance-no-int-to-ptr) */

#endif
