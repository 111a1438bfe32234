/* The inside of a case. */
#ifndef WN_TUNER_CHECK_CASE_H
#define WN_TUNER_CHECK_CASE_H

#include "tuner/check/check.h"
#include "tuner/check/guarded.h"

/* What must come of one output. */
typedef struct wn_expected {
    wn_dtype dtype;  /* of the values: f64 where they have a tolerance, else the output's own */
    void *values;    /* dense */
    double *allowed; /* each one's tolerance; NULL where results are exact */
} wn_expected;

/* One round's inputs, and what must come of them. */
typedef struct wn_trial {
    wn_guarded inputs[WN_MAX_INPUTS];
    const void *pointers[WN_MAX_INPUTS];
    wn_expected outputs[WN_MAX_OUTPUTS];
    bool *may_be_nan; /* of output 0; NULL where the op spreads none */
} wn_trial;

struct wn_case {
    const wn_context *context;
    wn_problem problem;
    uint64_t seed;
    wn_round rounds;
    wn_trial trials[WN_ROUND_COUNT];
    wn_guarded aligned[WN_MAX_OUTPUTS]; /* as in a program's arena */
    wn_guarded shifted[WN_MAX_OUTPUTS]; /* aligned to their dtypes alone */
    void *dense[WN_MAX_OUTPUTS];        /* room for dense copies of the outputs */
    const void *timed_inputs[WN_MAX_INPUTS];
    void *timed_outputs[WN_MAX_OUTPUTS];
    wn_store store; /* for plans that are timed */
    /* A winner serves every problem with its key, so where that leaves out attributes, this has other values for them.
     */
    wn_case *varied;
};

/* Gives other valid values to the attributes that keys leave out. False if none can change. */
bool wn_vary_attributes(wn_problem *problem);

/* A plan over one round's constants. Without a store it packs its own. */
wn_status wn_case_plan_round(wn_case *subject, wn_round round, const wn_choice *choice, bool streamed, wn_store *store,
                             wn_plan **plan, wn_error *error);

/* Copies a round's input into the output that may share its memory, and gives that address. */
const void *wn_case_share(wn_case *subject, wn_round round, int input, const wn_guarded *outputs);

/* Makes a round's inputs again where they lie, so that a kernel that wrote to them does not spoil the next one's check.
 */
wn_status wn_case_restore_inputs(wn_case *subject, wn_round round, wn_error *error);

#endif
