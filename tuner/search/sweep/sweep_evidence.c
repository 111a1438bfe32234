#include "tuner/search/sweep/sweep_evidence.h"

#include <math.h>
#include <string.h>

#include "dispatch/choice.h"

wn_sweep_evidence wn_sweep_evidence_over(const wn_allocator *allocator) {
    return (wn_sweep_evidence){.choices_by_text = {allocator}, .terms_by_text = {allocator}, .pool = {allocator}};
}

void wn_sweep_evidence_release(wn_sweep_evidence *evidence) {
    wn_release(evidence->pool.allocator, evidence->problems.items);
    wn_release(evidence->pool.allocator, (void *)evidence->choices.items);
    wn_map_release(&evidence->choices_by_text);
    wn_map_release(&evidence->terms_by_text);
    wn_pool_release(&evidence->pool);
}

/* The term is the choice's variant together with some part of its text. */
static bool add_term(wn_sweep_evidence *evidence, wn_seen_choice *choice, const char *part, size_t length) {
    char buffer[2 * WN_CHOICE_TEXT_SIZE];
    wn_text name = wn_text_over(buffer, sizeof buffer);
    wn_print(&name, "%s %.*s", choice->variant, (int)length, part);
    int *term = wn_map_get(&evidence->terms_by_text, name.data, strlen(name.data));
    if (!term) {
        const char *key = wn_pool_copy(&evidence->pool, name.data, strlen(name.data));
        term = wn_pool_allocate(&evidence->pool, 1, sizeof *term);
        if (!key || !term)
            return false;
        *term = (int)evidence->terms_by_text.count;
        if (!wn_map_put(&evidence->terms_by_text, key, strlen(key), term))
            return false;
    }
    choice->terms[choice->term_count++] = *term;
    return true;
}

static bool add_terms(wn_sweep_evidence *evidence, wn_seen_choice *choice) {
    const char *const knobs = choice->text + strlen(choice->variant);
    bool added = add_term(evidence, choice, "", 0);
    for (const char *at = knobs; added && *at && choice->term_count < WN_MAX_TERMS - 1; at += 1 + strcspn(at + 1, ","))
        added = add_term(evidence, choice, at + 1, strcspn(at + 1, ","));
    return added && (!strchr(knobs, ',') || add_term(evidence, choice, knobs, strlen(knobs)));
}

wn_seen_choice *wn_sweep_evidence_choice(wn_sweep_evidence *evidence, const char *text) {
    wn_seen_choice *choice = wn_map_get(&evidence->choices_by_text, text, strlen(text));
    if (choice)
        return choice;
    choice = wn_pool_allocate(&evidence->pool, 1, sizeof *choice);
    if (!choice)
        return NULL;
    choice->text = wn_pool_copy(&evidence->pool, text, strlen(text));
    choice->variant = wn_pool_copy(&evidence->pool, text, strcspn(text, ":"));
    choice->index = (int)evidence->choices.count;
    if (!choice->text || !choice->variant || !add_terms(evidence, choice) ||
        !WN_GROW(evidence->pool.allocator, &evidence->choices) ||
        !wn_map_put(&evidence->choices_by_text, choice->text, strlen(text), choice))
        return NULL;
    return evidence->choices.items[evidence->choices.count++] = choice;
}

bool wn_sweep_evidence_add(wn_sweep_evidence *evidence, const wn_raced_problem *problem) {
    wn_raced_problem copy = *problem;
    copy.trials = wn_pool_copy(&evidence->pool, problem->trials, problem->count * sizeof *problem->trials);
    if (!copy.trials || !WN_GROW(evidence->pool.allocator, &evidence->problems))
        return false;
    evidence->problems.items[evidence->problems.count++] = copy;
    for (size_t i = 0; i < copy.count; i++)
        copy.trials[i].choice->races += !isnan(copy.trials[i].time);
    return true;
}
