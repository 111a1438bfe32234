#ifndef WN_TUNER_MEASURE_CLOCK_H
#define WN_TUNER_MEASURE_CLOCK_H

#include <time.h>

/* 0 for a clock that cannot be read. */
static inline double wn_seconds_of(clockid_t clock) {
    struct timespec now = {0};
    clock_gettime(clock, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

/* Seconds from an arbitrary start. PAPI's timers will not do: one is the wall clock, the other ticks at a fixed rate.
 */
static inline double wn_now(void) {
    return wn_seconds_of(CLOCK_MONOTONIC);
}

#endif
