/* Whether a tuned program is kept in place of the untuned one. Like the race, this knows no clock or process.
 *
 * A race keeps the default unless the leader is proved faster. That would throw away most of what tuning gains on a
 * whole model, which is small beside the noise and made of winners that were each proved alone. So here a program stays
 * if it is likely to be faster. */
#ifndef WN_TUNER_SEARCH_LINEUPS_VERDICT_H
#define WN_TUNER_SEARCH_LINEUPS_VERDICT_H

#include "tuner/measure/statistics.h"

#define WN_MAX_STAGES 16
#define WN_MAX_STAGE_PAIRS 32
#define WN_MIN_VERDICT_PAIRS 3

/* Pairs of times, in seconds. Where a program's memory happens to lie moves its time by a percent or two, which no
 * number of samples averages out. So they come in stages, each on instances that were built for it. Starts as {0}. */
typedef struct wn_pairs {
    int pairs, stages;
    int stage_ends[WN_MAX_STAGES];
    double untuned[WN_MAX_STAGES * WN_MAX_STAGE_PAIRS], tuned[WN_MAX_STAGES * WN_MAX_STAGE_PAIRS];
} wn_pairs;

/* The caller keeps to the limits above. The first pair starts a stage in any case. */
void wn_pairs_add(wn_pairs *evidence, bool starts_stage, double untuned, double tuned);

typedef struct wn_model_verdict {
    wn_ratio speedup;
    double untuned_seconds, tuned_seconds;
    bool kept;    /* it is likely to be faster */
    bool certain; /* and the whole interval says so */
    bool settled; /* more samples would change nothing that matters */
} wn_model_verdict;

/* With fewer than WN_MIN_VERDICT_PAIRS pairs, it gives only figures. */
wn_model_verdict wn_weigh_pairs(const wn_pairs *evidence);

#endif
