#include <criterion/criterion.h>

#include "graph/arena.h"
#include "graph/view.h"

static wn_view shuffled(wn_view view, wn_random *random) {
    int order[WN_MAX_RANK] = {0};
    for (int i = 0; i < wn_view_rank(view); i++) {
        const int64_t other = wn_random_int(random, 0, i);
        order[i] = order[other];
        order[other] = i;
    }
    return wn_view_permuted(view, order);
}

static int64_t place_of(const wn_view *view, int64_t index) {
    return view->offset + wn_offset_of(&view->layout, index);
}

/* Some reshape of 48 elements, transposed, then sliced, reversed or repeated along one axis. */
static wn_view random_view(wn_random *random) {
    static const int64_t shapes[][3] = {{2, 4, 6}, {8, 2, 3}, {1, 48, 1}, {4, 3, 4}, {2, 2, 12}};
    wn_view view = shuffled((wn_view){.layout = wn_dense(WN_F32, 3, shapes[wn_random_int(random, 0, 4)])}, random);
    const int64_t size = view.layout.shape.dims[0], start = wn_random_int(random, 0, size - 1);
    const int64_t step = wn_random_int(random, -2, 2);
    view.offset = start * view.layout.strides[0];
    view.layout.shape.dims[0] = step == 0 ? 3 : step > 0 ? wn_ceil_div(size - start, step) : start / -step + 1;
    view.layout.strides[0] *= step;
    return view;
}

Test(view, following_pairs_the_same_elements_as_a_table_would) {
    wn_random random = {1};
    int followed = 0;
    for (int round = 0; round < 5000; round++) {
        const wn_view from = shuffled((wn_view){.layout = wn_dense(WN_F32, 3, (const int64_t[]){2, 4, 6})}, &random);
        cr_assert(wn_view_covers(&from, 48));
        wn_view to = from, view = random_view(&random), result;
        to.offset = 1000;
        for (int i = 0; i < 3; i++)
            to.layout.strides[i] *= wn_random_int(&random, 0, 2);
        int64_t partners[48];
        for (int64_t i = 0; i < 48; i++)
            partners[place_of(&from, i)] = place_of(&to, i);
        cr_assert(wn_view_follow(&view, &from, &from, &result) && wn_view_same(&result, &view));
        if (!wn_view_follow(&view, &from, &to, &result))
            continue;
        followed++;
        for (int64_t i = 0; i < wn_view_elements(view); i++)
            cr_assert_eq(place_of(&result, i), partners[place_of(&view, i)], "round %d", round);
    }
    cr_assert_gt(followed, 1000);
}

Test(arena, live_extents_never_overlap_and_memory_is_reused) {
    wn_random random = {2};
    wn_arena arena = {0};
    wn_extent live[4 * WN_ARENA_GAPS] = {{0}};
    int64_t total = 0;
    for (int round = 0; round < 20000; round++) {
        wn_extent *extent = &live[wn_random_int(&random, 0, WN_COUNT(live) - 1)];
        if (extent->bytes > 0) {
            wn_arena_give_back(&arena, *extent);
            *extent = (wn_extent){0};
            continue;
        }
        const wn_extent taken = wn_arena_take(&arena, wn_random_int(&random, 1, 1024));
        bool apart = taken.offset % (int64_t)WN_ALIGNMENT == 0 && taken.offset + taken.bytes <= arena.bytes;
        for (size_t i = 0; i < WN_COUNT(live); i++)
            apart &= live[i].offset + live[i].bytes <= taken.offset || taken.offset + taken.bytes <= live[i].offset;
        cr_assert(apart, "round %d", round);
        *extent = taken;
        total += taken.bytes;
    }
    cr_assert_lt(arena.bytes, total / 4);
}

Test(arena, what_was_freed_last_is_used_first) {
    wn_arena arena = {0};
    wn_extent extents[4];
    for (int i = 0; i < 4; i++)
        extents[i] = wn_arena_take(&arena, 256);
    wn_arena_give_back(&arena, extents[0]);
    wn_arena_give_back(&arena, extents[2]);
    cr_assert_eq(wn_arena_take(&arena, 256).offset, extents[2].offset);
}
