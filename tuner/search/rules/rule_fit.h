/* Fitting rules to timings. This measures nothing and stores nothing. */
#ifndef WN_TUNER_SEARCH_RULES_RULE_FIT_H
#define WN_TUNER_SEARCH_RULES_RULE_FIT_H

#include "dispatch/rules.h"

enum { WN_FIT_CHOICES = 24, WN_FIT_SAMPLES = 96, WN_FIT_PIECES = 32 };

/* Choice 0 is the default, whichever that is for each sample. */
enum { WN_FIT_DEFAULT = 0 };

/* A choice that is slower than the default by more than this is really slower. */
#define WN_FIT_NOISE 1.03

/* One choice on one problem. */
typedef struct wn_trial {
    double time;       /* in any unit that the sample's trials share; NAN if it was not measured */
    double estimate;   /* above 0; infinite if it declines */
    uint64_t packings; /* of its constants; 0 for none */
} wn_trial;

typedef struct wn_fit_sample {
    const int64_t *numbers;
    wn_trial trials[WN_FIT_CHOICES];
    bool open; /* a choice may be picked here with no time, on the strength of its others, for it can still be timed */
} wn_fit_sample;

typedef struct wn_fit_request {
    wn_box hull; /* which holds every sample */
    /* For each number, the lowest that always equals it. They are cut together. */
    int twins[WN_MAX_RULE_NUMBERS];
    wn_fit_sample samples[WN_FIT_SAMPLES];
    int sample_count, choice_count;
} wn_fit_request;

typedef struct wn_piece {
    wn_box box;
    double factors[WN_FIT_CHOICES]; /* 0 for a choice that is not listed */
    int sample_count;
} wn_piece;

typedef struct wn_fit {
    wn_piece pieces[WN_FIT_PIECES];
    int count;
} wn_fit;

/* Cuts the hull into pieces, and lists choices for each. A cut or a choice must gain more than noise could, and no
 * sample gets a choice that is slower than its default. One packing is kept to where that costs under 1%. */
void wn_fit_rules(const wn_fit_request *request, wn_fit *fit);

/* The piece that holds these numbers, which lie in the hull. */
const wn_piece *wn_fit_piece(const wn_fit *fit, const int64_t *numbers);

/* What dispatch would take: the lowest estimate times factor, or the default if all that are listed decline. */
int wn_fit_pick(const double *factors, const wn_fit_sample *sample);

#endif
