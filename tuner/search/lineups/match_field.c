/* The lineups that take part in a match, and their race. */
#include <math.h>

#include "tuner/measure/clock.h"
#include "tuner/search/lineups/match.h"
#include "tuner/search/lineups/revisions.h"
#include "tuner/search/race.h"

/* Shares of the time that is left when each stage starts. The rest is for the confirmation. */
#define PROFILE_SHARE 0.15
#define RACE_SHARE 0.4

/* The race loads its programs again after this many laps, if those took this much longer than loading does. */
#define LAPS_PER_LOAD 6
#define LAPS_OVER_LOAD 2.0

void wn_match_field(wn_match *match, const char *name, const wn_roster *roster) {
    match->entrants[1] = (wn_entrant){name, *roster};
    match->trials.lineups[1] = roster->entries;
    match->trials.count = 2;
}

/* Unless that program takes part already, or would break the limit on memory. */
static wn_status enter(wn_match *match, const char *name, const char *entries, wn_error *error) {
    if (!entries)
        return wn_out_of_memory(error);
    wn_roster roster;
    WN_TRY(wn_draft_roster(match->drafter, &match->drafter->tuned, entries, &roster, error));
    wn_trials *trials = &match->trials;
    for (size_t i = 0; i < trials->count; i++)
        if (match->entrants[i].roster.hash == roster.hash)
            return WN_OK;
    bool fits;
    WN_TRY(wn_siblings_fit(match->siblings, match->member, roster.entries, &fits, error));
    if (fits) {
        match->entrants[trials->count] = (wn_entrant){name, roster};
        trials->lineups[trials->count++] = roster.entries;
    }
    return WN_OK;
}

static wn_status enter_other_threads(wn_match *match, wn_error *error) {
    const wn_drafter *drafter = match->drafter;
    if (drafter->tuned.setting.threads == 1)
        return WN_OK;
    wn_context alone = drafter->tuned;
    alone.setting.threads = 1;
    wn_roster serial;
    WN_TRY(wn_draft_roster(drafter, &alone, match->siblings->bases[match->member], &serial, error));
    WN_TRY(enter(match, "default_threads", wn_with_threads(drafter, &match->base, &match->defaults.roster), error));
    WN_TRY(enter(match, "widened", wn_with_threads(drafter, &serial, NULL), error));
    /* Waking a team after a pause can cost more than it saves. */
    return drafter->tuned.setting.paced ? enter(match, "one_thread", serial.entries, error) : WN_OK;
}

static wn_status enter_pruned(wn_match *match, wn_error *error) {
    wn_pool *pool = match->drafter->pool;
    wn_profile profile;
    WN_TRY(wn_trials_profile(&match->trials, PROFILE_SHARE * (match->until - wn_now()), pool, &profile, error));
    for (size_t i = 1, count = match->trials.count; profile.plan_count && i < count; i++) {
        enum { NAME_SIZE = 32 };
        char *name = wn_pool_allocate(pool, NAME_SIZE, 1);
        if (!name)
            return wn_out_of_memory(error);
        wn_text text = wn_text_over(name, NAME_SIZE);
        wn_print(&text, "%s_pruned", match->entrants[i].name);
        const wn_roster *roster = &match->entrants[i].roster;
        WN_TRY(
            enter(match, name, wn_without_losers(match->drafter, roster, &match->defaults.roster, &profile, i), error));
    }
    return WN_OK;
}

/* The race. Runner i is program i + 1. */

typedef struct course {
    wn_trials *trials;
    int laps; /* since the programs were loaded */
    double loaded;
    wn_status status;
    wn_error *error;
} course;

static bool run_lap(void *user, const size_t *order, size_t count, wn_lap *lap) {
    course *self = user;
    const double begun = wn_now();
    if (self->laps >= LAPS_PER_LOAD && begun - self->loaded > LAPS_OVER_LOAD * self->trials->load_seconds) {
        if ((self->status = wn_trials_load(self->trials, 0, self->error)) != WN_OK)
            return false;
        self->laps = 0;
        self->loaded = wn_now();
    }
    size_t programs[WN_MAX_PROGRAMS] = {0};
    for (size_t i = 0; i < count; i++)
        programs[i] = order[i] + 1;
    self->status = wn_trials_time(self->trials, programs, count, lap->readings, &lap->pace, self->error);
    self->laps++;
    lap->seconds = wn_now() - begun;
    return self->status == WN_OK;
}

static wn_status race(wn_match *match, wn_entrant *leader, wn_error *error) {
    const size_t count = match->trials.count - 1;
    wn_runner runners[WN_MAX_TRIALS];
    for (size_t i = 0; i < count; i++)
        runners[i] = (wn_runner){.eligible = true};
    /* A base that shares packings between shapes saves memory, so it yields only to what is shown to be faster. */
    runners[0].is_default = !match->siblings->limit && *match->siblings->bases[match->member];
    const double seconds = RACE_SHARE * (match->until - wn_now()) / (1 + runners[0].is_default);
    course on = {&match->trials, .loaded = wn_now(), .error = error};
    wn_race_result result;
    if (!wn_race(runners, count, &(wn_race_terms){run_lap, &on, &match->trials.random, seconds, seconds}, &result))
        return on.status;
    *leader = match->entrants[result.winner + 1];
    for (size_t i = 0; i < count; i++) {
        const wn_samples *samples = &runners[i].samples;
        const wn_summary summary = wn_summarise(samples);
        match->result.trials[i] = (wn_lineup_trial){match->entrants[i + 1].name, summary.count, summary.median * 1e6,
                                                    wn_paired_ratio(samples, &runners[result.winner].samples).median};
    }
    match->result.trial_count = count;
    return WN_OK;
}

wn_status wn_find_leader(wn_match *match, wn_entrant *leader, wn_error *error) {
    wn_trials *trials = &match->trials;
    size_t loaded = trials->count;
    WN_TRY(enter_other_threads(match, error));
    *leader = match->entrants[1];
    if (trials->count == 2 && leader->roster.hash == match->defaults.roster.hash)
        return WN_OK;
    WN_TRY(wn_trials_load(trials, loaded, error));
    loaded = trials->count;
    WN_TRY(enter_pruned(match, error));
    if (trials->count == 2)
        return WN_OK;
    WN_TRY(wn_trials_load(trials, loaded, error));
    return race(match, leader, error);
}
