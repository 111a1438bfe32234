/* XXH64, for data that is too long for wn_hash. */
#ifndef WN_CORE_CHECKSUM_H
#define WN_CORE_CHECKSUM_H

#include "core/common.h"

/* The same on every target, and at any alignment. */
uint64_t wn_xxh64(uint64_t seed, const void *data, size_t bytes);

/* Little-endian numbers at any alignment. */
static inline uint32_t wn_read_u32(const unsigned char *at) {
    return (uint32_t)at[0] | (uint32_t)at[1] << 8 | (uint32_t)at[2] << 16 | (uint32_t)at[3] << 24;
}

static inline uint64_t wn_read_u64(const unsigned char *at) {
    return wn_read_u32(at) | (uint64_t)wn_read_u32(at + 4) << 32;
}

#endif
