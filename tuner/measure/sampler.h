/* Timing one plan, with the caches as a model would leave them. */
#ifndef WN_TUNER_MEASURE_SAMPLER_H
#define WN_TUNER_MEASURE_SAMPLER_H

#include "tuner/measure/counters.h"
#include "tuner/measure/evict.h"

/* What the plans of one problem run on. They share the scratch too, as they would in a program's arena. */
typedef struct wn_rig {
    const void *const *inputs;
    void *const *outputs;
    bool streamed;
    void *scratch;
    size_t scratch_bytes;
    wn_evictor evictor;
} wn_rig;

void wn_rig_release(wn_rig *rig);

typedef struct wn_sampler {
    wn_rig *rig;
    const wn_plan *plan;
    bool cold;    /* the constants are evicted before each run */
    bool warm_up; /* an untimed run comes before each sample */
    int batch;    /* runs per sample */
} wn_sampler;

/* Warms the plan up, and finds how many runs make a sample that is long enough for the clock. */
wn_status wn_sampler_start(wn_sampler *sampler, wn_rig *rig, const wn_plan *plan, wn_error *error);

/* Seconds per run; never 0. */
wn_status wn_sample(const wn_sampler *sampler, double *seconds, wn_error *error);

/* Runs one more sample under the counters instead of the clock, and gives their values per run. */
wn_status wn_sample_counters(const wn_sampler *sampler, wn_counters *counters, wn_counter values[WN_MAX_COUNTERS],
                             size_t *count, wn_error *error);

#endif
