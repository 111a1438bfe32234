/* Order statistics. Timing noise has no bound, so nothing here uses a mean or a variance. */
#ifndef WN_TUNER_MEASURE_STATISTICS_H
#define WN_TUNER_MEASURE_STATISTICS_H

#include "db/db.h"
#include "tuner/measure/stopwatch.h"

#define WN_MAX_SAMPLES 256

/* With fewer samples or pairs than this, an interval is from 0 to infinity. */
#define WN_FEWEST_FOR_INTERVAL 8

/* Seconds per run, one for each round that a contestant ran. The functions below drop the disturbed ones, unless those
 * are over three quarters: then the machine is always like that, and they are the best that there is. */
typedef struct wn_samples {
    int count;
    double seconds[WN_MAX_SAMPLES];
    bool disturbed[WN_MAX_SAMPLES];
} wn_samples;

void wn_samples_add(wn_samples *samples, wn_reading reading);

void wn_sort_values(double *values, size_t count);

/* Sorts the values. NAN if there are none. */
double wn_median_in_place(double *values, size_t count);

/* An interval is the sign test's: whatever the noise, it holds the true median 99 times in 100. */
typedef struct wn_summary {
    int count, dropped;
    double median, low, high, min; /* the median and the least are NAN if there are no samples */
} wn_summary;

wn_summary wn_summarise(const wn_samples *samples);

/* a over b, in the rounds that both ran. */
wn_ratio wn_paired_ratio(const wn_samples *a, const wn_samples *b);

/* How far apart the first and the last decile lie, as a share of the median. Sorts the values. NAN if there are none.
 */
double wn_spread_in_place(double *values, size_t count);

#endif
