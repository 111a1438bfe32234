/* Hands out the offsets of one block of memory, node by node, and takes them back when a value is dead. */
#ifndef WN_GRAPH_ARENA_H
#define WN_GRAPH_ARENA_H

#include "core/common.h"

/* Past this many gaps the smallest is forgotten, which bounds the time of each call. */
#define WN_ARENA_GAPS 128

typedef struct wn_extent {
    int64_t offset, bytes;
} wn_extent;

/* Starts as {0}. */
typedef struct wn_arena {
    int64_t bytes;
    int gap_count;
    wn_extent gaps[WN_ARENA_GAPS]; /* in the order in which they were given back */
} wn_arena;

/* Aligned to WN_ALIGNMENT. Prefers what was given back last, which is the likeliest to be in a cache. */
wn_extent wn_arena_take(wn_arena *arena, int64_t bytes);
void wn_arena_give_back(wn_arena *arena, wn_extent extent);

#endif
