#include "tuner/measure/counters.h"

#include <papi.h>
#include <stdio.h>
#include <string.h>

/* The kernel's generic event comes first: it means the same on every CPU. PAPI's preset is the fallback. */
static const struct counter_kind {
    const char *name;
    const char *events[2];
    bool always_moves; /* any work at all makes it count */
} kinds[] = {
    {"cycles", {"perf::CYCLES", "PAPI_TOT_CYC"}, true},
    {"instructions", {"perf::INSTRUCTIONS", "PAPI_TOT_INS"}, true},
    {"cache_misses", {"perf::CACHE-MISSES", "PAPI_L3_TCM"}},
    {"branch_misses", {"perf::BRANCH-MISSES", "PAPI_BR_MSP"}},
    {"task_clock_ns", {"perf::TASK-CLOCK"}, true},
};

/* Whether the set starts and stops, and its last event counts. Some hypervisors offer counters that stay at 0. */
static int try_counting(const wn_counters *counters, bool must_move) {
    long long values[WN_MAX_COUNTERS] = {0};
    int code = PAPI_start(counters->event_set);
    if (code != PAPI_OK)
        return code;
    for (volatile int i = 0; i < 10000; i++)
        continue;
    code = PAPI_stop(counters->event_set, values);
    return code == PAPI_OK && must_move && values[counters->count] == 0 ? PAPI_ENOSUPP : code;
}

/* PAPI lists events that cannot be added, and adds events that cannot be started. */
static int try_event(wn_counters *counters, const char *event, bool must_move) {
    int code = PAPI_add_named_event(counters->event_set, event);
    if (code != PAPI_OK)
        return code;
    code = try_counting(counters, must_move);
    if (code != PAPI_OK)
        PAPI_remove_named_event(counters->event_set, event);
    return code;
}

static int add_kind(wn_counters *counters, const struct counter_kind *kind) {
    const int code = try_event(counters, kind->events[0], kind->always_moves);
    if (code == PAPI_OK || !kind->events[1])
        return code;
    return try_event(counters, kind->events[1], kind->always_moves) == PAPI_OK ? PAPI_OK : code;
}

static void explain(wn_counters *counters, int code) {
    const int index = PAPI_get_component_index("perf_event");
    const PAPI_component_info_t *component = index >= 0 ? PAPI_get_component_info(index) : NULL;
    const char *cause = component && component->disabled ? component->disabled_reason : PAPI_strerror(code);
    const char *advice = code == PAPI_EPERM || (cause && strstr(cause, "paranoid"))
                             ? "set the sysctl kernel.perf_event_paranoid to 2 or less"
                             : "virtual machines and containers often hide the counters, and PAPI must know the CPU";
    snprintf(counters->reason, sizeof counters->reason, "PAPI %d.%d says \"%.300s\"; %s",
             PAPI_VERSION_MAJOR(PAPI_VERSION), PAPI_VERSION_MINOR(PAPI_VERSION), cause ? cause : "no reason", advice);
}

void wn_counters_open(wn_counters *counters) {
    *counters = (wn_counters){.event_set = PAPI_NULL};
    const int version = PAPI_library_init(PAPI_VER_CURRENT);
    const int ready = version == PAPI_VER_CURRENT ? PAPI_create_eventset(&counters->event_set)
                      : version < 0               ? version
                                                  : PAPI_EINVAL;
    for (size_t i = 0; i < WN_COUNT(kinds); i++) {
        const int code = ready == PAPI_OK ? add_kind(counters, &kinds[i]) : ready;
        if (code == PAPI_OK) {
            counters->names[counters->count++] = kinds[i].name;
            continue;
        }
        if (!counters->missing_count)
            explain(counters, code);
        counters->missing[counters->missing_count++] = kinds[i].name;
    }
}

void wn_counters_close(wn_counters *counters) {
    if (counters->event_set != PAPI_NULL) {
        PAPI_cleanup_eventset(counters->event_set);
        PAPI_destroy_eventset(&counters->event_set);
    }
    if (PAPI_is_initialized())
        PAPI_shutdown();
    counters->count = 0;
}

void wn_counters_start(wn_counters *counters) {
    if (PAPI_start(counters->event_set) != PAPI_OK)
        counters->spoiled = true;
}

void wn_counters_stop(wn_counters *counters) {
    long long values[WN_MAX_COUNTERS] = {0};
    if (PAPI_stop(counters->event_set, values) != PAPI_OK)
        counters->spoiled = true;
    for (size_t i = 0; i < counters->count; i++)
        counters->totals[i] += values[i];
}

size_t wn_counters_take(wn_counters *counters, int runs, wn_counter values[WN_MAX_COUNTERS]) {
    const size_t count = counters->spoiled ? 0 : counters->count;
    for (size_t i = 0; i < count; i++) {
        snprintf(values[i].name, sizeof values[i].name, "%s", counters->names[i]);
        values[i].value = (double)counters->totals[i] / runs;
    }
    memset(counters->totals, 0, sizeof counters->totals);
    counters->spoiled = false;
    return count;
}
