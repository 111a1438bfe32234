#include "tuner/measure/statistics.h"

#include <math.h>
#include <stdlib.h>

/* At each end of an interval. */
#define RISK 0.005

static int ascending(const void *first, const void *second) {
    const double a = *(const double *)first, b = *(const double *)second;
    return (a > b) - (a < b);
}

void wn_sort_values(double *values, size_t count) {
    qsort(values, count, sizeof *values, ascending);
}

double wn_median_in_place(double *values, size_t count) {
    if (!count)
        return NAN;
    wn_sort_values(values, count);
    return (values[(count - 1) / 2] + values[count / 2]) / 2;
}

double wn_spread_in_place(double *values, size_t count) {
    const double median = wn_median_in_place(values, count);
    return count ? (values[count - 1 - count / 10] - values[count / 10]) / median : NAN;
}

void wn_samples_add(wn_samples *samples, wn_reading reading) {
    samples->seconds[samples->count] = reading.seconds;
    samples->disturbed[samples->count++] = reading.disturbed;
}

/* The largest k for which a fair coin shows k heads or fewer with a chance of at most RISK; -1 if there is none. */
static int outliers_allowed(int tosses) {
    double term = ldexp(1, -tosses), chance = term;
    int heads = 0;
    for (; chance <= RISK; heads++) {
        term *= (double)(tosses - heads) / (heads + 1);
        chance += term;
    }
    return heads - 1;
}

wn_summary wn_summarise(const wn_samples *samples) {
    int disturbed = 0, count = 0;
    for (int i = 0; i < samples->count; i++)
        disturbed += samples->disturbed[i];
    double values[WN_MAX_SAMPLES] = {NAN};
    for (int i = 0; i < samples->count; i++)
        if (!samples->disturbed[i] || 4 * disturbed > 3 * samples->count)
            values[count++] = samples->seconds[i];
    const double median = wn_median_in_place(values, (size_t)count);
    const int outliers = outliers_allowed(count);
    return (wn_summary){.count = count,
                        .dropped = samples->count - count,
                        .median = median,
                        .low = outliers < 0 ? 0 : values[outliers],
                        .high = outliers < 0 ? INFINITY : values[count - 1 - outliers],
                        .min = values[0]};
}

wn_ratio wn_paired_ratio(const wn_samples *a, const wn_samples *b) {
    wn_samples ratios = {0};
    for (int i = 0; i < a->count && i < b->count; i++)
        wn_samples_add(&ratios, (wn_reading){a->seconds[i] / b->seconds[i], a->disturbed[i] || b->disturbed[i]});
    const wn_summary summary = wn_summarise(&ratios);
    return (wn_ratio){summary.count, summary.median, summary.low, summary.high};
}
