/* A heat: one race of a problem's picked candidates against the best so far, with the checks that it takes. */
#ifndef WN_TUNER_SEARCH_HEAT_H
#define WN_TUNER_SEARCH_HEAT_H

#include "tuner/search/candidates.h"
#include "tuner/search/tuning.h"

/* A problem that is being tuned. Its worker has the assignment. */
typedef struct wn_contest {
    wn_tuning *tuning;
    const wn_job *job;
    wn_candidates candidates;
    wn_candidate *winner; /* so far; NULL if there is none */
    wn_race_record race;  /* its evidence, but for the measurements, which the candidates have */
    double until;         /* by wn_now: when its share of the budget is spent */
    bool hurried;         /* some picks were left untried for lack of time */
    bool timed;           /* a heat has ended */
} wn_contest;

/* Fills in the candidate's outcome, unless it has one of that depth. This and the next fail as the worker's calls do.
 */
wn_status wn_check_candidate(wn_contest *contest, wn_candidate *candidate, wn_depth depth, wn_error *error);

/* Screens and races the picked candidates, and checks the one that wins thoroughly. None is picked afterwards. If this
 * fails, the winner and its evidence are still those of the heat before, unless that winner was rejected. */
wn_status wn_run_heat(wn_contest *contest, wn_error *error);

#endif
