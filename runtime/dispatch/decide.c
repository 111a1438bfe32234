/* Dispatch proper: which choice serves a problem. The first that accepts it among override, lineup, winner, rule,
 * default and reference. */
#include <string.h>

#include "dispatch/lineup.h"
#include "dispatch/rules.h"
#include "dispatch/table.h"

/* Each choice of a problem asks for much the same children, and each of theirs does too, so deciding them anew would
 * take time exponential in their depth. A memo lasts for one outermost decision. If two hashes should meet, the choice
 * is still prepared for its own problem, and declines what it cannot do. */
#define MEMO_SLOTS 61

struct wn_memo {
    uint64_t hashes[MEMO_SLOTS]; /* 0 where a slot is free */
    wn_decision decisions[MEMO_SLOTS];
};

static uint64_t hash_operand(uint64_t hash, const wn_operand *operand) {
    const int kind[] = {(int)operand->dtype, operand->constant, operand->shape.rank};
    const size_t bytes = (size_t)operand->shape.rank * sizeof(int64_t);
    return wn_hash(wn_hash(wn_hash(hash, kind, sizeof kind), operand->shape.dims, bytes), operand->strides, bytes);
}

/* Of all that a decision depends on and that varies within a build. */
static uint64_t hash_of(const wn_build *build, const wn_problem *problem) {
    const wn_op *op = problem->op;
    uint64_t hash = wn_hash(WN_HASH_SEED + (uint64_t)build->depth, op->name, strlen(op->name) + 1);
    for (int i = 0; i < problem->input_count; i++)
        hash = hash_operand(hash, &problem->inputs[i]);
    for (int i = 0; i < problem->output_count; i++)
        hash = hash_operand(hash, &problem->outputs[i]);
    for (int i = 0; i < WN_MAX_ATTRIBUTES && op->attributes[i].name; i++) {
        const wn_attribute_value *value = &problem->attributes[i];
        const size_t size = op->attributes[i].kind == WN_ATTRIBUTE_FLOATS ? sizeof(float) : sizeof(int64_t);
        hash = wn_hash(wn_hash(hash, &value->count, sizeof value->count), value->ints, (size_t)value->count * size);
    }
    return hash | 1;
}

wn_probe wn_weigh(const wn_build *within, const wn_problem *problem, const wn_choice *choice) {
    wn_build build = {.context = within->context,
                      .streamed = within->streamed,
                      .reference = within->reference,
                      .lineup = within->lineup,
                      .depth = within->depth,
                      .memo = within->memo};
    const wn_own_buffers own = wn_build_start(&build, problem);
    wn_build_choice(&build, problem, choice, own.inputs, own.outputs);
    return build.totals;
}

/* The lowest estimate, in one family or in any; among equals, the first registered. What comes from outside has been
 * checked by nobody until it wins, so it is no default while anything built in accepts. */
static bool lowest_estimate(const wn_build *build, const wn_problem *problem, wn_family family, wn_choice *best) {
    const wn_entry_range entries = wn_context_entries(build->context, problem->op);
    double lowest = 0;
    bool found = false;
    for (const wn_entry *entry = entries.items; entry < entries.items + entries.count; entry++) {
        const bool wanted =
            family == WN_FAMILY_ANY ? entry->family != WN_FAMILY_PLUGIN || entry->reference : entry->family == family;
        const size_t count = wanted && entry->available ? wn_choice_count(build->context, entry) : 0;
        for (size_t i = 0; i < count; i++) {
            const wn_choice choice = wn_choice_at(build->context, entry, i);
            const wn_probe weighed = wn_weigh(build, problem, &choice);
            if (!weighed.declined && (!found || weighed.cycles < lowest)) {
                *best = choice;
                lowest = weighed.cycles;
                found = true;
            }
        }
    }
    return found;
}

static bool find_default(const wn_build *build, const wn_problem *problem, wn_choice *choice) {
    return lowest_estimate(build, problem, WN_FAMILY_ANY, choice) ||
           lowest_estimate(build, problem, WN_FAMILY_PLUGIN, choice);
}

/* Parts are registered last, so they serve only where the op has no reference of its own. */
static bool find_reference(const wn_context *context, const wn_op *op, wn_choice *choice) {
    const wn_entry_range entries = wn_context_entries(context, op);
    for (size_t i = 0; i < entries.count; i++) {
        if (entries.items[i].reference || entries.items[i].parts) {
            *choice = wn_choice_at(context, &entries.items[i], 0);
            return true;
        }
    }
    return false;
}

/* A winner that took all of a smaller budget gets all of this one, where the estimates say that this pays. The openmp
 * form of an entry comes right after it. */
static void widen_to_budget(const wn_build *build, const wn_problem *problem, int tuned_threads, wn_choice *choice) {
    const wn_context *context = build->context;
    wn_choice wider = *choice;
    wider.entry += !choice->entry->threaded;
    wider.threads = context->setting.threads;
    if (choice->threads != tuned_threads || wider.threads <= tuned_threads ||
        wider.entry == context->entries.items + context->entries.count || !wider.entry->threaded)
        return;
    const wn_probe weighed = wn_weigh(build, problem, &wider);
    if (!weighed.declined && weighed.cycles < wn_weigh(build, problem, choice).cycles)
        *choice = wider;
}

/* Gives the reason either way. */
static bool find_winner(const wn_build *build, const wn_problem *problem, const char *key, wn_decision *decision) {
    const wn_context *context = build->context;
    wn_setting setting = context->setting;
    setting.streamed = build->streamed;
    wn_table_row row;
    decision->reason = "its key has not been tuned";
    if (!wn_table_find(context->table, WN_ROW_WINNER, key, &setting, &row))
        return false;
    decision->reason = "its winner is not in this build";
    if (!wn_choice_parse(context, row.value, &decision->choice))
        return false;
    decision->reason = "its winner declines it here";
    if (wn_weigh(build, problem, &decision->choice).declined)
        return false;
    widen_to_budget(build, problem, row.setting.threads, &decision->choice);
    decision->reason = row.setting.threads != setting.threads     ? "it won with another thread count"
                       : row.setting.streamed != setting.streamed ? "it won with the caches in another state"
                                                                  : "it won when tuned";
    decision->source = WN_SOURCE_WINNER;
    return true;
}

/* Gives the reason either way. */
static bool find_tuned(const wn_build *build, const wn_problem *problem, wn_decision *decision) {
    const wn_context *context = build->context;
    decision->reason = "no table is loaded";
    if (!context->table && !build->lineup)
        return false;
    char key[WN_PROBLEM_TEXT_SIZE];
    wn_problem_key(problem, key, sizeof key);
    wn_decision listed;
    if (wn_lineup_choice(build, key, &listed) && !wn_weigh(build, problem, &listed.choice).declined) {
        *decision = listed;
        return true;
    }
    if (!context->table)
        return false;
    decision->reason = "the table is for another device";
    return strcmp(wn_table_device(context->table), context->device.id) == 0 &&
           (find_winner(build, problem, key, decision) || wn_rule_choice(build, problem, key, decision));
}

static bool decide(const wn_build *build, const wn_problem *problem, wn_decision *decision) {
    const wn_family family = build->context->family;
    if (build->reference) {
        *decision = (wn_decision){.source = WN_SOURCE_OVERRIDE, .reason = "the reference was asked for"};
        return find_reference(build->context, problem->op, &decision->choice);
    }
    const bool won = find_tuned(build, problem, decision);
    wn_choice preferred;
    if (family != WN_FAMILY_ANY && !(won && decision->choice.entry->family == family) &&
        lowest_estimate(build, problem, family, &preferred)) {
        *decision = (wn_decision){preferred, WN_SOURCE_OVERRIDE, "its family is preferred"};
        return true;
    }
    if (won)
        return true;
    if (!find_default(build, problem, &decision->choice))
        return false;
    decision->source = decision->choice.entry->reference ? WN_SOURCE_REFERENCE : WN_SOURCE_DEFAULT;
    return true;
}

static bool decide_outermost(const wn_build *build, const wn_problem *problem, wn_decision *decision) {
    wn_memo memo = {0};
    wn_build remembering = *build;
    remembering.memo = &memo;
    return decide(&remembering, problem, decision);
}

bool wn_decide(const wn_build *build, const wn_problem *problem, wn_decision *decision) {
    wn_memo *memo = build->memo;
    if (!memo)
        return decide_outermost(build, problem, decision);
    const uint64_t hash = hash_of(build, problem), slot = hash % MEMO_SLOTS;
    if (memo->hashes[slot] == hash) {
        *decision = memo->decisions[slot];
        return true;
    }
    if (!decide(build, problem, decision))
        return false;
    memo->hashes[slot] = hash;
    memo->decisions[slot] = *decision;
    return true;
}

wn_probe wn_plan_probe(const wn_context *context, const wn_problem *problem, const wn_choice *choice, bool streamed) {
    wn_problem simple = *problem;
    wn_problem_simplify(&simple);
    wn_memo memo = {0};
    return wn_weigh(&(wn_build){.context = context, .streamed = streamed, .memo = &memo}, &simple, choice);
}

bool wn_default_choice(const wn_context *context, const wn_problem *problem, bool streamed, wn_choice *choice) {
    wn_problem simple = *problem;
    wn_problem_simplify(&simple);
    wn_memo memo = {0};
    return find_default(&(wn_build){.context = context, .streamed = streamed, .memo = &memo}, &simple, choice);
}

const char *wn_source_name(wn_source source) {
    static const char *const names[] = {"override", "winner", "rule", "default", "reference"};
    return (size_t)source < WN_COUNT(names) ? names[source] : NULL;
}
