/* Starting a worker's process, watching it while it works, and ending it. */
#ifndef WN_TUNER_MEASURE_WORKER_PROCESS_H
#define WN_TUNER_MEASURE_WORKER_PROCESS_H

#include <sys/types.h>

#include "tuner/measure/channel.h"

/* Starts as {0}. */
typedef struct wn_worker_process {
    pid_t id; /* 0 while there is none */
    int socket;
    wn_worker_page *page;
    double oom_kills; /* the machine's count when it started */
    double resident;  /* the bytes that it held when it was last weighed */
    double room;      /* and those that it could have held without harm to the machine */
    double weighed;   /* when that was */
} wn_worker_process;

#define WN_MAX_PLUGINS 64

/* The shared objects that every later worker loads. The paths are borrowed. */
void wn_process_pass_plugins(const char *const *paths, size_t count);

/* Returns 0 or an errno. */
int wn_process_start(wn_worker_process *process);

/* Kills it, if there is one, and returns its wait status. */
int wn_process_end(wn_worker_process *process);

/* Brings `resident` and `room` up to date, unless they are recent. */
void wn_process_weigh(wn_worker_process *process);

typedef enum wn_fate {
    WN_FATE_ANSWERED,
    WN_FATE_ENDED,   /* or talked nonsense */
    WN_FATE_EXPIRED, /* the deadline or an interrupt came */
    WN_FATE_HUNG,
    WN_FATE_BLOATED,
} wn_fate;

/* The limits of one request. Time in which the tuner is stopped or the machine sleeps never counts against a step. */
typedef struct wn_watch {
    double deadline;
    double seconds; /* for a step that announces none */
    bool patient;   /* nor does time in which the process waits for a CPU or the disk */
    double bytes;   /* which it may hold, if the machine has the room */
    /* What came of it. */
    wn_fate fate;
    double limit; /* the seconds or bytes that were exceeded */
    size_t index; /* of the last step */
} wn_watch;

/* Sends a request and waits. NULL unless the fate is that it answered; the process is then for the caller to end. */
json_t *wn_process_ask(wn_worker_process *process, const json_t *request, wn_watch *watch);

#endif
