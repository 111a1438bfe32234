/* The winners that the children of one problem's choices take. They are fetched key by key, so the cost does not grow
 * with the database. */
#ifndef WN_TUNER_MEASURE_CHILD_WINNERS_H
#define WN_TUNER_MEASURE_CHILD_WINNERS_H

#include "db/db.h"
#include "dispatch/plan.h"

/* Set the context, and leave the rest 0. */
typedef struct wn_child_winners {
    wn_context *context; /* its table is ours to replace */
    wn_db *db;           /* stays open from one problem to the next */
    bool wanted;
    wn_table *table;
    struct {
        const char **items;
        size_t count, capacity;
    } keys;
    wn_pool texts;
} wn_child_winners;

/* Starts afresh for another problem. With no path, children take defaults. */
wn_status wn_child_winners_reset(wn_child_winners *winners, const char *path, wn_error *error);

void wn_child_winners_release(wn_child_winners *winners);

/* Notes the keys of a draft's children, and says whether any is new. */
wn_status wn_child_winners_note(wn_child_winners *winners, const wn_plan *draft, bool *news, wn_error *error);

/* Gives the context the winners of all keys that were noted. Those may have children of their own. */
wn_status wn_child_winners_fetch(wn_child_winners *winners, wn_error *error);

#endif
