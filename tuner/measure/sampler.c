#include "tuner/measure/sampler.h"

#include <math.h>
#include <stdlib.h>

#include "tuner/measure/clock.h"

/* Thousands of times the cost of reading the clock, yet short enough that most samples see no interrupt. */
#define SAMPLE_SECONDS 100e-6

/* A run this long hardly feels what the caches held before it. */
#define LONG_RUN_SECONDS 2e-3

enum { MAX_BATCH = 1 << 16, MAX_COLD_BATCH = 16 };

void wn_rig_release(wn_rig *rig) {
    free(rig->scratch);
    wn_evictor_release(&rig->evictor);
    *rig = (wn_rig){0};
}

static wn_status grow_scratch(wn_rig *rig, size_t bytes, wn_error *error) {
    if (rig->scratch && bytes <= rig->scratch_bytes)
        return WN_OK;
    free(rig->scratch);
    rig->scratch = malloc(bytes + 1);
    if (!rig->scratch)
        return wn_out_of_memory(error);
    rig->scratch_bytes = bytes;
    return WN_OK;
}

static wn_status run_times(const wn_sampler *sampler, int runs, wn_error *error) {
    const wn_rig *rig = sampler->rig;
    for (int i = 0; i < runs; i++)
        WN_TRY(wn_plan_run(sampler->plan, rig->inputs, rig->outputs, rig->scratch, error));
    return WN_OK;
}

static void do_nothing(void *argument, const wn_member *member) {
    (void)argument, (void)member;
}

/* Within a program the team is awake, so no plan may be charged for waking it. */
static void wake_team(const wn_plan *plan) {
    if (plan->schedule.threads > 1)
        plan->context->team->run(plan->context->setting.threads, do_nothing, NULL);
}

/* A sample is made of stretches, between which the constants are evicted. `counters` may be NULL. */
static wn_status run_sample(const wn_sampler *sampler, wn_counters *counters, double *seconds, wn_error *error) {
    const int stretches = sampler->cold ? sampler->batch : 1;
    double total = 0;
    WN_TRY(run_times(sampler, sampler->warm_up, error));
    for (int i = 0; i < stretches; i++) {
        if (sampler->cold)
            WN_TRY(wn_evict(&sampler->rig->evictor, sampler->plan, error));
        wake_team(sampler->plan);
        if (counters)
            wn_counters_start(counters);
        const double start = wn_now();
        const wn_status status = run_times(sampler, sampler->batch / stretches, error);
        total += wn_now() - start;
        if (counters)
            wn_counters_stop(counters);
        WN_TRY(status);
    }
    *seconds = fmax(total, 1e-9) / sampler->batch;
    return WN_OK;
}

wn_status wn_sampler_start(wn_sampler *sampler, wn_rig *rig, const wn_plan *plan, wn_error *error) {
    *sampler = (wn_sampler){rig, plan, .cold = rig->streamed && plan->regions.count > 0, .batch = 1};
    WN_TRY(grow_scratch(rig, wn_plan_scratch_size(plan), error));
    double seconds, again;
    WN_TRY(run_sample(sampler, NULL, &seconds, error));
    if (seconds >= 4 * LONG_RUN_SECONDS)
        return WN_OK;
    /* The first run paid for page faults, and any one run may be interrupted. */
    WN_TRY(run_sample(sampler, NULL, &again, error));
    seconds = fmin(seconds, again);
    sampler->warm_up = seconds < LONG_RUN_SECONDS && !sampler->cold;
    const int limit = sampler->cold ? MAX_COLD_BATCH : MAX_BATCH;
    while (seconds * sampler->batch < SAMPLE_SECONDS / 2 && sampler->batch < limit) {
        sampler->batch = (int)fmin(ceil(SAMPLE_SECONDS / seconds), limit);
        WN_TRY(run_sample(sampler, NULL, &again, error));
        seconds = fmin(seconds, again);
    }
    return WN_OK;
}

wn_status wn_sample(const wn_sampler *sampler, double *seconds, wn_error *error) {
    return run_sample(sampler, NULL, seconds, error);
}

wn_status wn_sample_counters(const wn_sampler *sampler, wn_counters *counters, wn_counter values[WN_MAX_COUNTERS],
                             size_t *count, wn_error *error) {
    *count = 0;
    if (!counters->count)
        return WN_OK;
    double seconds;
    const wn_status status = run_sample(sampler, counters, &seconds, error);
    *count = wn_counters_take(counters, sampler->batch, values);
    return status;
}
