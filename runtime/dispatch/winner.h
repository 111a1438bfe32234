/* A table's winners, and what they are worth in a setting that they were not tuned in. */
#ifndef WN_DISPATCH_WINNER_H
#define WN_DISPATCH_WINNER_H

#include "dispatch/builder.h"

/* The key's winner, from the context's table, which is for this device. The decision gets a reason either way. */
bool wn_winner_choice(const wn_build *build, const wn_problem *problem, const char *key, wn_decision *decision);

/* A choice that took all of a smaller budget gets all of this one, where the estimates say that this pays. */
void wn_widen_to_budget(const wn_build *build, const wn_problem *problem, int tuned_threads, wn_choice *choice);

#define WN_BEAT_THE_CPU "it beat the CPU's winner, with its transfers"

/* The winner on the context's GPU: among its own choices if `resident`, and otherwise against the CPU's. Where there is
 * none, the decision stays as it is. */
bool wn_gpu_winner_choice(const wn_build *build, const wn_problem *problem, const char *key, bool resident,
                          wn_decision *decision);

#endif
