/* Lays pieces of the host's memory out in one block. Pieces that overlap there do so here, and all keep their place in
 * a cache line. */
#ifndef WN_DISPATCH_MIRROR_H
#define WN_DISPATCH_MIRROR_H

#include "core/memory.h"
#include "ops/variant.h"

/* Start one as {allocator}. */
typedef struct wn_mirror {
    const wn_allocator *allocator;
    struct wn_mirror_piece *items;
    size_t count, capacity;
} wn_mirror;

/* `bytes` count from the buffer. False if memory is refused. */
bool wn_mirror_add(wn_mirror *mirror, wn_buffer buffer, wn_span bytes);

/* Places the pieces from `start` on, and returns where they end. Both are multiples of WN_ALIGNMENT. */
int64_t wn_mirror_settle(wn_mirror *mirror, int64_t start);

/* Where the buffer of a piece that was added has come to lie. */
int64_t wn_mirror_find(const wn_mirror *mirror, wn_buffer buffer, wn_span bytes);

void wn_mirror_release(wn_mirror *mirror);

/* Adds a span to a list that is in rising order and has room, and joins those that then touch. */
void wn_unite_span(wn_span *spans, size_t *count, wn_span added);

#endif
