/* What a context has planned: counts by source, and the problems that missed. */
#ifndef WN_DISPATCH_TALLY_H
#define WN_DISPATCH_TALLY_H

#include "dispatch/plan.h"

typedef struct wn_tally wn_tally;

wn_status wn_tally_start(wn_context *context, bool record, wn_error *error);
void wn_tally_release(wn_tally *tally);

/* For a plan that the application will run. It cannot fail: a miss for which there is no room is left out. */
void wn_tally_plan(const wn_plan *plan, bool streamed);

/* Why $WINNOW_RECORD's file could not be written; NULL if it has been. */
const char *wn_tally_failure(const wn_context *context);

#endif
