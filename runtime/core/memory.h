/* Allocation through a wn_allocator: single blocks, growing arrays, and pools that are freed as a whole. */
#ifndef WN_CORE_MEMORY_H
#define WN_CORE_MEMORY_H

#include "core/common.h"

/* A copy of the caller's allocator, or the platform's for NULL. */
wn_status wn_allocator_resolve(const wn_allocator *given, wn_allocator *allocator, wn_error *error);

/* Copies a struct that starts with its size from a caller that may be older or newer. Fields that the caller lacks
 * become 0; fields that we lack must be 0. `name` is the struct's, for the message. */
wn_status wn_read_sized(const void *given, void *copy, size_t size, const char *name, wn_error *error);

/* Not cleared, and aligned to WN_ALIGNMENT. 0 bytes still give a block. NULL if memory is refused. */
void *wn_allocate(const wn_allocator *allocator, size_t bytes);

/* Cleared. NULL if memory is refused or the product overflows. */
void *wn_allocate_zeroed(const wn_allocator *allocator, size_t count, size_t size);

void wn_release(const wn_allocator *allocator, void *memory);

/* Makes room for `needed` elements in the array that `items` points to the pointer of; new room is cleared. */
bool wn_reserve(const wn_allocator *allocator, void *items, size_t *capacity, size_t needed, size_t size);

/* Makes room for one more element in any struct with the fields items, count and capacity. */
#define WN_GROW(allocator, list)                                                                                       \
    wn_reserve(allocator, (void *)&(list)->items, &(list)->capacity, (list)->count + 1, sizeof *(list)->items)

/* Start one as {.allocator = allocator}. What it hands out never moves. */
typedef struct wn_pool {
    const wn_allocator *allocator;
    struct wn_pool_chunk *chunks;
    char *next;
    size_t left;
    size_t total;
} wn_pool;

/* Cleared, and aligned for any scalar. NULL if memory is refused or the product overflows. */
void *wn_pool_allocate(wn_pool *pool, size_t count, size_t size);

/* Not cleared, and aligned to WN_ALIGNMENT. */
void *wn_pool_allocate_aligned(wn_pool *pool, size_t bytes);

/* A copy with a terminator after it, so it serves for text too. */
void *wn_pool_copy(wn_pool *pool, const void *data, size_t bytes);

void wn_pool_release(wn_pool *pool);

#endif
