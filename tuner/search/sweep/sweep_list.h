/* The problems of a sweep, in order. The list depends on nothing but the context's ops, so it is the same each time,
 * and any start of it is a fair sample of the whole. */
#ifndef WN_TUNER_SEARCH_SWEEP_SWEEP_LIST_H
#define WN_TUNER_SEARCH_SWEEP_SWEEP_LIST_H

#include "tuner/search/candidates.h"
#include "tuner/search/sweep/sweep_shapes.h"

/* One op in one dtype and one state of the caches. */
typedef struct wn_topic {
    const wn_op *op;
    wn_dtype dtype;
    bool streamed;
    const wn_layer *layer; /* NULL where the op's own test problems serve */
    double weight;
} wn_topic;

typedef struct wn_sweep_item {
    const wn_topic *topic;
    int number; /* within its topic */
    double due; /* the list is sorted by this */
} wn_sweep_item;

typedef struct wn_sweep_list {
    wn_sweep_item *items;
    size_t count;
} wn_sweep_list;

wn_status wn_list_sweep(const wn_context *context, wn_pool *pool, wn_sweep_list *list, wn_error *error);

/* False if the op makes no problem of that dtype. */
bool wn_sweep_text(const wn_sweep_item *item, char text[WN_PROBLEM_TEXT_SIZE]);

/* Whether a rule could put it in the default's place. A reference is too slow to try, and what comes from outside
 * serves only the problems on which it was checked. */
bool wn_is_rival(const wn_candidate *candidate);

/* Whether there is anything to decide: a default, and a rival that is not hopeless by its estimate. */
bool wn_has_rival(const wn_candidates *candidates);

#endif
