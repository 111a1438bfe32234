#include "tuner/search/lineups/revisions.h"

#include <math.h>
#include <string.h>

/* A node with the same choices in both programs is charged to the changed node before it, if that is this near and the
 * difference is this large. A smaller one is noise, which for a costly node would drown its neighbour's whole time. */
#define NEIGHBOUR_REACH 2
#define NEIGHBOUR_SHARE 0.04

/* Threads */

typedef struct threading {
    const wn_drafter *drafter;
    const wn_roster *pattern;
} threading;

/* The openmp form of an entry comes right after it. */
static bool set_threads(const wn_context *context, wn_choice *choice, int threads) {
    const wn_entry *serial = choice->entry - choice->entry->threaded, *threaded = serial + 1;
    if (threads > 1 && (threaded == context->entries.items + context->entries.count || !threaded->threaded))
        return false;
    choice->entry = threads > 1 ? threaded : serial;
    choice->threads = threads;
    return true;
}

static const char *rethreaded(void *user, const wn_pick *pick, char text[WN_CHOICE_TEXT_SIZE]) {
    const threading *self = user;
    const wn_context *context = &self->drafter->tuned;
    const wn_pick *example = self->pattern ? wn_roster_pick(self->pattern, pick->key) : NULL;
    wn_choice choice, like = {.threads = context->setting.threads};
    if (self->pattern && (!example || !wn_choice_parse(context, example->choice, &like)))
        return pick->choice;
    wn_problem problem;
    if (!wn_choice_parse(context, pick->choice, &choice) || !set_threads(context, &choice, like.threads) ||
        wn_problem_scan(context->ops, context->op_count, pick->problem, &problem, NULL) != WN_OK ||
        wn_plan_probe(context, &problem, &choice, self->drafter->problems->items[pick->item]->streamed).declined)
        return pick->choice;
    wn_choice_text(&choice, text);
    return text;
}

const char *wn_with_threads(const wn_drafter *drafter, const wn_roster *roster, const wn_roster *pattern) {
    return wn_roster_entries(roster, rethreaded, &(threading){drafter, pattern}, "", drafter->pool);
}

/* Pruning */

typedef struct pruning {
    const wn_roster *roster, *defaults;
    const double *gains; /* seconds, for each problem of the workload */
} pruning;

static void add_up_gains(const wn_workload *problems, const pruning *self, const wn_profile *profile, size_t program,
                         double *gains) {
    size_t changed = problems->count, distance = 0;
    for (size_t plan = 0; plan < profile->plan_count; plan++) {
        const wn_workload_item named = {.text = profile->problems[plan], .streamed = problems->items[0]->streamed};
        const size_t item = wn_workload_index(problems, &named);
        const double before = profile->seconds[0][plan], gain = before - profile->seconds[program][plan];
        if (item < problems->count && self->roster->item_hashes[item] != self->defaults->item_hashes[item]) {
            changed = item;
            distance = 0;
            gains[item] += gain;
        } else if (++distance <= NEIGHBOUR_REACH && fabs(gain) > NEIGHBOUR_SHARE * before) {
            gains[changed] += gain;
        }
    }
}

/* A child's key may serve several problems, and is judged by them all. */
static const char *unless_it_loses(void *user, const wn_pick *pick, char text[WN_CHOICE_TEXT_SIZE]) {
    (void)text;
    const pruning *self = user;
    const wn_pick *end = self->roster->picks + self->roster->count, *usual = wn_roster_pick(self->defaults, pick->key);
    double gain = 0;
    for (const wn_pick *same = pick; same < end && strcmp(same->key, pick->key) == 0; same++)
        if (same == pick || same->item != same[-1].item)
            gain += self->gains[same->item];
    return gain > 0 || !usual ? pick->choice : usual->choice;
}

const char *wn_without_losers(const wn_drafter *drafter, const wn_roster *roster, const wn_roster *defaults,
                              const wn_profile *profile, size_t program) {
    /* The spare one takes what happens before the first changed node. */
    double *gains = wn_pool_allocate(drafter->pool, drafter->problems->count + 1, sizeof *gains);
    if (!gains)
        return NULL;
    pruning self = {roster, defaults, gains};
    add_up_gains(drafter->problems, &self, profile, program, gains);
    return wn_roster_entries(roster, unless_it_loses, &self, defaults->entries, drafter->pool);
}
