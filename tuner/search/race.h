/* The decision rule. It knows no clock, process or kernel: it asks for rounds of samples, and given the same samples
 * and the same seed it decides the same. docs/tuning.md states the rule. */
#ifndef WN_TUNER_SEARCH_RACE_H
#define WN_TUNER_SEARCH_RACE_H

#include "core/random.h"
#include "tuner/measure/statistics.h"

#define WN_MAX_RUNNERS 256

typedef struct wn_runner {
    bool is_default;
    bool eligible;      /* it may win. A default that may not is only timed against the winner. */
    wn_samples samples; /* filled in by the race; fewer for one that was dropped */
} wn_runner;

/* Takes one sample of each of these runners, in this order. Returns false to call the race off. */
typedef bool wn_round_function(void *user, const size_t *order, size_t count, double *seconds);

typedef enum wn_ruling {
    WN_RULING_DEFAULT_FASTEST,  /* the default led the race */
    WN_RULING_TIE,              /* another led, but fresh samples did not show it faster, so the default stays */
    WN_RULING_CONFIRMED,        /* fresh samples showed the leader faster than the default */
    WN_RULING_DEFAULT_REJECTED, /* the default is not among the runners */
    WN_RULING_FAMILY_ONLY,      /* the default was not eligible */
} wn_ruling;

/* "default_fastest", "tie" and so on. */
const char *wn_ruling_name(wn_ruling ruling);

typedef struct wn_race_result {
    size_t winner;
    wn_ruling ruling;
    double default_seconds; /* NAN where the default is not among the runners */
    double winner_seconds;
    wn_ratio speedup;         /* of the leader over the default; no pairs where they were not compared */
    wn_samples default_fresh; /* the default's samples from that comparison */
} wn_race_result;

/* There are at most WN_MAX_RUNNERS runners, at least one is eligible, and at most one is the default. False if a round
 * called the race off. */
bool wn_race(wn_runner *runners, size_t count, wn_round_function *round, void *user, wn_random *random,
             wn_race_result *result);

#endif
