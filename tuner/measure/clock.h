#ifndef WN_TUNER_MEASURE_CLOCK_H
#define WN_TUNER_MEASURE_CLOCK_H

#include <time.h>

/* Seconds from an arbitrary start. PAPI's timers will not do: one is the wall clock, the other ticks at a fixed rate.
 */
static inline double wn_now(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

#endif
