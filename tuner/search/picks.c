#include "tuner/search/picks.h"

#include <math.h>

/* Estimates are off by some 30%, and more between algorithms; those of references are 50 times the best and more. */
#define HOPELESS_RATIO 3.0

/* A choice with children costs a tuning of each child as well, so it must look closer. */
#define HOPELESS_RATIO_WITH_CHILDREN 1.5

/* Among these, the estimates cannot tell the best. */
#define CLOSE_RATIO 1.3

/* For the tiniest problems the overheads that estimates leave out are all that matters. */
#define ESTIMATE_SLACK_CYCLES 200

enum { CHOICES_PER_VARIANT = 2, CHOICES_PER_PLUGIN = 64, PROMISING_CHOICES = 16, CHOICES_PER_RACE = 32 };

static bool is_plugin(const wn_candidate *candidate) {
    return candidate->choice.entry->family == WN_FAMILY_PLUGIN;
}

static bool is_open(const wn_candidate *candidate) {
    return candidate->eligible && !candidate->known && !candidate->picked;
}

/* A plug-in's estimate is neither held against it nor allowed to set the bar for others; nor is a rejected choice's. */
static double best_expectation(const wn_candidates *candidates) {
    double best = INFINITY;
    for (const wn_candidate *c = candidates->items; c < candidates->items + candidates->count; c++)
        if (c->eligible && !is_plugin(c) && (!c->known || wn_has_passed(&c->measurement)))
            best = fmin(best, c->expected);
    return best;
}

static bool is_worth_trying(const wn_candidate *candidate, double best) {
    const double ratio = candidate->probe.child_count ? HOPELESS_RATIO_WITH_CHILDREN : HOPELESS_RATIO;
    return is_open(candidate) && !candidate->settled &&
           (is_plugin(candidate) || !(candidate->expected > best * ratio + ESTIMATE_SLACK_CYCLES));
}

static void pick(wn_candidate *candidate, size_t *count) {
    candidate->picked = true;
    *count += 1;
}

size_t wn_pick_promising(wn_candidates *candidates) {
    wn_candidate *const end = candidates->items + candidates->count;
    const double best = best_expectation(candidates);
    size_t picked = 0, passed_over = 0;
    for (wn_candidate *c = candidates->items; c < end && picked < CHOICES_PER_RACE; c++)
        if (c->rank < CHOICES_PER_VARIANT && is_worth_trying(c, best))
            pick(c, &picked);
    for (wn_candidate *c = candidates->items; c < end && picked + passed_over < PROMISING_CHOICES; c++) {
        if (is_plugin(c))
            continue;
        if (is_worth_trying(c, best))
            pick(c, &picked);
        else
            passed_over += !c->picked && (c->known || c->settled);
    }
    return picked;
}

static bool is_neighbour(const wn_choice *a, const wn_choice *b) {
    int differences = a->threads != b->threads;
    for (int i = 0; i < WN_MAX_KNOBS; i++)
        differences += a->knobs[i] != b->knobs[i];
    return a->entry->variant == b->entry->variant && differences == 1;
}

size_t wn_pick_neighbours(wn_candidates *candidates, const wn_candidate *winner) {
    size_t picked = 0;
    for (wn_candidate *c = candidates->items; c < candidates->items + candidates->count; c++)
        if (picked < PROMISING_CHOICES && is_neighbour(&c->choice, &winner->choice) &&
            is_worth_trying(c, winner->expected))
            pick(c, &picked);
    return picked;
}

size_t wn_pick_close(wn_candidates *candidates, const wn_candidate *winner) {
    size_t picked = 0;
    for (wn_candidate *c = candidates->items; c < candidates->items + candidates->count; c++)
        if (picked < CHOICES_PER_RACE && is_open(c) && !c->settled && c->expected < winner->expected * CLOSE_RATIO)
            pick(c, &picked);
    return picked;
}

size_t wn_pick_next(wn_candidates *candidates, bool only_plugins) {
    size_t picked = 0;
    for (wn_candidate *c = candidates->items; c < candidates->items + candidates->count; c++)
        if (picked < CHOICES_PER_RACE && is_open(c) &&
            (!only_plugins || (is_plugin(c) && !c->settled && c->rank < CHOICES_PER_PLUGIN)))
            pick(c, &picked);
    return picked;
}
