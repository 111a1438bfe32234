/* Threefry-2x32 with 20 rounds (Salmon and others, "Parallel random numbers: as easy as 1, 2, 3"): 64 random bits from
 * a key and a counter, with nothing but additions, rotations and XOR. */
#ifndef WN_OPS_THREEFRY_H
#define WN_OPS_THREEFRY_H

#include "core/common.h"

/* The inputs and attributes of the op "random". */
enum { WN_RANDOM_SCALE, WN_RANDOM_OFFSET, WN_RANDOM_KEY, WN_RANDOM_OUTPUT };
enum { WN_RANDOM_SHAPE, WN_RANDOM_NORMAL };

/* Defines a function over uint32_t, or over vectors of it. x holds the counter's low and high word, then the result. */
#define WN_DEFINE_THREEFRY(name, word)                                                                                 \
    static inline __attribute__((always_inline)) void name(uint64_t key, word x[2]) {                                  \
        static const int turns[] = {13, 15, 26, 6, 17, 29, 16, 24};                                                    \
        const uint32_t keys[] = {(uint32_t)key, (uint32_t)(key >> 32), (uint32_t)(key ^ key >> 32) ^ 0x1bd11bdaU};     \
        x[0] += keys[0];                                                                                               \
        x[1] += keys[1];                                                                                               \
        _Pragma("GCC unroll 20") for (uint32_t turn = 0; turn < 20; turn++) {                                          \
            x[0] += x[1];                                                                                              \
            x[1] = (x[1] << turns[turn % 8] | x[1] >> (32 - turns[turn % 8])) ^ x[0];                                  \
            if (turn % 4 == 3) {                                                                                       \
                x[0] += keys[(turn / 4 + 1) % 3];                                                                      \
                x[1] += keys[(turn / 4 + 2) % 3] + turn / 4 + 1;                                                       \
            }                                                                                                          \
        }                                                                                                              \
    }

#endif
