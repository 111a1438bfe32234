/* One problem's contest: its candidates are listed, what still stands of the stored race is taken over, and heats are
 * run until nothing worth trying is left. */
#ifndef WN_TUNER_SEARCH_CONTEST_H
#define WN_TUNER_SEARCH_CONTEST_H

#include "tuner/search/tuning.h"

/* Spends about wishes->seconds, which is above 0. Stores the new race if there is one, and sets the job's race and
 * state. A failure of the worker is the job's alone; one to store ends the tuning. */
wn_status wn_hold_contest(wn_tuning *tuning, wn_job *job, const wn_wishes *wishes, wn_error *error);

#endif
