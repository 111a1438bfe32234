/* The inside of a case. */
#ifndef WN_TUNER_CHECK_CASE_H
#define WN_TUNER_CHECK_CASE_H

#include "tuner/check/guarded.h"
#include "tuner/check/oracle.h"

/* The first three are the op's rounds. */
typedef enum wn_trial_kind {
    WN_TRIAL_ORDINARY,
    WN_TRIAL_TURNED,
    WN_TRIAL_EXTREME,
    /* A winner serves every problem with its key, so where that leaves out attributes, this has other values for them.
     */
    WN_TRIAL_VARIED,
    /* For sums: each float input has one size, a power of two. Then nothing is rounded, in any order of summation and
     * in any precision of the factors, so one term stands out among millions. */
    WN_TRIAL_SIGNS,
    WN_TRIAL_TURNED_SIGNS,
    WN_TRIAL_COUNT,
} wn_trial_kind;

/* What must come of a trial's inputs. */
typedef struct wn_expected {
    bool made;
    wn_depth depth;
    const wn_variant *party;         /* whose check it was made for */
    wn_answer values;                /* f64 where they have a tolerance, else in the output's own dtype */
    wn_answer magnitudes;            /* where the op has them, and the ordinary trial's do not serve */
    double *allowed[WN_MAX_OUTPUTS]; /* each value's tolerance; NULL where results are exact */
    bool *may_be_nan;                /* of output 0; NULL where the op spreads none */
} wn_expected;

typedef struct wn_trial {
    wn_trial_kind kind;
    const wn_problem *problem; /* NULL until its inputs are made */
    wn_guarded inputs[WN_MAX_INPUTS];
    wn_expected expected;
    void *canonical[WN_MAX_OUTPUTS]; /* dense: what the canonical choice gave, once that was needed */
} wn_trial;

/* A store that a kernel wrote to gives way to a new one, but lasts as long as the plans that point into it. */
typedef struct wn_case_store {
    wn_store store;
    struct wn_case_store *spoilt;
} wn_case_store;

struct wn_case {
    const wn_context *context;
    wn_case_options options;
    wn_problem problem, varied;
    wn_context plain; /* for references and witnesses: no table, and no policy but the bans */
    bool varies;
    double terms;   /* of the op's sums, or 0 */
    double repeats; /* how often the strides of an input give one element, at most */
    wn_trial trials[WN_TRIAL_COUNT];
    wn_guarded outputs[WN_MAX_OUTPUTS]; /* those that are timed */
    const void *timed_inputs[WN_MAX_INPUTS];
    void *timed_outputs[WN_MAX_OUTPUTS];
    wn_case_store *packed; /* for screens and the plans that are timed */
};

/* case.c */

wn_site wn_case_site(const wn_case *subject, wn_placing placing, unsigned char poison);

wn_placing wn_trial_placing(wn_trial_kind kind);

/* Makes a trial's inputs, or makes them again where they lie after a kernel wrote to them. */
wn_status wn_trial_fill(wn_case *subject, wn_trial_kind kind, wn_error *error);
void wn_trial_release(wn_case *subject, wn_trial *trial);

/* A plan over one trial's constants. Without a store it packs its own. */
wn_status wn_trial_plan(const wn_case *subject, const wn_trial *trial, const wn_choice *choice, bool streamed,
                        wn_store *store, wn_plan **plan, wn_error *error);

/* Copies a trial's input into the output that may share its memory, and gives that address. */
const void *wn_trial_share(const wn_trial *trial, int input, const wn_guarded *outputs);

/* Puts the state back into the outputs that are timed. */
void wn_case_reset_state(wn_case *subject);

wn_status wn_case_renew_store(wn_case *subject, wn_error *error);

/* vary.c: gives other valid values to the attributes that keys leave out. False if none can change. */
bool wn_vary_attributes(wn_problem *problem);

/* expect.c */

/* Sums of more terms than this could lose one within their tolerance. */
#define WN_LONG_SUM 16384

/* Sees to it that a trial's expectations serve a check of this variant at this depth. */
wn_status wn_expect(wn_case *subject, wn_trial *trial, wn_depth depth, const wn_variant *party, wn_error *error);

/* Has the reference give these elements; with NULL, all. */
wn_status wn_expect_surely(wn_case *subject, wn_trial *trial, const wn_spots *spots, wn_error *error);

/* The scales of the errors of one output's elements; NULL where the op has none. */
const double *wn_magnitudes_of(const wn_case *subject, const wn_trial *trial, int output);

void wn_expected_release(const wn_allocator *allocator, wn_expected *expected);

static inline bool wn_trial_has_signs(const wn_trial *trial) {
    return trial->kind >= WN_TRIAL_SIGNS;
}

/* Whether a fused activation may hide an output, or the sign of a zero. */
static inline bool wn_is_activated(const wn_problem *problem) {
    const wn_attribute_value *act = wn_problem_attribute(problem, "act");
    return act && act->ints[0] != 0;
}

#endif
