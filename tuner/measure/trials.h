/* Programs of one model, each with a lineup of its own, that run side by side in the worker. They share one store, so a
 * packing that two of them use exists once, and lies in the same place for both. */
#ifndef WN_TUNER_MEASURE_TRIALS_H
#define WN_TUNER_MEASURE_TRIALS_H

#include "db/lineups.h"
#include "formats/tensor_file.h"
#include "tuner/measure/worker.h"

/* Program 0 is the untuned one, with which the others' outputs are compared. */
#define WN_MAX_PROGRAMS (1 + WN_MAX_TRIALS)

/* A model's file, with what to run it on. */
typedef struct wn_bound_model {
    const char *path;
    size_t input_count;
    const wn_shape *shapes;
    const wn_tensor *files; /* one per input; where its data is NULL, values are made up */
} wn_bound_model;

/* Set the fields up to `count`, and leave the rest 0. */
typedef struct wn_trials {
    wn_worker *worker;
    wn_bound_model model;
    wn_family family;
    size_t untuned_limit; /* if not 0, program 0 is built under this limit on memory, with a store of its own */
    double patience;      /* seconds that one load or sample may take */
    wn_random random;
    const char *lineups[WN_MAX_PROGRAMS]; /* whole ones: the worker has no table */
    size_t count;

    double load_seconds; /* what the latest wn_trials_load of all programs took */
    double difference;   /* between outputs, at the latest comparison */
    wn_finding finding;  /* of the latest call; its culprit is a program */
    pid_t holder;        /* the worker's process that was given the model; 0 for none */
    int batch;           /* runs per sample; 0 until the first are timed */
    bool warm_up;
} wn_trials;

/* False once the process that had the programs has been replaced. */
bool wn_trials_held(const wn_trials *trials);

/* These fail if the worker expires. They also fail if a program misbehaves, and then trials->finding says how. */

/* Builds the programs from `first` on, runs each once and compares its outputs. From 0 it opens the model anew, so that
 * all memory lies elsewhere than before. */
wn_status wn_trials_load(wn_trials *trials, size_t first, wn_error *error);

/* Compares the outputs of the latest runs, which shows what goes wrong only after the first. */
wn_status wn_trials_compare(wn_trials *trials, wn_error *error);

/* Takes one sample of each of these programs, in this order, and then the worker's wn_pace. The first call only learns
 * how long a sample should be: its readings are rough. */
wn_status wn_trials_time(wn_trials *trials, const size_t *programs, size_t count, wn_reading *readings, double *pace,
                         wn_error *error);

/* The time of each plan in place, in the order in which they run. */
typedef struct wn_profile {
    size_t plan_count; /* 0 where data led the programs different ways */
    const char **problems;
    double *seconds[WN_MAX_PROGRAMS]; /* per run of the program: medians over interleaved rounds */
} wn_profile;

/* Of all programs, for about `seconds`, in memory from the pool. */
wn_status wn_trials_profile(wn_trials *trials, double seconds, wn_pool *pool, wn_profile *profile, wn_error *error);

#endif
