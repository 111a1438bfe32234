/* The worker: a process in which choices may crash, hang or scribble without harm. It is this executable, started
 * again, because a child that is merely forked hangs in OpenMP. It is kept across problems, and replaced when needed.
 */
#ifndef WN_TUNER_MEASURE_WORKER_H
#define WN_TUNER_MEASURE_WORKER_H

#include <sys/types.h>

#include "db/db.h"
#include "tuner/measure/channel.h"

/* The first argument of a worker; the others are its parent's process id and its thread budget. */
#define WN_WORKER_COMMAND "internal-worker"

/* The worker's own side. Serves until the tuner goes, and returns an exit status. */
int wn_worker_main(int argc, char **argv, const wn_catalog *const *plugins, size_t plugin_count);

typedef struct wn_assignment {
    const wn_problem *problem;
    bool streamed;
    const char *database; /* whose winners children take; NULL gives them defaults */
} wn_assignment;

/* Set the first three fields, and leave the rest 0. No process starts until one is needed. */
typedef struct wn_worker {
    int threads;
    double deadline; /* by wn_now; whatever is in hand then is abandoned */
    double timeout;  /* seconds for each choice in a request; 0 suits it to the problem */
    bool expired;    /* a call failed because the deadline passed */
    pid_t process;
    int socket;
    wn_worker_page *page;
    wn_assignment assignment;
    bool opened; /* the process has the assignment */
} wn_worker;

/* Ends the process, if there is one. The worker may be used again. */
void wn_worker_stop(wn_worker *worker);

/* Later calls are about this problem, which must outlive them. */
void wn_worker_assign(wn_worker *worker, const wn_assignment *assignment);

typedef struct wn_finding {
    bool passed;
    const char *outcome; /* a string constant: one of wn_outcome_name's, "crashed" or "timed_out" */
    char detail[256];
    double worst_error;
    size_t culprit; /* which of the request's choices did not pass */
} wn_finding;

/* A choice that misbehaves is WN_OK with its finding. These fail if the deadline passes, if no process can be started,
 * or if the problem's inputs and reference cannot be made. */
wn_status wn_worker_check(wn_worker *worker, const char *choice, wn_finding *finding, wn_error *error);

/* Takes one sample of each choice, in this order. */
wn_status wn_worker_time(wn_worker *worker, const char *const *choices, size_t count, double *seconds,
                         wn_finding *finding, wn_error *error);

/* Fills in the counters of the measurement's choice. */
wn_status wn_worker_count(wn_worker *worker, wn_measurement *measurement, wn_finding *finding, wn_error *error);

#endif
