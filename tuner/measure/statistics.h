/* Order statistics. Timing noise has no bound, so nothing here uses a mean or a variance. */
#ifndef WN_TUNER_MEASURE_STATISTICS_H
#define WN_TUNER_MEASURE_STATISTICS_H

#include "db/db.h"

#define WN_MAX_SAMPLES 64

/* Seconds per run, one for each round that a contestant ran. */
typedef struct wn_samples {
    int count;
    double seconds[WN_MAX_SAMPLES];
} wn_samples;

void wn_sort_values(double *values, size_t count);

/* Sorts the values. NAN if there are none. */
double wn_median_in_place(double *values, size_t count);

/* NAN if there are no samples. */
double wn_samples_median(const wn_samples *samples);
double wn_samples_min(const wn_samples *samples);

/* a over b, in the rounds that both ran. The interval is the sign test's: whatever the noise, the true median lies
 * beyond a given end at most once in 100. It is from 0 to infinity with fewer than 7 pairs. */
wn_ratio wn_paired_ratio(const wn_samples *a, const wn_samples *b);

#endif
