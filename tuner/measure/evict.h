/* Taking memory out of every cache, as a large model's other weights would have. */
#ifndef WN_TUNER_MEASURE_EVICT_H
#define WN_TUNER_MEASURE_EVICT_H

#include "dispatch/plan.h"

/* Starts as {0}. */
typedef struct wn_evictor {
    bool probed;
    bool unordered_flush; /* x86: clflushopt is there */
    unsigned char *sweep; /* where user code cannot flush a line */
} wn_evictor;

/* Evicts the plan's constants. */
wn_status wn_evict(wn_evictor *evictor, const wn_plan *plan, wn_error *error);

void wn_evictor_release(wn_evictor *evictor);

#endif
