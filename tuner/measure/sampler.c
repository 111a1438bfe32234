#include "tuner/measure/sampler.h"

#include <math.h>
#include <string.h>

#include "dispatch/gpu.h"
#include "tuner/measure/clock.h"

/* Thousands of times the cost of reading the clock, yet short enough that most samples see no interrupt. */
#define SAMPLE_SECONDS 100e-6

/* A call this long hardly feels what the caches held before it. */
#define LONG_CALL_SECONDS 2e-3

/* On a stage, which sees to the caches, only a call this short feels whether it was made just before. */
#define SHORT_CALL_SECONDS 250e-6

/* A brisk core's, per second. They tell whether any choice of a problem may be too quick to be timed on its own. */
#define BRISK_BYTES 4e10
#define BRISK_OPERATIONS 2e11
#define LEAST_CLOCK_STEPS 8

enum { MAX_BATCH = 1 << 16, MAX_DRIFTING_BATCH = 4, MAX_LAPS = 16, EVEN_UNITS_PER_THREAD = 8 };

void wn_rig_release(wn_rig *rig) {
    if (rig->context) {
        wn_release(&rig->context->allocator, rig->scratch);
        for (size_t i = 0; i < rig->state_count; i++)
            wn_release(&rig->context->allocator, rig->states[i].first);
    }
    wn_stage_release(&rig->stage);
    wn_evictor_release(&rig->evictor);
    *rig = (wn_rig){0};
}

void wn_rig_restore(const wn_rig *rig) {
    for (const wn_kept_state *state = rig->states; state < rig->states + rig->state_count; state++)
        memcpy((void *)state->region.data, state->first, state->region.bytes);
}

static wn_status run_calls(void *user, int calls, wn_error *error) {
    const wn_sampler *sampler = user;
    const wn_rig *rig = sampler->rig;
    for (int i = 0; i < calls; i++)
        WN_TRY(wn_plan_run(sampler->plan, rig->inputs, rig->outputs, rig->scratch, error));
    return WN_OK;
}

static void do_nothing(void *argument, const wn_member *member) {
    (void)argument, (void)member;
}

static wn_status prepare_lap(void *user, wn_error *error) {
    const wn_sampler *sampler = user;
    wn_rig *rig = sampler->rig;
    if (rig->drifts)
        wn_rig_restore(rig);
    if (sampler->cold)
        WN_TRY(wn_evict(&rig->evictor, sampler->plan, error));
    const wn_whereabouts constants = sampler->cold            ? WN_CONSTANTS_EVICTED
                                     : sampler->timed.warm_up ? WN_CONSTANTS_JUST_READ
                                                              : WN_CONSTANTS_ANYWHERE;
    if (rig->staged)
        wn_stage_set(&rig->stage, sampler->plan, rig->scratch, constants);
    else if (sampler->timed.threaded && rig->period <= 0) /* it may have dozed off meanwhile */
        rig->context->team->run(rig->context->setting.threads, do_nothing, NULL);
    return WN_OK;
}

/* Its pages are touched now, so that no sample pays for them. */
static wn_status grow_scratch(wn_rig *rig, size_t bytes, wn_error *error) {
    if (rig->scratch && bytes <= rig->scratch_bytes)
        return WN_OK;
    void *larger = wn_allocate(&rig->context->allocator, bytes);
    if (!larger)
        return wn_out_of_memory(error);
    wn_release(&rig->context->allocator, rig->scratch);
    rig->scratch = memset(larger, 0, bytes);
    rig->scratch_bytes = bytes;
    return WN_OK;
}

static void *copy_of(const wn_rig *rig, wn_region region) {
    void *copy = wn_allocate(&rig->context->allocator, region.bytes);
    return copy ? memcpy(copy, region.data, region.bytes) : NULL;
}

static wn_status keep_states(wn_rig *rig, wn_error *error) {
    const wn_problem *problem = rig->problem;
    for (int i = 0; i < problem->input_count; i++) {
        if (!wn_problem_in_place(problem, i) || rig->inputs[i] != rig->outputs[problem->op->inputs[i].output])
            continue;
        wn_kept_state *state = &rig->states[rig->state_count];
        state->region = wn_region_of(&problem->inputs[i], rig->inputs[i]);
        state->first = copy_of(rig, state->region);
        if (!state->first)
            return wn_out_of_memory(error);
        rig->state_count++;
    }
    return WN_OK;
}

/* State that a second call leaves as the first did, such as a cache of keys, need not be copied before each lap. */
static wn_status find_drift(wn_sampler *sampler, wn_error *error) {
    wn_rig *rig = sampler->rig;
    for (size_t i = 0; i < rig->state_count && !rig->drifts; i++) {
        const wn_region region = rig->states[i].region;
        WN_TRY(run_calls(sampler, 1, error));
        void *before = copy_of(rig, region);
        const wn_status status = before ? run_calls(sampler, 1, error) : wn_out_of_memory(error);
        rig->drifts = status != WN_OK || memcmp(before, region.data, region.bytes) != 0;
        wn_release(&rig->context->allocator, before);
        WN_TRY(status);
    }
    return WN_OK;
}

/* All choices of a problem are timed alike, so this goes by the problem alone. */
static wn_status start_rig(wn_sampler *sampler, wn_error *error) {
    wn_rig *rig = sampler->rig;
    const wn_cost cost = wn_problem_cost(rig->problem);
    const double brisk = cost.bytes / BRISK_BYTES + cost.operations / BRISK_OPERATIONS;
    if (!rig->alone && !rig->resident && brisk > LEAST_CLOCK_STEPS * wn_clock_step()) {
        WN_TRY(wn_stage_start(&rig->stage, rig->context, rig->problem, rig->inputs, rig->outputs, error));
        rig->staged = true;
    }
    WN_TRY(keep_states(rig, error));
    return find_drift(sampler, error);
}

static int count_sharers(const wn_schedule *schedule) {
    int sharers = schedule->threads;
    for (const wn_task *task = schedule->items; task < schedule->items + schedule->count; task++) {
        const int64_t threads = wn_max(task->threads, 1);
        const bool even = task->units % threads == 0 || task->units >= EVEN_UNITS_PER_THREAD * threads;
        sharers = even ? (int)wn_min(sharers, threads) : 1;
    }
    return sharers;
}

/* Lowers *call and *lap to the seconds of one call, and of one with all that comes before it. */
static wn_status try_lap(const wn_timed *timed, double *call, double *lap, wn_error *error) {
    const double begun = wn_now();
    if (timed->prepare)
        WN_TRY(timed->prepare(timed->user, error));
    const double start = wn_now();
    WN_TRY(timed->run(timed->user, timed->batch, error));
    const double end = wn_now();
    *call = fmin(*call, fmax(end - start, 1e-9) / timed->batch);
    *lap = fmin(*lap, fmax(end - begun, 1e-9));
    return WN_OK;
}

static wn_status size_samples(wn_sampler *sampler, wn_error *error) {
    const wn_rig *rig = sampler->rig;
    wn_timed *timed = &sampler->timed;
    double call = INFINITY, lap = INFINITY;
    WN_TRY(try_lap(timed, &call, &lap, error));
    if (call < 4 * LONG_CALL_SECONDS) /* the first call paid for page faults, and any one may be interrupted */
        WN_TRY(try_lap(timed, &call, &lap, error));
    timed->warm_up = call < (rig->staged || sampler->cold ? SHORT_CALL_SECONDS : LONG_CALL_SECONDS);
    const int limit = rig->staged || sampler->cold ? 1 : rig->drifts ? MAX_DRIFTING_BATCH : MAX_BATCH;
    while (call * timed->batch < SAMPLE_SECONDS / 2 && timed->batch < limit) {
        timed->batch = (int)fmin(ceil(SAMPLE_SECONDS / call), limit);
        WN_TRY(try_lap(timed, &call, &lap, error));
    }
    if (timed->prepare)
        timed->laps = (int)fmin(ceil(SAMPLE_SECONDS / fmax(lap, call * timed->batch)), MAX_LAPS);
    return WN_OK;
}

wn_status wn_sampler_start(wn_sampler *sampler, wn_rig *rig, const wn_plan *plan, wn_error *error) {
    *sampler = (wn_sampler){rig, plan, .cold = rig->streamed && plan->regions.count > 0};
    sampler->timed = (wn_timed){plan->context,
                                run_calls,
                                .user = sampler,
                                .threaded = plan->schedule.threads > 1,
                                .sharers = count_sharers(&plan->schedule),
                                .laps = 1,
                                .batch = 1,
                                .period = rig->period,
                                .waits = wn_plan_is_on_gpu(plan)};
    const bool first = !rig->context;
    rig->context = plan->context;
    const wn_status status = grow_scratch(rig, wn_plan_scratch_size(plan), error);
    if (status != WN_OK && first)
        rig->context = NULL;
    WN_TRY(status);
    if (first)
        WN_TRY(start_rig(sampler, error));
    if (rig->staged || rig->drifts || sampler->cold)
        sampler->timed.prepare = prepare_lap;
    return size_samples(sampler, error);
}

static void ignore_pass(void *user, size_t owner) {
    (void)user, (void)owner;
}

static void add_seconds(void *user, size_t owner, double seconds) {
    (void)owner;
    *(double *)user += seconds;
}

/* A GPU that has idled starts slowly, so short work is run until it has been busy for a while, and the best run counts.
 */
static wn_status sample_on_gpu(const wn_sampler *sampler, wn_reading *reading, wn_error *error) {
    const wn_rig *rig = sampler->rig;
    *reading = (wn_reading){INFINITY};
    const double until = wn_now() + LONG_CALL_SECONDS;
    for (int lap = 0; lap == 0 || (lap < MAX_LAPS && wn_now() < until); lap++) {
        double seconds = 0;
        const wn_frame frame = {rig->inputs, rig->outputs,
                                .observer = &(wn_observer){ignore_pass, &seconds, add_seconds}};
        if (rig->drifts)
            wn_rig_restore(rig);
        WN_TRY(wn_schedule_run(rig->context, &sampler->plan->schedule, &frame, NULL, error));
        reading->seconds = fmin(reading->seconds, fmax(seconds, 1e-9));
    }
    return WN_OK;
}

wn_status wn_sample(const wn_sampler *sampler, wn_reading *reading, wn_error *error) {
    const wn_plan *plan = sampler->plan;
    if (sampler->rig->resident && wn_plan_is_on_gpu(plan) && wn_context_gpu(plan->context)->picked->timestamps)
        return sample_on_gpu(sampler, reading, error);
    return wn_stopwatch(&sampler->timed, reading, error);
}

wn_status wn_sample_counters(const wn_sampler *sampler, wn_counters *counters, bool energy,
                             wn_counter values[WN_MAX_COUNTERS], size_t *count, wn_error *error) {
    const wn_timed *timed = &sampler->timed;
    const wn_rig *rig = sampler->rig;
    *count = 0;
    if (!counters->count || wn_plan_is_on_gpu(sampler->plan))
        return WN_OK;
    WN_TRY(timed->run(timed->user, timed->warm_up, error));
    const wn_count_request request = {
        sampler->plan,  rig->inputs, rig->outputs, rig->scratch, timed->laps * timed->batch,
        timed->prepare, timed->user, energy};
    return wn_counters_count(counters, &request, values, count, error);
}
