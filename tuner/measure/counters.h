/* PAPI's counters for the calling thread: those of our list that can really be started here. */
#ifndef WN_TUNER_MEASURE_COUNTERS_H
#define WN_TUNER_MEASURE_COUNTERS_H

#include "db/db.h"

typedef struct wn_counters {
    size_t count;
    const char *names[WN_MAX_COUNTERS];
    size_t missing_count;
    const char *missing[WN_MAX_COUNTERS];
    char reason[512]; /* why some are missing */
    int event_set;
    long long totals[WN_MAX_COUNTERS];
    bool spoiled; /* a start or a stop failed, so the totals mean nothing */
} wn_counters;

/* Never fails: with no counters, count is 0. PAPI is global, so a process has one of these open at a time. */
void wn_counters_open(wn_counters *counters);
void wn_counters_close(wn_counters *counters);

/* What happens between these two is added to the totals. */
void wn_counters_start(wn_counters *counters);
void wn_counters_stop(wn_counters *counters);

/* Gives the totals divided by `runs`, clears them, and returns how many there are. */
size_t wn_counters_take(wn_counters *counters, int runs, wn_counter values[WN_MAX_COUNTERS]);

#endif
