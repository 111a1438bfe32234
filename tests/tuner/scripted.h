/* A variant of `abs` that moves software-defined PAPI events by known amounts. For each element it counts 4 cycles, 2
 * instructions and 1 cache miss on the thread that does the work, and 5 microjoules for the whole process. */
#ifndef WN_TESTS_TUNER_SCRIPTED_H
#define WN_TESTS_TUNER_SCRIPTED_H

#include <dlfcn.h>
#include <math.h>
#include <stdatomic.h>
#include <string.h>

#include "ops/variant.h"

/* Branch misses are turned off, and the task clock is mapped to an event that stays at 0. */
#define SCRIPTED_COUNTERS                                                                                              \
    "cycles=sde:::scripted::cycles,instructions=sde:::scripted::instructions,branch_misses=,"                          \
    "cache_misses=sde:::scripted::misses,task_clock_ns=sde:::scripted::nothing,energy_uj=sde:::scripted::energy"

enum { CYCLES, INSTRUCTIONS, MISSES, ENERGY };

static _Thread_local long long thread_counts[ENERGY];
static atomic_llong energy;

static long long read_event(void *number) {
    const int event = *(const int *)number;
    return event == ENERGY ? energy : thread_counts[event];
}

/* False where PAPI's library for such events is not installed. Call it before PAPI starts. */
static bool register_events(void) {
    static const char *const names[] = {"cycles", "instructions", "misses", "energy"};
    static int numbers[] = {CYCLES, INSTRUCTIONS, MISSES, ENERGY};
    void *library = dlopen("libsde.so.1", RTLD_NOW | RTLD_GLOBAL);
    if (!library)
        return false;
    void *(*init)(const char *name);
    int (*add)(void *handle, const char *name, int mode, int type, long long (*read)(void *), void *argument);
    const void *symbols[] = {dlsym(library, "papi_sde_init"), dlsym(library, "papi_sde_register_counter_cb")};
    memcpy((void *)&init, (const void *)&symbols[0], sizeof init);
    memcpy((void *)&add, (const void *)&symbols[1], sizeof add);
    void *handle = init && add ? init("scripted") : NULL;
    for (size_t i = 0; handle && i < WN_COUNT(names); i++)
        add(handle, names[i], 0, 0, read_event, &numbers[i]); /* read-only, a difference, a long long */
    return handle;
}

static wn_status run_first(const wn_work *work, int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; i++)
        ((float *)work->buffers[1])[i] = fabsf(((const float *)work->buffers[0])[i]);
    thread_counts[CYCLES] += 3 * (end - begin);
    thread_counts[INSTRUCTIONS] += 2 * (end - begin);
    energy += 5 * (end - begin);
    return WN_OK;
}

static wn_status run_second(const wn_work *work, int64_t begin, int64_t end) {
    (void)work;
    thread_counts[CYCLES] += end - begin;
    thread_counts[MISSES] += end - begin;
    return WN_OK;
}

/* Two steps, so that a team meets at a barrier. */
static wn_status prepare_scripted(const wn_problem *problem, const int *knobs, wn_plan_builder *plan) {
    (void)knobs;
    const int64_t count = wn_elements(&problem->outputs[0]);
    wn_step step = {
        .run = run_first, .units = count, .buffers = {wn_input(plan, 0), wn_output(plan, 0)}, .cycles = (double)count};
    WN_TRY(wn_add_step(plan, &step));
    step.run = run_second;
    return wn_add_step(plan, &step);
}

static const wn_variant scripted = {sizeof(wn_variant), "planted.scripted", "abs", .dtypes = WN_DTYPES_F32,
                                    .prepare = prepare_scripted};
static const wn_variant *const scripted_variants[] = {&scripted};
static const wn_catalog scripted_catalog = {sizeof(wn_catalog), NULL, 0, WN_LIST(scripted_variants)};

#endif
