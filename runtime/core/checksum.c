/* Written from the algorithm's specification, since the runtime builds with nothing but a compiler. */
#include "core/checksum.h"

#define PRIME_1 UINT64_C(0x9e3779b185ebca87)
#define PRIME_2 UINT64_C(0xc2b2ae3d27d4eb4f)
#define PRIME_3 UINT64_C(0x165667b19e3779f9)
#define PRIME_4 UINT64_C(0x85ebca77c2b2ae63)
#define PRIME_5 UINT64_C(0x27d4eb2f165667c5)

enum { STRIPE = 32 };

static uint64_t rotated(uint64_t value, int bits) {
    return value << bits | value >> (64 - bits);
}

static uint64_t absorb(uint64_t lane, uint64_t word) {
    return rotated(lane + word * PRIME_2, 31) * PRIME_1;
}

static uint64_t hash_stripes(uint64_t seed, const unsigned char *at, size_t count) {
    uint64_t a = seed + PRIME_1 + PRIME_2, b = seed + PRIME_2, c = seed, d = seed - PRIME_1;
    for (; count > 0; count--, at += STRIPE) {
        a = absorb(a, wn_read_u64(at));
        b = absorb(b, wn_read_u64(at + 8));
        c = absorb(c, wn_read_u64(at + 16));
        d = absorb(d, wn_read_u64(at + 24));
    }
    const uint64_t lanes[] = {a, b, c, d};
    uint64_t hash = rotated(a, 1) + rotated(b, 7) + rotated(c, 12) + rotated(d, 18);
    for (size_t i = 0; i < WN_COUNT(lanes); i++)
        hash = (hash ^ absorb(0, lanes[i])) * PRIME_1 + PRIME_4;
    return hash;
}

uint64_t wn_xxh64(uint64_t seed, const void *data, size_t bytes) {
    uint64_t hash = (bytes >= STRIPE ? hash_stripes(seed, data, bytes / STRIPE) : seed + PRIME_5) + bytes;
    size_t left = bytes % STRIPE;
    const unsigned char *at = (const unsigned char *)data + (bytes - left);
    for (; left >= 8; left -= 8, at += 8)
        hash = rotated(hash ^ absorb(0, wn_read_u64(at)), 27) * PRIME_1 + PRIME_4;
    for (; left >= 4; left -= 4, at += 4)
        hash = rotated(hash ^ wn_read_u32(at) * PRIME_1, 23) * PRIME_2 + PRIME_3;
    for (; left > 0; left--, at++)
        hash = rotated(hash ^ *at * PRIME_5, 11) * PRIME_1;
    hash = (hash ^ hash >> 33) * PRIME_2;
    hash = (hash ^ hash >> 29) * PRIME_3;
    return hash ^ hash >> 32;
}
