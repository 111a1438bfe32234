/* The choices that accept a problem, and what is known of each. */
#ifndef WN_TUNER_SEARCH_CANDIDATES_H
#define WN_TUNER_SEARCH_CANDIDATES_H

#include "db/db.h"
#include "dispatch/plan.h"

typedef struct wn_candidate {
    wn_choice choice;
    wn_probe probe;
    double expected; /* the estimate, corrected by earlier results */
    int rank;        /* by that, among the choices of its variant; 0 is the best */
    bool eligible;   /* it may win; only a default that the family or a pin excludes may not */
    bool is_default;
    bool settled; /* its variant is as it was when the problem was last searched as far as is asked now */
    bool wished;
    bool picked; /* it is to be timed in the next race */
    bool known;  /* its measurement is filled in. The texts of that always are. */
    wn_measurement measurement;
} wn_candidate;

typedef struct wn_candidates {
    wn_candidate *items;
    size_t count, capacity;
    wn_pool pool;
} wn_candidates;

/* What choices are listed for. */
typedef struct wn_field {
    const wn_context *context;
    const wn_problem *problem;
    bool streamed;
    wn_family family; /* only this one's choices may win */
} wn_field;

/* Whether the entry has choices on this device, in this setting and under this policy, and is of the family, which may
 * be any. */
bool wn_entry_competes(const wn_context *context, const wn_entry *entry, wn_family family);

/* A hash of the names and fingerprints of the op's entries that compete, and of what else limits the choice. A winner
 * is current while it is unchanged. */
uint64_t wn_field_fingerprint(const wn_context *context, const wn_op *op, wn_family family);

/* Start the list as {.pool.allocator = allocator}. Adding to it may move its items. */
void wn_candidates_release(wn_candidates *candidates);

/* Adds each of the entry's choices that accepts the problem and may win. */
wn_status wn_add_candidates(wn_candidates *candidates, const wn_field *field, const wn_entry *entry, wn_error *error);

/* Finds or adds one choice, even one that may not win. *added is NULL if it declines. */
wn_status wn_add_candidate(wn_candidates *candidates, const wn_field *field, const wn_choice *choice,
                           wn_candidate **added, wn_error *error);

/* Adds the first choice of an entry that must not even be asked, as rejected. */
wn_status wn_add_outcast(wn_candidates *candidates, const wn_field *field, const wn_entry *entry, const char *outcome,
                         const char *detail, wn_error *error);

/* NULL if none has this text. */
wn_candidate *wn_find_candidate(const wn_candidates *candidates, const char *text);

/* Puts the lowest expected time first. */
void wn_rank_candidates(wn_candidates *candidates);

/* Adds and ranks the choices of all variants but those from outside, and the default. No worker is needed for that. */
wn_status wn_list_built_in(wn_candidates *candidates, const wn_field *field, wn_error *error);

#endif
