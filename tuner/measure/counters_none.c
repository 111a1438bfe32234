/* In place of counters.c and counting.c, in a build without PAPI. */
#include "tuner/measure/counters.h"

void wn_counters_open(wn_counters *counters) {
    *counters = (wn_counters){
        .missing = {"cycles", "instructions", "cache_misses", "branch_misses", "task_clock_ns", "energy_uj"},
        .reason = "this build has no PAPI"};
    while (counters->missing[counters->missing_count])
        counters->missing_count++;
}

void wn_counters_close(wn_counters *counters) {
    (void)counters;
}

const char *wn_counters_bad_mapping(void) {
    return NULL;
}

wn_status wn_counters_count(wn_counters *counters, const wn_count_request *request, wn_counter values[WN_MAX_COUNTERS],
                            size_t *count, wn_error *error) {
    (void)counters, (void)request, (void)values, (void)error;
    *count = 0;
    return WN_OK;
}
