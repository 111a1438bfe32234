#include "tuner/search/candidates.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "dispatch/policy.h"

bool wn_entry_competes(const wn_context *context, const wn_entry *entry, wn_family family) {
    const bool on_its_side = wn_runs_on_gpu(entry) ? context->setting.gpu != 0 : !context->setting.resident;
    return on_its_side && entry->available && !wn_entry_refusal(context, entry) &&
           wn_choice_count(context, entry) > 0 && (family == WN_FAMILY_ANY || entry->family == family);
}

static uint64_t hash_of(const char *name, uint64_t number) {
    return wn_random_bits(&(wn_random){wn_hash(wn_random_bits(&(wn_random){number}), name, strlen(name))});
}

uint64_t wn_field_fingerprint(const wn_context *context, const wn_op *op, wn_family family) {
    const wn_entry_range entries = wn_context_entries(context, op);
    uint64_t sum = context->max_memory; /* a sum, so that the order of registration does not count */
    for (const wn_entry *entry = entries.items; entry < entries.items + entries.count; entry++) {
        if (!wn_entry_competes(context, entry, family))
            continue;
        sum += hash_of(entry->name, entry->fingerprint);
        wn_choice choice = wn_choice_at(context, entry, 0);
        for (size_t i = 0; i < context->policy->pin_count; i++)
            if (wn_pin_apply(context, &context->policy->pins[i], &choice))
                sum += hash_of(context->policy->pins[i].text, 0);
    }
    return sum;
}

void wn_candidates_release(wn_candidates *candidates) {
    wn_release(candidates->pool.allocator, candidates->items);
    wn_pool_release(&candidates->pool);
}

wn_candidate *wn_find_candidate(const wn_candidates *candidates, const char *text) {
    for (size_t i = 0; i < candidates->count; i++)
        if (strcmp(candidates->items[i].measurement.choice, text) == 0)
            return &candidates->items[i];
    return NULL;
}

/* NULL if memory is refused. */
static wn_candidate *append(wn_candidates *candidates, const wn_choice *choice, wn_probe probe, bool eligible) {
    char text[WN_CHOICE_TEXT_SIZE];
    wn_choice_text(choice, text);
    const wn_measurement blank = {.choice = wn_pool_copy(&candidates->pool, text, strlen(text)),
                                  .variant = choice->entry->name,
                                  .family = wn_family_name(choice->entry->family),
                                  .fingerprint = choice->entry->fingerprint,
                                  .worst_error = NAN,
                                  .estimated_cycles = probe.cycles,
                                  .scratch_bytes = (int64_t)probe.scratch_bytes,
                                  .packed_bytes = (int64_t)probe.packed_bytes};
    if (!blank.choice || !WN_GROW(candidates->pool.allocator, candidates))
        return NULL;
    wn_candidate *added = &candidates->items[candidates->count++];
    *added = (wn_candidate){*choice, probe, probe.cycles, .eligible = eligible, .measurement = blank};
    wn_forget_times(&added->measurement);
    return added;
}

wn_status wn_add_candidates(wn_candidates *candidates, const wn_field *field, const wn_entry *entry, wn_error *error) {
    const wn_context *context = field->context;
    const size_t count = wn_entry_competes(context, entry, field->family) ? wn_choice_count(context, entry) : 0;
    if (!count)
        return WN_OK;
    const wn_admission admission = wn_admission_of(context, field->problem, field->streamed);
    for (size_t i = 0; i < count; i++) {
        const wn_choice choice = wn_choice_at(context, entry, i);
        if (wn_choice_refusal(&admission, &choice))
            continue;
        const wn_probe probe = wn_plan_probe(context, field->problem, &choice, field->streamed);
        if (!probe.declined && !append(candidates, &choice, probe, true))
            return wn_out_of_memory(error);
    }
    return WN_OK;
}

wn_status wn_add_candidate(wn_candidates *candidates, const wn_field *field, const wn_choice *choice,
                           wn_candidate **added, wn_error *error) {
    char text[WN_CHOICE_TEXT_SIZE];
    wn_choice_text(choice, text);
    *added = wn_find_candidate(candidates, text);
    if (*added)
        return WN_OK;
    const wn_probe probe = wn_plan_probe(field->context, field->problem, choice, field->streamed);
    if (probe.declined)
        return WN_OK;
    const wn_admission admission = wn_admission_of(field->context, field->problem, field->streamed);
    *added = append(candidates, choice, probe,
                    wn_entry_competes(field->context, choice->entry, field->family) &&
                        !wn_choice_refusal(&admission, choice));
    return *added ? WN_OK : wn_out_of_memory(error);
}

wn_status wn_add_outcast(wn_candidates *candidates, const wn_field *field, const wn_entry *entry, const char *outcome,
                         const char *detail, wn_error *error) {
    const wn_choice choice = wn_choice_at(field->context, entry, 0);
    wn_candidate *added = append(candidates, &choice, (wn_probe){.cycles = INFINITY}, true);
    if (!added)
        return wn_out_of_memory(error);
    added->known = true;
    added->measurement.outcome = outcome;
    added->measurement.detail = wn_pool_copy(&candidates->pool, detail, strlen(detail));
    return added->measurement.detail ? WN_OK : wn_out_of_memory(error);
}

/* While the list is sorted, rank holds a candidate's place in it, which settles ties as the default rule does. */
static int by_expectation(const void *first, const void *second) {
    const wn_candidate *a = first, *b = second;
    const int order = (a->expected > b->expected) - (a->expected < b->expected);
    return order ? order : a->rank - b->rank;
}

void wn_rank_candidates(wn_candidates *candidates) {
    wn_candidate *items = candidates->items;
    for (size_t i = 0; i < candidates->count; i++)
        items[i].rank = (int)i;
    if (candidates->count)
        qsort(items, candidates->count, sizeof *items, by_expectation);
    for (size_t i = 0; i < candidates->count; i++) {
        size_t before = i;
        while (before > 0 && items[before - 1].choice.entry != items[i].choice.entry)
            before--;
        items[i].rank = before > 0 ? items[before - 1].rank + 1 : 0;
    }
}

wn_status wn_list_built_in(wn_candidates *candidates, const wn_field *field, wn_error *error) {
    const wn_entry_range entries = wn_context_entries(field->context, field->problem->op);
    for (size_t i = 0; i < entries.count; i++)
        if (entries.items[i].family != WN_FAMILY_PLUGIN)
            WN_TRY(wn_add_candidates(candidates, field, &entries.items[i], error));
    wn_choice choice;
    wn_candidate *added = NULL;
    if (wn_default_choice(field->context, field->problem, field->streamed, &choice))
        WN_TRY(wn_add_candidate(candidates, field, &choice, &added, error));
    if (added)
        added->is_default = true;
    wn_rank_candidates(candidates);
    return WN_OK;
}
