/* A hash map from bytes to pointers. */
#ifndef WN_CORE_MAP_H
#define WN_CORE_MAP_H

#include "core/common.h"

#define WN_HASH_SEED UINT64_C(0xcbf29ce484222325)

/* 64-bit FNV-1a, the same on every target. Pass WN_HASH_SEED, or an earlier result to continue it. */
uint64_t wn_hash(uint64_t seed, const void *data, size_t bytes);

/* Start one as {.allocator = allocator}. Keys are not copied, and must outlive the map. */
typedef struct wn_map {
    const wn_allocator *allocator;
    struct wn_map_slot *slots;
    size_t count;
    size_t capacity;
} wn_map;

/* NULL if the key is missing. */
void *wn_map_get(const wn_map *map, const void *key, size_t length);

/* Adds or replaces. Neither key nor value is NULL. False if memory is refused. */
bool wn_map_put(wn_map *map, const void *key, size_t length, void *value);

void wn_map_release(wn_map *map);

#endif
