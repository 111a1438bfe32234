/* The decision rule. It knows no clock, process or kernel: it asks for rounds of samples, and given the same samples
 * and the same seed it decides the same. docs/tuning.md states the rule. */
#ifndef WN_TUNER_SEARCH_RACE_H
#define WN_TUNER_SEARCH_RACE_H

#include "tuner/measure/statistics.h"

#define WN_MAX_RUNNERS 64

typedef struct wn_runner {
    bool is_default;
    bool eligible;      /* it may win. A default that may not is only timed against the winner. */
    bool is_incumbent;  /* it beat this default before, and stays unless another is shown to be faster */
    wn_samples samples; /* filled in by the race; fewer for one that was dropped */
} wn_runner;

/* What one round gave. */
typedef struct wn_lap {
    wn_reading readings[WN_MAX_RUNNERS];
    double pace;    /* the time of some fixed work, which tells the device's own speed; 0 if that is not known */
    double seconds; /* all that the round took */
} wn_lap;

/* Takes one sample of each of these runners, in this order. Returns false to call the race off. */
typedef bool wn_lap_function(void *user, const size_t *order, size_t count, wn_lap *lap);

typedef struct wn_race_terms {
    wn_lap_function *lap;
    void *user;
    wn_random *random;
    /* A stage goes on past its time for the few rounds without which it could say nothing, and a confirmation also
     * while it points to a clear gain. */
    double race_seconds, confirm_seconds;
    double alone_seconds; /* for a winner that needs no confirmation to run until its time has an interval; may be 0 */
} wn_race_terms;

typedef enum wn_ruling {
    WN_RULING_DEFAULT_FASTEST,  /* the default led the race */
    WN_RULING_TIE,              /* fresh samples did not show the challenger faster, so the default stays */
    WN_RULING_CONFIRMED,        /* fresh samples showed the challenger faster than the default */
    WN_RULING_DEFAULT_REJECTED, /* the default is not among the runners */
    WN_RULING_FAMILY_ONLY,      /* the default was not eligible */
    WN_RULING_KEPT,             /* the incumbent stays, on the evidence that it had; the result has no times */
} wn_ruling;

/* "default_fastest", "tie" and so on. */
const char *wn_ruling_name(wn_ruling ruling);

typedef struct wn_race_result {
    size_t winner;
    wn_ruling ruling;
    size_t challenger; /* who met the default on fresh samples, where `speedup` has pairs */
    wn_ratio speedup;  /* of the challenger over the default */
    wn_samples default_fresh, challenger_fresh;
    double pace;  /* the median over the rounds, or NAN */
    double drift; /* its spread, as a share of that */
} wn_race_result;

/* There are at most WN_MAX_RUNNERS runners. At least one is eligible, and at most one each is the default and the
 * incumbent. False if a round called the race off. */
bool wn_race(wn_runner *runners, size_t count, const wn_race_terms *terms, wn_race_result *result);

#endif
