/* One problem's contest: its picked candidates are checked, those that pass are raced, and all is written down. */
#ifndef WN_TUNER_SEARCH_CONTEST_H
#define WN_TUNER_SEARCH_CONTEST_H

#include "tuner/search/candidates.h"
#include "tuner/search/tuning.h"

/* Fills in the measurements, winner, decision and times of job->race, in the tuning's pool. If no picked candidate
 * passes, it picks more. It fails as the worker's calls do. */
wn_status wn_contest(wn_tuning *tuning, wn_job *job, wn_candidates *candidates, wn_error *error);

#endif
