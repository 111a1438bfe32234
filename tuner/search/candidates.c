#include "tuner/search/candidates.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Estimates are off by some 30%, and more between algorithms; those of references are 50 times the best and more. */
#define HOPELESS_RATIO 3.0

/* A choice with children costs a tuning of each child as well, so it must look closer. */
#define HOPELESS_RATIO_WITH_CHILDREN 1.5

/* For the tiniest problems the overheads that estimates leave out are all that matters. */
#define ESTIMATE_SLACK_CYCLES 200

enum { CHOICES_PER_VARIANT = 2, CHOICES_PER_PLUGIN = 64, CHOICES_PER_PROBLEM = 16 };

bool wn_entry_competes(const wn_context *context, const wn_entry *entry, wn_family family) {
    return entry->available && wn_choice_count(context, entry) > 0 &&
           (family == WN_FAMILY_ANY || entry->family == family);
}

uint64_t wn_field_fingerprint(const wn_context *context, const wn_op *op, wn_family family) {
    const wn_entry_range entries = wn_context_entries(context, op);
    uint64_t sum = 0; /* so that the order of registration does not count */
    for (const wn_entry *entry = entries.items; entry < entries.items + entries.count; entry++) {
        if (!wn_entry_competes(context, entry, family))
            continue;
        char name[WN_CHOICE_TEXT_SIZE];
        wn_text text = wn_text_over(name, sizeof name);
        wn_print(&text, "%s %llx", entry->name, (unsigned long long)entry->fingerprint);
        sum += wn_random_bits(&(wn_random){wn_hash(WN_HASH_SEED, name, strlen(name))});
    }
    return sum;
}

static bool same_choice(const wn_choice *a, const wn_choice *b) {
    return a->entry == b->entry && a->threads == b->threads && memcmp(a->knobs, b->knobs, sizeof a->knobs) == 0;
}

/* Until the list is sorted, rank holds a candidate's place in it, which settles ties as the default rule does. */
static int by_estimate(const void *first, const void *second) {
    const wn_candidate *a = first, *b = second;
    const int order = (a->probe.cycles > b->probe.cycles) - (a->probe.cycles < b->probe.cycles);
    return order ? order : a->rank - b->rank;
}

static wn_status sort_and_rank(wn_candidates *candidates, wn_entry_range entries, wn_pool *pool, wn_error *error) {
    int *seen = wn_pool_allocate(pool, entries.count + 1, sizeof *seen);
    if (!seen)
        return wn_out_of_memory(error);
    qsort(candidates->items, candidates->count, sizeof *candidates->items, by_estimate);
    for (size_t i = 0; i < candidates->count; i++)
        candidates->items[i].rank = seen[candidates->items[i].choice.entry - entries.items]++;
    return WN_OK;
}

wn_status wn_list_candidates(const wn_context *context, const wn_problem *problem, bool streamed, wn_family family,
                             wn_pool *pool, wn_candidates *candidates, wn_error *error) {
    const wn_entry_range entries = wn_context_entries(context, problem->op);
    size_t capacity = 1;
    for (size_t i = 0; i < entries.count; i++)
        capacity += wn_choice_count(context, &entries.items[i]);
    *candidates = (wn_candidates){wn_pool_allocate(pool, capacity, sizeof *candidates->items)};
    if (!candidates->items)
        return wn_out_of_memory(error);
    wn_choice default_choice = {0};
    wn_default_choice(context, problem, streamed, &default_choice);
    for (const wn_entry *entry = entries.items; entry < entries.items + entries.count; entry++) {
        const bool eligible = wn_entry_competes(context, entry, family);
        for (size_t i = 0; i < wn_choice_count(context, entry); i++) {
            wn_candidate candidate = {wn_choice_at(context, entry, i), .eligible = eligible};
            candidate.is_default = same_choice(&candidate.choice, &default_choice);
            if (!eligible && !candidate.is_default)
                continue;
            candidate.probe = wn_plan_probe(context, problem, &candidate.choice, streamed);
            candidate.rank = (int)candidates->count;
            if (!candidate.probe.declined)
                candidates->items[candidates->count++] = candidate;
        }
    }
    return sort_and_rank(candidates, entries, pool, error);
}

static bool is_plugin(const wn_candidate *candidate) {
    return candidate->choice.entry->family == WN_FAMILY_PLUGIN;
}

static bool has_hope(const wn_candidate *candidate, double best) {
    const double ratio = candidate->probe.child_count ? HOPELESS_RATIO_WITH_CHILDREN : HOPELESS_RATIO;
    return !(candidate->probe.cycles > best * ratio + ESTIMATE_SLACK_CYCLES);
}

/* A plug-in's estimate is neither held against it nor allowed to set the bar for others. */
size_t wn_pick_candidates(wn_candidates *candidates) {
    wn_candidate *const end = candidates->items + candidates->count;
    double best = INFINITY;
    for (const wn_candidate *candidate = candidates->items; candidate < end; candidate++)
        if (!candidate->picked && candidate->eligible && !is_plugin(candidate))
            best = fmin(best, candidate->probe.cycles);
    size_t picked = 0, plugins = 0;
    for (wn_candidate *candidate = candidates->items; candidate < end; candidate++) {
        const bool wanted = is_plugin(candidate) ? candidate->rank < CHOICES_PER_PLUGIN
                                                 : candidate->rank < CHOICES_PER_VARIANT && has_hope(candidate, best);
        if (candidate->picked || !(wanted || candidate->is_default))
            continue;
        candidate->picked = true;
        *(is_plugin(candidate) ? &plugins : &picked) += 1;
    }
    for (wn_candidate *candidate = candidates->items; candidate < end && picked < CHOICES_PER_PROBLEM; candidate++) {
        if (!candidate->picked && has_hope(candidate, best)) {
            candidate->picked = true;
            picked++;
        }
    }
    return picked + plugins;
}
