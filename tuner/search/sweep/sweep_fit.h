/* From a sweep's evidence to its rules. docs/sweep.md states the method. */
#ifndef WN_TUNER_SEARCH_SWEEP_SWEEP_FIT_H
#define WN_TUNER_SEARCH_SWEEP_SWEEP_FIT_H

#include "db/rules.h"
#include "tuner/search/sweep/sweep_tree.h"

/* Less evidence gives no rule. */
#define WN_FEWEST_TO_FIT 8

typedef struct wn_sweep_fit {
    wn_rule *rules; /* their boxes tile that of the problems. One that lists only WN_RULE_DEFAULT keeps the defaults. */
    size_t rule_count;
    const wn_sweep_node *tree; /* all that the evidence suggests, proven or not; its nodes' problems do not last */
} wn_sweep_fit;

/* How many of so many problems the rules are fitted to. The others are held out. */
size_t wn_fitted_count(size_t problems);

/* The same evidence gives the same rules. They point into the pool and the evidence. */
wn_status wn_fit_sweep(const wn_sweep_evidence *evidence, wn_pool *pool, wn_sweep_fit *fit, wn_error *error);

#endif
