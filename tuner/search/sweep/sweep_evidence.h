/* What a sweep has seen of the problems with one skeleton in one setting. It knows no context, clock or database. */
#ifndef WN_TUNER_SEARCH_SWEEP_SWEEP_EVIDENCE_H
#define WN_TUNER_SEARCH_SWEEP_SWEEP_EVIDENCE_H

#include "core/map.h"
#include "core/memory.h"
#include "ops/variant.h"

/* Of a problem's place: see wn_sweep_place. */
#define WN_SWEEP_NUMBERS 6

/* The variant, each knob, the threads, and the choice itself. */
#define WN_MAX_TERMS (WN_MAX_KNOBS + 3)

/* Choices with the same variant share a term, and so do those with the same value of one of its knobs. That is how a
 * choice that was seldom raced learns from its relatives. */
typedef struct wn_seen_choice {
    const char *text;
    const char *variant;
    uint64_t fingerprint;
    int index;
    int terms[WN_MAX_TERMS]; /* the variant's first */
    int term_count;
    int races;
    bool thorough; /* it passed the thorough check on some problem */
    bool rejected; /* it failed a check on some problem */
} wn_seen_choice;

/* One choice that accepts one problem. */
typedef struct wn_sweep_trial {
    wn_seen_choice *choice;
    double estimate;
    double time; /* in any unit that the problem's trials share; NAN if it was not raced */
} wn_sweep_trial;

typedef struct wn_raced_problem {
    int64_t numbers[WN_SWEEP_NUMBERS];
    wn_sweep_trial *trials; /* the default's is the first */
    size_t count;
} wn_raced_problem;

typedef struct wn_sweep_evidence {
    struct {
        wn_raced_problem *items;
        size_t count, capacity;
    } problems;
    struct {
        wn_seen_choice **items;
        size_t count, capacity;
    } choices;
    wn_map choices_by_text, terms_by_text;
    wn_pool pool;
} wn_sweep_evidence;

wn_sweep_evidence wn_sweep_evidence_over(const wn_allocator *allocator);
void wn_sweep_evidence_release(wn_sweep_evidence *evidence);

/* Adds the choice if it is new. NULL if memory is refused. */
wn_seen_choice *wn_sweep_evidence_choice(wn_sweep_evidence *evidence, const char *text);

/* Copies the problem, whose default must have a time. False if memory is refused. */
bool wn_sweep_evidence_add(wn_sweep_evidence *evidence, const wn_raced_problem *problem);

#endif
