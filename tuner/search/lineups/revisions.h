/* Ways to change a program's choices that the races of single problems cannot judge. Each gives a lineup in memory from
 * the drafter's pool, or NULL if that is refused. */
#ifndef WN_TUNER_SEARCH_LINEUPS_REVISIONS_H
#define WN_TUNER_SEARCH_LINEUPS_REVISIONS_H

#include "tuner/measure/trials.h"
#include "tuner/search/lineups/roster.h"

/* The roster's kernels, each on as many threads as its key has in `pattern`, or on all for NULL. A node that runs alone
 * between two that share their work has to fetch half its input from another core, and they theirs from it. */
const char *wn_with_threads(const wn_drafter *drafter, const wn_roster *roster, const wn_roster *pattern);

/* The roster, but with the default for each key whose nodes gained nothing by their choice when they were timed in
 * place. The roster is program `program` of the profile, and the defaults are program 0. */
const char *wn_without_losers(const wn_drafter *drafter, const wn_roster *roster, const wn_roster *defaults,
                              const wn_profile *profile, size_t program);

#endif
