/* Seeing to it that a tuning's results have a roofline to be held against. */
#ifndef WN_TUNER_SEARCH_ROOFLINE_H
#define WN_TUNER_SEARCH_ROOFLINE_H

#include "tuner/search/tuning.h"

/* Has the worker measure the roofline of the tuning's threads and cores, unless one is stored and tuning->again is not
 * set. Call it once for a tuning. It does nothing if the deadline is near, and fails only if the database does, or if
 * no worker can be started. */
wn_status wn_ensure_roofline(wn_tuning *tuning, wn_error *error);

#endif
