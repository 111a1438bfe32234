#include "dispatch/rivals.h"

#include <math.h>

#include "dispatch/policy.h"

/* What a child of a lean choice gives for each byte that it saves. */
#define LEAN_CYCLES_PER_BYTE 16

wn_rivals wn_rivals_of(const wn_context *context, const wn_decision *usual) {
    const wn_entry_range entries = wn_context_entries(context, usual->choice.entry->op);
    return (wn_rivals){context, *usual, entries.items, entries.items + entries.count};
}

/* A preferred family gives way only to the reference. Other thread counts than these would add nothing but time. */
static bool is_rival(const wn_rivals *rivals, const wn_choice *choice) {
    const wn_context *context = rivals->context;
    const wn_choice *usual = &rivals->usual.choice;
    const wn_entry *entry = choice->entry;
    return entry->available &&
           (usual->entry->family != context->family || entry->family == context->family || entry->reference) &&
           (choice->threads == 1 || choice->threads == usual->threads || choice->threads == context->setting.threads) &&
           !wn_same_choice(choice, usual) && wn_may_replace(context, &rivals->usual, choice);
}

bool wn_next_rival(wn_rivals *rivals, wn_choice *choice) {
    for (; rivals->entry < rivals->end; rivals->entry++, rivals->index = 0) {
        while (rivals->index < wn_choice_count(rivals->context, rivals->entry)) {
            *choice = wn_choice_at(rivals->context, rivals->entry, rivals->index++);
            if (is_rival(rivals, choice))
                return true;
        }
    }
    return false;
}

static double lean_cost(const wn_build *build, const wn_problem *child, const wn_choice *choice) {
    const wn_probe probe = wn_weigh(build, child, choice);
    return probe.declined ? INFINITY
                          : probe.cycles + LEAN_CYCLES_PER_BYTE * (double)(probe.scratch_bytes + probe.packed_bytes);
}

void wn_decide_lean(const wn_build *build, const wn_problem *child, wn_decision *decision) {
    wn_rivals rivals = wn_rivals_of(build->context, decision);
    double lowest = lean_cost(build, child, &decision->choice);
    for (wn_choice choice; !build->reference && wn_next_rival(&rivals, &choice);) {
        const double cost = choice.entry->variant->reference ? INFINITY : lean_cost(build, child, &choice);
        if (cost < lowest) {
            *decision = (wn_decision){choice, WN_SOURCE_OVERRIDE, "its parent's choice is lean"};
            lowest = cost;
        }
    }
}

wn_probe wn_within_limit(const wn_context *context, wn_probe probe) {
    if (!probe.declined && context->max_memory && probe.scratch_bytes + probe.packed_bytes > context->max_memory)
        probe.declined = WN_OVER_THE_LIMIT;
    return probe;
}

bool wn_default_within_limit(const wn_context *context, const wn_problem *problem, bool streamed, wn_choice *choice) {
    if (!context->max_memory || !wn_plan_probe(context, problem, choice, streamed).declined)
        return true;
    wn_rivals rivals = wn_rivals_of(context, &(wn_decision){*choice});
    double lowest = INFINITY;
    for (wn_choice rival; wn_next_rival(&rivals, &rival);) {
        const wn_probe probe = wn_plan_probe(context, problem, &rival, streamed);
        if (!probe.declined && probe.cycles < lowest) {
            *choice = rival;
            lowest = probe.cycles;
        }
    }
    return lowest < INFINITY;
}
