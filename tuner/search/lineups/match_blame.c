/* Finding the choice that makes a whole program go wrong, by bisection from the defaults. */
#include <string.h>

#include "tuner/search/lineups/match.h"

/* The suspect's changes from `begin` up to but not including `end`. */
typedef struct selection {
    const wn_pick **changes;
    size_t begin, end;
} selection;

static const char *if_selected(void *user, const wn_pick *pick, char text[WN_CHOICE_TEXT_SIZE]) {
    (void)text;
    const selection *self = user;
    return pick >= self->changes[self->begin] && pick <= self->changes[self->end - 1] ? pick->choice : NULL;
}

/* Children that the defaults do not have come along with any selection: without their parents they do nothing. */
static bool misbehaves(wn_match *match, const wn_roster *suspect, selection *part) {
    wn_pool *pool = match->drafter->pool;
    const wn_roster *defaults = &match->defaults.roster;
    const size_t bytes = strlen(defaults->entries) + strlen(suspect->entries) + 1;
    char *rest = wn_pool_allocate(pool, bytes, 1);
    if (!rest)
        return false;
    wn_text text = wn_text_over(rest, bytes);
    wn_print(&text, "%s%s", defaults->entries, suspect->entries);
    const wn_roster mixed = {.entries = wn_roster_entries(suspect, if_selected, part, rest, pool)};
    if (!mixed.entries)
        return false;
    wn_trials *trials = &match->trials;
    wn_match_field(match, "mixed", &mixed);
    wn_reading readings[2];
    double pace;
    if (wn_trials_load(trials, 0, NULL) == WN_OK &&
        wn_trials_time(trials, (const size_t[]){1, 1}, 2, readings, &pace, NULL) == WN_OK)
        wn_trials_compare(trials, NULL);
    return !trials->finding.passed && trials->finding.culprit == 1;
}

const wn_pick *wn_find_culprit(wn_match *match, const wn_roster *suspect) {
    selection all = {wn_pool_allocate(match->drafter->pool, suspect->count + 1, sizeof *all.changes)};
    for (const wn_pick *pick = suspect->picks; all.changes && pick < suspect->picks + suspect->count; pick++) {
        const wn_pick *usual = wn_roster_pick(&match->defaults.roster, pick->key);
        if (wn_is_first_pick(suspect, pick) && usual && strcmp(usual->choice, pick->choice) != 0)
            all.changes[all.end++] = pick;
    }
    bool shown = false;
    while (all.end - all.begin > 1 && !wn_worker_expired(match->trials.worker)) {
        selection half = {all.changes, all.begin, all.begin + (all.end - all.begin) / 2};
        shown = misbehaves(match, suspect, &half);
        all = shown ? half : (selection){all.changes, half.end, all.end};
    }
    return all.end - all.begin == 1 && (shown || misbehaves(match, suspect, &all)) ? all.changes[all.begin] : NULL;
}
