/* Tuning a workload into a database, costliest problem first, committing each as it finishes. */
#ifndef WN_TUNER_SEARCH_TUNING_H
#define WN_TUNER_SEARCH_TUNING_H

#include "tuner/measure/worker.h"
#include "tuner/search/workload.h"

typedef enum wn_job_state {
    WN_JOB_SKIPPED, /* not reached, or abandoned, before the deadline */
    WN_JOB_STARTED,
    WN_JOB_TUNED,
    WN_JOB_CURRENT,  /* its stored winner still stands */
    WN_JOB_DECLINED, /* no choice of the family accepts it */
    WN_JOB_FAILED,   /* no choice passed, or it could not be set up */
} wn_job_state;

/* "skipped", "tuned" and so on. */
const char *wn_job_state_name(wn_job_state state);

/* One key in one setting. */
typedef struct wn_job {
    const wn_workload_item *item;
    bool is_child; /* only a composite choice asked for it */
    wn_job_state state;
    const char *failure;
    wn_race_record race; /* race.winner is NULL unless it is tuned or current */
    double cost;         /* the default's estimate, times the count */
} wn_job;

typedef struct wn_tuning wn_tuning;

/* `activity` says what is being done for the job, and is NULL once the job has its final state. */
typedef void wn_progress_function(void *user, const wn_tuning *tuning, const wn_job *job, const char *activity);

/* Set the fields up to `user`, and leave the rest 0. */
struct wn_tuning {
    const wn_context *context; /* with no table, so that its defaults are those of an untuned run */
    wn_db *db;
    wn_family family; /* only this one's choices may win */
    wn_worker worker; /* with the deadline */
    wn_progress_function *progress;
    void *user;
    wn_workload problems;
    struct {
        wn_job **items; /* one for each of the problems: the workload's first, then children */
        size_t count, capacity;
    } jobs;
    size_t own_count; /* of jobs that are not children */
    wn_pool pool;
};

/* Fails only where nothing more can be stored. What became of each problem is in its job. */
wn_status wn_tune(wn_tuning *tuning, const wn_workload *workload, wn_error *error);

void wn_tuning_release(wn_tuning *tuning);

/* The job for a problem of the workload. */
const wn_job *wn_tuning_job(const wn_tuning *tuning, const wn_workload_item *item);

#endif
