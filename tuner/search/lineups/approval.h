/* From the program that is wanted to a lineup that may be stored. */
#ifndef WN_TUNER_SEARCH_LINEUPS_APPROVAL_H
#define WN_TUNER_SEARCH_LINEUPS_APPROVAL_H

#include "tuner/search/lineups/roster.h"

typedef struct wn_approval {
    const char *entries; /* only what differs from the table, and has passed the thorough check */
    wn_roster roster;    /* the program that they give */
    bool complete;       /* no choice was left out for lack of time */
} wn_approval;

/* Checks, until that time by wn_now, the choices that have not had the thorough check. Where one does not pass, its key
 * keeps what the table gives. Checking a key that had no winner gives it one, so this may read the table again. The
 * keys of `fixed`, a lineup or NULL, are listed even where the table agrees. */
wn_status wn_approve(wn_drafter *drafter, const wn_roster *wanted, const char *fixed, double check_until,
                     wn_approval *approval, wn_error *error);

#endif
