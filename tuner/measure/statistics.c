#include "tuner/measure/statistics.h"

#include <math.h>
#include <stdlib.h>

#define RISK 0.01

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

double wn_samples_median(const wn_samples *samples) {
    wn_samples copy = *samples;
    return wn_median_in_place(copy.seconds, (size_t)copy.count);
}

double wn_samples_min(const wn_samples *samples) {
    double least = NAN;
    for (int i = 0; i < samples->count; i++)
        least = fmin(least, samples->seconds[i]);
    return least;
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

wn_ratio wn_paired_ratio(const wn_samples *a, const wn_samples *b) {
    const int pairs = (int)wn_min(a->count, b->count);
    double ratios[WN_MAX_SAMPLES] = {0};
    for (int i = 0; i < pairs; i++)
        ratios[i] = a->seconds[i] / b->seconds[i];
    const double median = wn_median_in_place(ratios, (size_t)pairs);
    const int outliers = outliers_allowed(pairs);
    if (outliers < 0)
        return (wn_ratio){pairs, median, 0, INFINITY};
    return (wn_ratio){pairs, median, ratios[outliers], ratios[pairs - 1 - outliers]};
}
