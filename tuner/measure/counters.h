/* PAPI's counters around the runs of a plan: those of our list that can really be started here. */
#ifndef WN_TUNER_MEASURE_COUNTERS_H
#define WN_TUNER_MEASURE_COUNTERS_H

#include "db/db.h"
#include "dispatch/plan.h"

typedef struct wn_counters {
    size_t count; /* those that each thread has come first, and energy last */
    const char *names[WN_MAX_COUNTERS];
    size_t missing_count;
    const char *missing[WN_MAX_COUNTERS];
    char reason[512]; /* why the first of those is missing */
    /* The rest is private. */
    size_t event_count;
    int events[WN_MAX_COUNTERS];
    bool always_moves[WN_MAX_COUNTERS];
    int event_set;       /* the opening thread's */
    int energy_set;      /* one event for each package */
    double energy_unit;  /* microjoules; 0 if there is no such counter */
    const wn_team *team; /* once a plan has needed it */
    int team_size;
    struct wn_count_sum *tallies; /* one for each of its members */
} wn_counters;

/* Never fails: with no counters, count is 0. $WINNOW_COUNTERS, as "cycles=EVENT,energy_uj=EVENT", replaces the PAPI
 * events that are tried. PAPI is global, so a process has one of these open at a time, for one size of team. */
void wn_counters_open(wn_counters *counters);
void wn_counters_close(wn_counters *counters);

/* The rest of $WINNOW_COUNTERS from its first entry that is no COUNTER=EVENT; NULL if all are. */
const char *wn_counters_bad_mapping(void);

typedef struct wn_count_request {
    const wn_plan *plan;
    const void *const *inputs;
    void *const *outputs;
    void *scratch;
    int runs;
    wn_status (*before)(void *user, wn_error *error); /* NULL, or called uncounted before each run */
    void *user;
    bool energy; /* also run it back to back for about 50 ms under the energy counter, if there is one */
} wn_count_request;

/* Runs the plan, and gives each counter per run, summed over the threads, without their waits for each other. One that
 * could not be read on every thread, or stood still though it cannot, is left out. Call it on the thread that opened
 * the counters. */
wn_status wn_counters_count(wn_counters *counters, const wn_count_request *request, wn_counter values[WN_MAX_COUNTERS],
                            size_t *count, wn_error *error);

/* Ends the team's event sets, for wn_counters_close. */
void wn_counters_dismiss_team(wn_counters *counters);

#endif
