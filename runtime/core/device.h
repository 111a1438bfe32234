/* What a device is: its CPU model, instruction sets and caches, with its board and top frequency where they are known,
 * and never its host name. */
#ifndef WN_CORE_DEVICE_H
#define WN_CORE_DEVICE_H

#include "core/text.h"

typedef uint64_t wn_features;

#define WN_FEATURE_AVX2 ((wn_features)1 << 0)   /* with FMA */
#define WN_FEATURE_AVX512 ((wn_features)1 << 1) /* F, BW, DQ and VL */
#define WN_FEATURE_NEON ((wn_features)1 << 2)

typedef struct wn_device {
    char id[17]; /* the other fields in short, in hex: results are stored under it */
    char architecture[16];
    char cpu[96];
    wn_features features;
    int64_t cache_bytes[3]; /* data caches of the fastest kind of core, level 1 first; 0 where absent or unknown */
    char board[96];         /* empty where unknown */
    int top_mhz;            /* 0 where unknown */
} wn_device;

/* Describes the machine that this runs on. */
void wn_device_detect(wn_device *device);

/* The largest cache, or a modest guess where none is known. */
int64_t wn_device_last_cache(const wn_device *device);

/* Prints "avx2,avx512". */
void wn_print_features(wn_text *text, wn_features features);

#endif
