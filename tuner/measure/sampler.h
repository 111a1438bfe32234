/* Timing one plan, with the caches as a model would leave them. */
#ifndef WN_TUNER_MEASURE_SAMPLER_H
#define WN_TUNER_MEASURE_SAMPLER_H

#include "tuner/measure/counters.h"
#include "tuner/measure/evict.h"
#include "tuner/measure/stage.h"
#include "tuner/measure/stopwatch.h"

/* An input that lies in an output's memory, and its first values. */
typedef struct wn_kept_state {
    wn_region region;
    void *first;
} wn_kept_state;

/* What the plans of one problem run on. They share the scratch too, as they would in a program's arena. Set the fields
 * up to `resident`, and leave the rest 0. */
typedef struct wn_rig {
    const wn_problem *problem;
    const void *const *inputs; /* writable unless they are constant */
    void *const *outputs;
    bool streamed;
    bool alone;    /* the problem is called back to back, not as a node among others */
    double period; /* seconds from one call to the next; 0 for no idling */
    bool resident; /* only the time on the GPU counts, by its own clock, and no transfer */

    const wn_context *context; /* NULL until the first sampler starts */
    void *scratch;
    size_t scratch_bytes;
    wn_evictor evictor;
    bool staged; /* each call is timed on its own, on a stage that is set for it */
    wn_stage stage;
    wn_kept_state states[WN_MAX_INPUTS];
    size_t state_count;
    bool drifts; /* each call moves the state further, so it is put back before each lap */
} wn_rig;

void wn_rig_release(wn_rig *rig);

/* Gives the state its first values again, after something else has used the outputs. */
void wn_rig_restore(const wn_rig *rig);

/* It must not move once it has started. */
typedef struct wn_sampler {
    wn_rig *rig;
    const wn_plan *plan;
    bool cold; /* the constants are evicted before each call */
    wn_timed timed;
} wn_sampler;

/* Warms the plan up, and finds how many calls make a sample that is long enough for the clock. */
wn_status wn_sampler_start(wn_sampler *sampler, wn_rig *rig, const wn_plan *plan, wn_error *error);

wn_status wn_sample(const wn_sampler *sampler, wn_reading *reading, wn_error *error);

/* Runs one more sample under the counters instead of the clock, and gives their values per run. */
wn_status wn_sample_counters(const wn_sampler *sampler, wn_counters *counters, bool energy,
                             wn_counter values[WN_MAX_COUNTERS], size_t *count, wn_error *error);

#endif
