/* The phases of `winnow tune`, which tune.c runs for each thread count. */
#ifndef WN_TUNER_CLI_TUNE_H
#define WN_TUNER_CLI_TUNE_H

#include "tuner/cli/progress.h"
#include "tuner/cli/session.h"
#include "tuner/search/tuning.h"

/* A phase works until tuning->worker.deadline, which it may bring forward for a while. It may be called again with more
 * time, and then goes on and replaces its part of the report. */
typedef struct wn_phase {
    wn_session *session; /* its context, and so its targets' models, may have another thread count than the tuning's */
    wn_tuning *tuning;
    wn_progress *progress;
    json_t *report; /* the object for this thread count */
    bool complete;  /* true on entry; cleared by a phase that the deadline cut short */
} wn_phase;

/* In the order in which they run, after the problems of the targets' bindings have been tuned. */
wn_status wn_tune_sweep(wn_phase *phase, wn_error *error);  /* only with no target; sets "sweep" */
wn_status wn_tune_ranges(wn_phase *phase, wn_error *error); /* only where a target has a range; sets "ranges" */
wn_status wn_tune_models(wn_phase *phase, wn_error *error); /* appends a row to "targets" for each model's binding */

/* How long wn_tune_models would like to have. */
double wn_models_seconds(const wn_phase *phase);

/* Each puts its part of such a report into words. */
void wn_print_sweep(const json_t *report);
void wn_print_ranges(const json_t *report);
void wn_print_model(const json_t *row);

/* Compares the model's program on session->table with the untuned one, for about `seconds`, and stores the result. If
 * the same two programs were compared before, it gives that result instead, and sets *stored. */
wn_status wn_compare_binding(wn_session *session, const wn_target *target, const wn_binding *binding, double seconds,
                             wn_comparison *comparison, bool *stored, wn_error *error);

void wn_print_tuning(const json_t *report);

#endif
