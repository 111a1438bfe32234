/* Putting elements of any dtype in order, by integer keys. */
#ifndef WN_VARIANTS_PORTABLE_RANKING_H
#define WN_VARIANTS_PORTABLE_RANKING_H

#include "ops/op.h"

typedef struct wn_order {
    bool falling;   /* the largest comes first */
    bool nan_first; /* otherwise last */
} wn_order;

/* What comes earlier has a lower key. Both zeros have one key, and so have all NaNs. */
int64_t wn_order_key(wn_order order, wn_dtype dtype, const void *data, int64_t index);

typedef struct wn_ranked {
    int64_t key, index;
} wn_ranked;

/* More keys, for items whose own are equal: a row of `width` for each index. A width of 0 has none. */
typedef struct wn_key_rows {
    const int64_t *keys;
    int64_t width;
} wn_key_rows;

/* By rising keys; equal items keep their order. `spare` has room for as many. */
void wn_sort_ranked(wn_ranked *items, wn_ranked *spare, int64_t count, wn_key_rows rows);

/* The same for two sorted runs that meet at `middle`. */
void wn_merge_ranked(wn_ranked *items, wn_ranked *spare, int64_t middle, int64_t count, wn_key_rows rows);

/* Writes the outputs of a unique problem, given all its slices in order. */
void wn_number_groups(const wn_problem *problem, const wn_ranked *items, wn_ranked *spare, wn_key_rows rows,
                      void *const *outputs);

#endif
