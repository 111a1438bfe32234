/* The choices that accept a problem, and which of them are worth a check and a race. */
#ifndef WN_TUNER_SEARCH_CANDIDATES_H
#define WN_TUNER_SEARCH_CANDIDATES_H

#include "dispatch/plan.h"

typedef struct wn_candidate {
    wn_choice choice;
    wn_probe probe;
    int rank; /* by estimate, among the choices of its variant; 0 is the best */
    bool is_default;
    bool eligible; /* it may win; only a default from outside the family that is being tuned may not */
    bool picked;
} wn_candidate;

/* Lowest estimate first. */
typedef struct wn_candidates {
    wn_candidate *items;
    size_t count;
} wn_candidates;

/* Whether the entry has choices on this device and in this setting, and is of the family, which may be any. */
bool wn_entry_competes(const wn_context *context, const wn_entry *entry, wn_family family);

/* A hash of the names and fingerprints of the op's entries that compete. A winner is current while it is unchanged. */
uint64_t wn_field_fingerprint(const wn_context *context, const wn_op *op, wn_family family);

/* The family's choices that accept the problem, and the default. None is picked yet. */
wn_status wn_list_candidates(const wn_context *context, const wn_problem *problem, bool streamed, wn_family family,
                             wn_pool *pool, wn_candidates *candidates, wn_error *error);

/* Picks the most promising of those that are not picked yet, and returns how many; 0 when none is left. */
size_t wn_pick_candidates(wn_candidates *candidates);

#endif
