/* Seeded random numbers, the same on every target (SplitMix64). */
#ifndef WN_CORE_RANDOM_H
#define WN_CORE_RANDOM_H

#include "core/common.h"

typedef struct wn_random {
    uint64_t state;
} wn_random;

static inline uint64_t wn_random_bits(wn_random *random) {
    uint64_t bits = random->state += UINT64_C(0x9e3779b97f4a7c15);
    bits = (bits ^ (bits >> 30)) * UINT64_C(0xbf58476d1ce4e5b9);
    bits = (bits ^ (bits >> 27)) * UINT64_C(0x94d049bb133111eb);
    return bits ^ (bits >> 31);
}

/* From low to high, both included. */
static inline int64_t wn_random_int(wn_random *random, int64_t low, int64_t high) {
    return low + (int64_t)(wn_random_bits(random) % (uint64_t)(high - low + 1));
}

static inline double wn_random_float(wn_random *random, double low, double high) {
    return low + (high - low) * (double)(wn_random_bits(random) >> 11) * 0x1p-53;
}

#endif
