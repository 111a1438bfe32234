/* Checking choices against the reference. Nothing here calls the operating system, so tests and boards use it too. */
#ifndef WN_TUNER_CHECK_CHECK_H
#define WN_TUNER_CHECK_CHECK_H

#include "dispatch/plan.h"

/* One problem with seeded inputs and the outputs that the reference gives for them, which are computed once. It serves
 * one caller at a time. */
typedef struct wn_case wn_case;

wn_status wn_case_create(const wn_context *context, const wn_problem *problem, uint64_t seed, wn_case **created,
                         wn_error *error);
void wn_case_destroy(wn_case *subject);

typedef enum wn_outcome {
    WN_OUTCOME_PASSED,
    WN_OUTCOME_DECLINED,
    WN_OUTCOME_WRONG_VALUE,
    WN_OUTCOME_STRAY_WRITE, /* outside its outputs and scratch, or to an input */
    WN_OUTCOME_FAILED,      /* it gave an error on valid inputs */
} wn_outcome;

/* "passed", "declined", "wrong_value", "stray_write" or "failed". */
const char *wn_outcome_name(wn_outcome outcome);

typedef struct wn_verdict {
    wn_outcome outcome;
    double worst;     /* the largest error seen, as a share of what is allowed */
    char detail[256]; /* empty when it passed */
} wn_verdict;

/* Runs a choice on every round of inputs, with poisoned outputs and scratch between guard bands, and also in place
 * where the op allows that; then with other values of the attributes that keys leave out, and on data that must fail.
 * The status is about the checker itself: a bad choice is WN_OK with its verdict. */
wn_status wn_case_check(wn_case *subject, const wn_choice *choice, bool streamed, wn_verdict *verdict, wn_error *error);

/* For timing: a plan over the case's ordinary inputs, and the buffers to run it on. The plans of one case share packed
 * constants, and must be destroyed before it. State lies in its output, as callers would have it. */
wn_status wn_case_plan(wn_case *subject, const wn_choice *choice, bool streamed, wn_plan **plan, wn_error *error);
const void *const *wn_case_inputs(const wn_case *subject);
void *const *wn_case_outputs(const wn_case *subject);

#endif
