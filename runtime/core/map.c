#include "core/map.h"

#include <string.h>

#include "core/memory.h"

struct wn_map_slot {
    const void *key; /* NULL in a free slot */
    size_t length;
    uint64_t hash;
    void *value;
};

uint64_t wn_hash(uint64_t seed, const void *data, size_t bytes) {
    for (size_t i = 0; i < bytes; i++)
        seed = (seed ^ ((const unsigned char *)data)[i]) * UINT64_C(0x100000001b3);
    return seed;
}

/* The key's slot, or the free one where it belongs. The capacity is a power of two, and at most half of it is used. */
static struct wn_map_slot *find(const wn_map *map, const void *key, size_t length, uint64_t hash) {
    for (size_t i = (size_t)(hash ^ hash >> 32);; i++) {
        struct wn_map_slot *slot = &map->slots[i & (map->capacity - 1)];
        if (!slot->key || (slot->hash == hash && slot->length == length && memcmp(slot->key, key, length) == 0))
            return slot;
    }
}

void *wn_map_get(const wn_map *map, const void *key, size_t length) {
    return map->count ? find(map, key, length, wn_hash(WN_HASH_SEED, key, length))->value : NULL;
}

static bool grow(wn_map *map) {
    wn_map grown = *map;
    grown.capacity = map->capacity ? 2 * map->capacity : 8;
    grown.slots = wn_allocate_zeroed(map->allocator, grown.capacity, sizeof *grown.slots);
    if (!grown.slots)
        return false;
    for (size_t i = 0; i < map->capacity; i++) {
        const struct wn_map_slot *slot = &map->slots[i];
        if (slot->key)
            *find(&grown, slot->key, slot->length, slot->hash) = *slot;
    }
    wn_release(map->allocator, map->slots);
    *map = grown;
    return true;
}

bool wn_map_put(wn_map *map, const void *key, size_t length, void *value) {
    if (2 * map->count >= map->capacity && !grow(map))
        return false;
    const uint64_t hash = wn_hash(WN_HASH_SEED, key, length);
    struct wn_map_slot *slot = find(map, key, length, hash);
    map->count += !slot->key;
    *slot = (struct wn_map_slot){key, length, hash, value};
    return true;
}

void wn_map_release(wn_map *map) {
    wn_release(map->allocator, map->slots);
    *map = (wn_map){.allocator = map->allocator};
}
