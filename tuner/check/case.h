/* The inside of a case. */
#ifndef WN_TUNER_CHECK_CASE_H
#define WN_TUNER_CHECK_CASE_H

#include "tuner/check/check.h"
#include "tuner/check/guarded.h"

/* One round's inputs, and what must come of them. */
typedef struct wn_trial {
    wn_guarded inputs[WN_MAX_INPUTS];
    const void *pointers[WN_MAX_INPUTS];
    void *expected;   /* dense; f64 for an output of floats, else the output's own dtype */
    double *allowed;  /* each float's tolerance; NULL where results are exact */
    bool *may_be_nan; /* NULL where the op spreads none */
} wn_trial;

struct wn_case {
    const wn_context *context;
    wn_problem problem;
    uint64_t seed;
    wn_round rounds;
    wn_trial trials[WN_ROUND_COUNT];
    wn_guarded output;  /* aligned, as in a program's arena */
    wn_guarded shifted; /* aligned to its dtype alone */
    void *dense;        /* room for a dense copy of the output */
    wn_store store;     /* for plans that are timed */
    /* A winner serves every problem with its key, so where that leaves out attributes, this has other values for them.
     */
    wn_case *varied;
};

/* A plan over one round's constants. Without a store it packs its own. */
wn_status wn_case_plan_round(wn_case *subject, wn_round round, const wn_choice *choice, bool streamed, wn_store *store,
                             wn_plan **plan, wn_error *error);

/* Makes a round's inputs again where they lie, so that a kernel that wrote to them does not spoil the next one's check.
 */
wn_status wn_case_restore_inputs(wn_case *subject, wn_round round, wn_error *error);

#endif
