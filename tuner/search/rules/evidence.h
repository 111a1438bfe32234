/* From the races of a track's samples to what rules are fitted to, and from a fit to the rules that are stored. */
#ifndef WN_TUNER_SEARCH_RULES_EVIDENCE_H
#define WN_TUNER_SEARCH_RULES_EVIDENCE_H

#include "tuner/search/rules/rule_fit.h"
#include "tuner/search/rules/tracks.h"

/* A choice that was near the best at some sample. The first is the default. */
typedef struct wn_contender {
    char text[WN_CHOICE_TEXT_SIZE];
    wn_choice choice;
    bool thorough; /* it has passed the thorough check at some sample */
} wn_contender;

typedef struct wn_evidence {
    const wn_tuning *tuning;
    wn_contender contenders[WN_FIT_CHOICES];
    wn_sample *samples[WN_FIT_SAMPLES]; /* behind the request's */
    wn_fit_request request;
    wn_fit fit;
    wn_rule_loss losses[WN_FIT_PIECES]; /* none held out, after a fit */
} wn_evidence;

/* Whether it has a winner from the variants as they are now. */
bool wn_sample_has_race(const wn_sample *sample);

/* Fits the track's rules. A `hopeful` fit may pick what is yet to be timed or checked, and shows what to measure next;
 * only the other kind may be stored. The fit has no piece if no sample has been tuned. */
wn_status wn_evidence_fit(wn_evidence *evidence, const wn_tuning *tuning, const wn_track *track, bool hopeful,
                          wn_error *error);

/* The contenders' trials at any sample of the track. Their times are over the best in its race. A variant from outside
 * has none where it has not passed the thorough check. */
wn_status wn_evidence_at(const wn_evidence *evidence, wn_sample *sample, wn_fit_sample *row, wn_error *error);

/* The fit's rules, in memory from the pool. */
wn_status wn_evidence_rules(const wn_evidence *evidence, wn_pool *pool, wn_rule_set *set, wn_error *error);

#endif
