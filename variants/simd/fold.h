/* Combining lanes, and long runs of values, into one. */
#ifndef WN_VARIANTS_SIMD_FOLD_H
#define WN_VARIANTS_SIMD_FOLD_H

#include "variants/simd/vector.h"

/* Swaps each lane with the one `distance` away, which is a power of two. */
#define WN_LANES_4(first, distance)                                                                                    \
    ((first) ^ (distance)) % LANES, (((first) + 1) ^ (distance)) % LANES, (((first) + 2) ^ (distance)) % LANES,        \
        (((first) + 3) ^ (distance)) % LANES
#if LANES == 4
#define WN_SWAPPED(x, d) __builtin_shufflevector(x, x, WN_LANES_4(0, d))
#elif LANES == 8
#define WN_SWAPPED(x, d) __builtin_shufflevector(x, x, WN_LANES_4(0, d), WN_LANES_4(4, d))
#else
#define WN_SWAPPED(x, d)                                                                                               \
    __builtin_shufflevector(x, x, WN_LANES_4(0, d), WN_LANES_4(4, d), WN_LANES_4(8, d), WN_LANES_4(12, d))
#endif

/* Combines all lanes, and leaves the result in each. */
WN_INLINE vf32 vf32_fold(vf32_operator *combine, vf32 x) {
    if (LANES > 8)
        x = combine(x, WN_SWAPPED(x, 8));
    if (LANES > 4)
        x = combine(x, WN_SWAPPED(x, 4));
    x = combine(x, WN_SWAPPED(x, 2));
    return combine(x, WN_SWAPPED(x, 1));
}

/* A long sum of terms of one sign drifts if it has one accumulator. So an accumulator takes at most this many, and the
 * partial results go through a cascade, which combines them in pairs like the carries of a binary counter. */
#define WN_RUN_TERMS 64

typedef struct wn_cascade {
    vf32 levels[40];
    uint64_t count; /* start it at 0; nothing else needs a value */
} wn_cascade;

WN_INLINE void wn_cascade_add(vf32_operator *combine, wn_cascade *cascade, vf32 partial) {
    int level = 0;
    for (; cascade->count >> level & 1; level++)
        partial = combine(cascade->levels[level], partial);
    cascade->levels[level] = partial;
    cascade->count++;
}

/* Combines all that was added with one last partial result. */
WN_INLINE vf32 wn_cascade_total(vf32_operator *combine, const wn_cascade *cascade, vf32 last) {
    for (uint64_t left = cascade->count; left; left &= left - 1)
        last = combine(cascade->levels[__builtin_ctzll(left)], last);
    return last;
}

/* Makes a term of x and a value that is the same for all. */
typedef vf32 vf32_term(vf32 x, vf32 fixed);

WN_INLINE vf32 vf32_itself(vf32 x, vf32 fixed) {
    (void)fixed;
    return x;
}

/* Combines the terms of `count` neighbouring floats, and leaves the result in each lane. `neutral` changes nothing that
 * it is combined with. */
WN_INLINE vf32 vf32_fold_terms(vf32_operator *combine, float neutral, vf32_term *term, vf32 fixed, const float *x,
                               int64_t count) {
    wn_cascade cascade;
    cascade.count = 0;
    vf32 total = vf32_splat(neutral);
    int64_t i = 0;
    while (i + 4 * LANES <= count) {
        if (i > 0)
            wn_cascade_add(combine, &cascade, total);
        vf32 runs[4] = {vf32_splat(neutral), vf32_splat(neutral), vf32_splat(neutral), vf32_splat(neutral)};
        for (const int64_t end = wn_min(count, i + 4 * LANES * WN_RUN_TERMS); i + 4 * LANES <= end; i += 4 * LANES)
            WN_FOR_UNROLLED (v, 4)
                runs[v] = combine(runs[v], term(vf32_load(x + i + v * LANES), fixed));
        total = combine(combine(runs[0], runs[1]), combine(runs[2], runs[3]));
    }
    for (; i + LANES <= count; i += LANES)
        total = combine(total, term(vf32_load(x + i), fixed));
    if (i < count)
        total = combine(total, vf32_keep_first(term(vf32_load_first(x + i, count - i), fixed), count - i, neutral));
    return vf32_fold(combine, wn_cascade_total(combine, &cascade, total));
}

WN_INLINE vf32 vf32_fold_array(vf32_operator *combine, float neutral, const float *x, int64_t count) {
    return vf32_fold_terms(combine, neutral, vf32_itself, vf32_splat(0), x, count);
}

#endif
