#include "tuner/search/lineups/verdict.h"

#include <math.h>
#include <string.h>

/* In standard errors of the gain. A third of one makes a gain nearly twice as likely as a loss. */
#define LIKELY (1.0 / 3)
#define CERTAIN 2.5
#define BEYOND_DOUBT 8.0

/* What a stage is taken to be off by until several have shown how far they differ. */
#define PLACEMENT_ERROR 0.007

/* With an error this small, either answer costs next to nothing. */
#define NEGLIGIBLE_ERROR 0.0012

/* For normal noise: its deviation over its median and mean absolute deviations, and a midmean's error over a mean's. */
#define PER_MEDIAN_DEVIATION 1.4826
#define PER_MEAN_DEVIATION 1.2533
#define MIDMEAN_INEFFICIENCY 1.1

enum { MAX_PAIRS = WN_MAX_STAGES * WN_MAX_STAGE_PAIRS, MIN_SETTLED_STAGES = 3 };

void wn_pairs_add(wn_pairs *evidence, bool starts_stage, double untuned, double tuned) {
    evidence->stages += starts_stage || !evidence->stages;
    evidence->untuned[evidence->pairs] = untuned;
    evidence->tuned[evidence->pairs++] = tuned;
    evidence->stage_ends[evidence->stages - 1] = evidence->pairs;
}

static double median_of(const double *values, int count) {
    double copy[MAX_PAIRS];
    memcpy(copy, values, (size_t)count * sizeof *copy);
    return wn_median_in_place(copy, (size_t)count);
}

/* The mean of the middle half. Interrupted samples move it as little as a median, and it needs a quarter fewer pairs.
 */
static double midmean_of(const double *values, int count) {
    double sorted[MAX_PAIRS], sum = 0;
    memcpy(sorted, values, (size_t)count * sizeof *sorted);
    wn_sort_values(sorted, (size_t)count);
    const int trimmed = (count + 1) / 4;
    for (int i = trimmed; i < count - trimmed; i++)
        sum += sorted[i];
    return count ? sum / (count - 2 * trimmed) : NAN;
}

/* The deviation of a few values is understated, which the last factor makes up for. */
static double error_from_pairs(const double *gains, int count, double gain) {
    double deviations[MAX_PAIRS];
    for (int i = 0; i < count; i++)
        deviations[i] = fabs(gains[i] - gain);
    const double deviation = PER_MEDIAN_DEVIATION * wn_median_in_place(deviations, (size_t)count);
    return MIDMEAN_INEFFICIENCY * deviation / sqrt(count) * (1 + 3.0 / count);
}

static double error_from_stages(const wn_pairs *evidence, const double *gains, double gain) {
    double sum = PLACEMENT_ERROR;
    for (int stage = 0, start = 0; stage < evidence->stages; start = evidence->stage_ends[stage++])
        sum += PER_MEAN_DEVIATION * fabs(midmean_of(gains + start, evidence->stage_ends[stage] - start) - gain);
    return MIDMEAN_INEFFICIENCY * sum / evidence->stages / sqrt(evidence->stages);
}

wn_model_verdict wn_weigh_pairs(const wn_pairs *evidence) {
    const int pairs = evidence->pairs;
    double gains[MAX_PAIRS] = {0};
    for (int i = 0; i < pairs; i++)
        gains[i] = log(evidence->untuned[i] / evidence->tuned[i]);
    const double gain = midmean_of(gains, pairs);
    wn_model_verdict verdict = {{pairs, exp(gain), 0, INFINITY}, median_of(evidence->untuned, pairs)};
    /* Not its own median: where the machine drifts, two medians may contradict the pairs. */
    verdict.tuned_seconds = verdict.untuned_seconds / verdict.speedup.median;
    if (pairs < WN_MIN_VERDICT_PAIRS)
        return verdict;

    const double error = fmax(error_from_pairs(gains, pairs, gain), error_from_stages(evidence, gains, gain));
    verdict.kept = gain >= LIKELY * error;
    if (pairs < WN_FEWEST_FOR_INTERVAL)
        return verdict;
    verdict.speedup.low = exp(gain - CERTAIN * error);
    verdict.speedup.high = exp(gain + CERTAIN * error);
    verdict.certain = verdict.speedup.low > 1;
    /* Each look is one more chance for noise to pass, so stopping early asks for more than the interval does. */
    verdict.settled =
        fabs(gain) > BEYOND_DOUBT * error ||
        (evidence->stages >= MIN_SETTLED_STAGES && (fabs(gain) > (CERTAIN + 1) * error || error < NEGLIGIBLE_ERROR));
    return verdict;
}
