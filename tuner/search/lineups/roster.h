/* A roster is the whole of a program's choices, children's too. It is found from drafts, so nothing runs. */
#ifndef WN_TUNER_SEARCH_LINEUPS_ROSTER_H
#define WN_TUNER_SEARCH_LINEUPS_ROSTER_H

#include "tuner/search/tuning.h"

/* The contexts that rosters are drafted in: the tuning's, with its family as a preference. It must not move. */
typedef struct wn_drafter {
    wn_tuning *tuning;
    wn_context untuned, tuned;
    wn_table *table;
    unsigned readings; /* of the table so far */
    /* For the program in hand: */
    const wn_workload *problems;
    wn_pool *pool; /* holds all that is made for it */
} wn_drafter;

/* Release it whether or not this fails. */
wn_status wn_drafter_start(wn_drafter *drafter, wn_tuning *tuning, wn_error *error);

/* For when the database may have other winners. */
wn_status wn_drafter_read_table(wn_drafter *drafter, wn_error *error);

void wn_drafter_release(wn_drafter *drafter);

typedef struct wn_pick {
    const char *key, *problem, *choice;
    size_t item; /* the problem of the workload whose plan this is, or is a child of */
} wn_pick;

typedef struct wn_roster {
    wn_pick *picks; /* in the order of their keys; one key may have several */
    size_t count;
    const char *entries;   /* a lineup that gives this program whatever the table */
    uint64_t *item_hashes; /* of the choices and their fingerprints, for each problem of the workload */
    uint64_t hash;         /* equal for the same program */
} wn_roster;

/* What dispatch makes of the drafter's problems with a lineup, which may be NULL. Fails once the worker has expired. */
wn_status wn_draft_roster(const wn_drafter *drafter, const wn_context *context, const char *entries, wn_roster *roster,
                          wn_error *error);

/* The first for the key, or NULL. */
const wn_pick *wn_roster_pick(const wn_roster *roster, const char *key);

/* Whether no earlier pick has its key. */
bool wn_is_first_pick(const wn_roster *roster, const wn_pick *pick);

/* Gives a key's choice, which may be written to `text`, or NULL to leave the key out. */
typedef const char *wn_choose_function(void *user, const wn_pick *pick, char text[WN_CHOICE_TEXT_SIZE]);

/* A lineup with what `choose` gives for each of the roster's keys, and then `rest`. NULL if memory is refused. */
const char *wn_roster_entries(const wn_roster *roster, wn_choose_function *choose, void *user, const char *rest,
                              wn_pool *pool);

#endif
