#include "graph/arena.h"

#include <string.h>

static void remove_gap(wn_arena *arena, int index) {
    arena->gap_count--;
    memmove(&arena->gaps[index], &arena->gaps[index + 1], (size_t)(arena->gap_count - index) * sizeof *arena->gaps);
}

wn_extent wn_arena_take(wn_arena *arena, int64_t bytes) {
    wn_extent extent = {arena->bytes, wn_round_up(bytes, WN_ALIGNMENT)};
    if (bytes == 0)
        return (wn_extent){0};
    int last = -1;
    for (int i = arena->gap_count - 1; i >= 0; i--) {
        wn_extent *gap = &arena->gaps[i];
        if (gap->bytes >= extent.bytes) {
            extent.offset = gap->offset;
            *gap = (wn_extent){gap->offset + extent.bytes, gap->bytes - extent.bytes};
            if (gap->bytes == 0)
                remove_gap(arena, i);
            return extent;
        }
        if (gap->offset + gap->bytes == arena->bytes)
            last = i;
    }
    if (last >= 0) {
        extent.offset = arena->gaps[last].offset;
        remove_gap(arena, last);
    }
    arena->bytes = extent.offset + extent.bytes;
    return extent;
}

void wn_arena_give_back(wn_arena *arena, wn_extent extent) {
    if (extent.bytes == 0)
        return;
    for (int i = arena->gap_count - 1; i >= 0; i--) {
        const wn_extent gap = arena->gaps[i];
        if (gap.offset + gap.bytes == extent.offset || extent.offset + extent.bytes == gap.offset) {
            extent = (wn_extent){wn_min(gap.offset, extent.offset), gap.bytes + extent.bytes};
            remove_gap(arena, i);
        }
    }
    if (arena->gap_count == WN_ARENA_GAPS) {
        int smallest = 0;
        for (int i = 1; i < arena->gap_count; i++)
            if (arena->gaps[i].bytes < arena->gaps[smallest].bytes)
                smallest = i;
        remove_gap(arena, smallest);
    }
    arena->gaps[arena->gap_count++] = extent;
}
