/* The right outputs of a problem, in bounded time. The reference gives all of them where that is affordable. Otherwise
 * it gives a sample, and a quick variant, the witness, gives the rest; the reference settles what is then disputed. */
#ifndef WN_TUNER_CHECK_ORACLE_H
#define WN_TUNER_CHECK_ORACLE_H

#include "dispatch/plan.h"

/* Who vouches for an element. */
typedef enum wn_basis { WN_BASIS_NONE, WN_BASIS_WITNESS, WN_BASIS_REFERENCE } wn_basis;

typedef struct wn_question {
    const wn_context *context;
    wn_problem problem; /* dense */
    void *inputs[WN_MAX_INPUTS];
    wn_dtype precision;      /* the floats of the problem that is checked; those here may be wider */
    const wn_variant *party; /* the one that is checked, which is a witness only in wider floats */
} wn_question;

typedef struct wn_answer {
    void *outputs[WN_MAX_OUTPUTS];  /* dense; the floats that nobody vouches for are NaN */
    uint8_t *bases[WN_MAX_OUTPUTS]; /* a wn_basis for each element; NULL once the reference gave them all */
    bool witnessed;
    const wn_variant *peer; /* the witness, if its floats were no wider than those that it is to judge */
} wn_answer;

/* Elements, each as the share of its output that lies before its middle. */
typedef struct wn_spots {
    double *items;
    size_t count, capacity;
} wn_spots;

bool wn_add_spot(const wn_allocator *allocator, wn_spots *spots, int64_t index, int64_t count);

/* About `quota` of the `units` equal runs of an output: its corners, then its edges, then seeded runs that favour the
 * tails. The corners are there whatever the quota. */
bool wn_pick_spots(const wn_allocator *allocator, wn_shape shape, int64_t units, int64_t quota, uint64_t seed,
                   wn_spots *spots);

/* Cycles of the reference. */
typedef struct wn_allowance {
    double alone; /* up to this it does all, and no witness is sought */
    double whole; /* up to this it does all where there is no witness */
    double sample;
    uint64_t seed;
} wn_allowance;

/* Release the answer even after an error. */
wn_status wn_oracle_answer(const wn_question *question, wn_allowance allowance, wn_answer *answer, wn_error *error);

/* Has the reference give these elements too; with NULL, all of them. */
wn_status wn_oracle_settle(const wn_question *question, const wn_spots *spots, wn_answer *answer, wn_error *error);

void wn_answer_release(const wn_allocator *allocator, wn_answer *answer);

static inline wn_basis wn_basis_of(const wn_answer *answer, int output, int64_t index) {
    return answer->bases[output] ? (wn_basis)answer->bases[output][index] : WN_BASIS_REFERENCE;
}

#endif
