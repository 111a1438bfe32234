#include "dispatch/mirror.h"

#include <string.h>

/* No two of one home overlap. */
typedef struct wn_mirror_piece {
    wn_buffer home; /* whose offset does not count */
    wn_span bytes;  /* from the start of that */
    int64_t shift;  /* from there to the mirror */
} piece;

static piece piece_of(wn_buffer buffer, wn_span bytes) {
    buffer.index = buffer.space == WN_SPACE_SCRATCH ? 0 : buffer.index;
    return (piece){buffer, {buffer.offset + bytes.low, buffer.offset + bytes.high}};
}

static bool overlap(const piece *a, const piece *b) {
    return a->home.space == b->home.space && a->home.index == b->home.index && a->home.address == b->home.address &&
           a->bytes.low < b->bytes.high && b->bytes.low < a->bytes.high;
}

static wn_span hull(wn_span a, wn_span b) {
    return (wn_span){wn_min(a.low, b.low), wn_max(a.high, b.high)};
}

bool wn_mirror_add(wn_mirror *mirror, wn_buffer buffer, wn_span bytes) {
    if (!WN_GROW(mirror->allocator, mirror))
        return false;
    piece added = piece_of(buffer, bytes);
    size_t kept = 0;
    for (const piece *old = mirror->items; old < mirror->items + mirror->count; old++) {
        if (overlap(old, &added))
            added.bytes = hull(added.bytes, old->bytes);
        else
            mirror->items[kept++] = *old;
    }
    mirror->items[kept] = added;
    mirror->count = kept + 1;
    return true;
}

int64_t wn_mirror_settle(wn_mirror *mirror, int64_t start) {
    const int64_t line = WN_ALIGNMENT;
    for (piece *next = mirror->items; next < mirror->items + mirror->count; next++) {
        next->shift = start - (next->bytes.low & -line);
        start = wn_round_up(next->bytes.high + next->shift, line);
    }
    return start;
}

int64_t wn_mirror_find(const wn_mirror *mirror, wn_buffer buffer, wn_span bytes) {
    const piece wanted = piece_of(buffer, bytes), *found = mirror->items;
    while (found + 1 < mirror->items + mirror->count && !overlap(found, &wanted))
        found++;
    return buffer.offset + found->shift;
}

void wn_mirror_release(wn_mirror *mirror) {
    wn_release(mirror->allocator, mirror->items);
}

void wn_unite_span(wn_span *spans, size_t *count, wn_span added) {
    size_t first = 0;
    while (first < *count && spans[first].high < added.low)
        first++;
    size_t end = first;
    while (end < *count && spans[end].low <= added.high)
        added = hull(added, spans[end++]);
    memmove(&spans[first + 1], &spans[end], (*count - end) * sizeof *spans);
    spans[first] = added;
    *count = *count + 1 - (end - first);
}
