/* Running one plan on one trial, and judging what it did. */
#ifndef WN_TUNER_CHECK_ATTEMPT_H
#define WN_TUNER_CHECK_ATTEMPT_H

#include "tuner/check/case.h"

typedef struct wn_attempt {
    wn_case *subject;
    wn_trial *trial;
    wn_verdict *verdict;
    wn_plan *plan;
    bool fast; /* some step of it may reduce precision */
    /* Of the outputs and scratch. Inputs and packed constants are copied there too, if they are to lie against a fence.
     */
    wn_placing placing;
    unsigned char output_poison, scratch_poison;
    unsigned shared;               /* a bit for each input that lies in an output's memory */
    bool bad_data;                 /* an input holds a value that must fail the run */
    void *results[WN_MAX_OUTPUTS]; /* dense copies of the outputs of the last run */
} wn_attempt;

static inline bool wn_passing(const wn_attempt *a) {
    return a->verdict->outcome == WN_OUTCOME_PASSED;
}

/* Sets the verdict, and adds which run it was. */
WN_PRINTF(3, 4) void wn_reject(const wn_attempt *a, wn_outcome outcome, const char *format, ...);

/* Runs the plan once, and judges its status and the memory that it touched. */
wn_status wn_attempt_run(const wn_attempt *a, wn_error *error);

/* Judges the results against the trial's expectations. */
wn_status wn_attempt_compare(const wn_attempt *a, wn_error *error);

/* An element of an output. */
typedef struct wn_element {
    int output;
    int64_t index;
} wn_element;

typedef struct wn_words {
    char text[64];
} wn_words;

/* As in "output 7", or "in result 1, output 7". */
wn_words wn_element_name(const wn_attempt *a, wn_element element);

/* Finds the first element whose bits differ between the results and `others`, with all NaNs alike. */
bool wn_find_difference(const wn_attempt *a, void *const *others, wn_element *found);

#endif
