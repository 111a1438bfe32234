#include "tuner/search/heat.h"

#include "tuner/measure/clock.h"
#include "tuner/search/race.h"

/* With all the time in the world, a race and a confirmation still stop at these. */
#define MAX_RACE_SECONDS 0.15
#define MAX_CONFIRM_SECONDS 0.3

/* Of the time that a contest has left: screening stops here, and a race and a confirmation each get this much. */
#define SCREENING_SHARE 0.4
#define STAGE_SHARE 0.3

/* However short the time, so many are tried. */
enum { MIN_CHALLENGERS = 3 };

/* Counters are read only for the default and for choices that came this close. */
#define COUNTED_RATIO 1.25

typedef struct heat {
    wn_contest *contest;
    wn_runner runners[WN_MAX_RUNNERS];
    wn_candidate *running[WN_MAX_RUNNERS]; /* whom each runner stands for */
    size_t count;
    wn_status status; /* of the latest round */
    wn_error *error;
} heat;

static wn_status note_finding(wn_contest *contest, wn_candidate *who, const wn_finding *finding, wn_error *error) {
    wn_measurement *measurement = &who->measurement;
    measurement->outcome = finding->outcome;
    if (finding->passed)
        return WN_OK;
    wn_forget_times(measurement);
    measurement->carried = false;
    if (contest->winner == who)
        contest->winner = NULL;
    measurement->detail = wn_pool_copy(&contest->candidates.pool, finding->detail, strlen(finding->detail));
    return measurement->detail ? WN_OK : wn_out_of_memory(error);
}

wn_status wn_check_candidate(wn_contest *contest, wn_candidate *candidate, wn_depth depth, wn_error *error) {
    wn_measurement *measurement = &candidate->measurement;
    if (candidate->known && (measurement->thorough || depth == WN_CHECK_SCREEN || !wn_has_passed(measurement)))
        return WN_OK;
    wn_tuning_report(contest->tuning, contest->job, "checking");
    wn_finding finding;
    WN_TRY(wn_worker_check(&contest->tuning->worker, measurement->choice, depth, &finding, error));
    candidate->known = true;
    measurement->thorough = depth == WN_CHECK_THOROUGH;
    measurement->worst_error = finding.worst_error;
    return note_finding(contest, candidate, &finding, error);
}

static double time_left(const wn_contest *contest) {
    return fmax(contest->until - wn_now(), 0);
}

/* The default must be fit to fall back on, and what comes from outside has been checked by nobody. */
static wn_status check_picked(wn_contest *contest, wn_error *error) {
    wn_candidate *const first = contest->candidates.items, *const end = first + contest->candidates.count;
    for (wn_candidate *c = first; c < end; c++)
        if (c->is_default)
            WN_TRY(wn_check_candidate(contest, c, WN_CHECK_THOROUGH, error));
    const double last_start = wn_now() + time_left(contest) * SCREENING_SHARE;
    size_t challengers = 0;
    for (wn_candidate *c = first; c < end; c++) {
        if (c->picked && !c->known && !c->wished && challengers >= MIN_CHALLENGERS && wn_now() > last_start) {
            c->picked = false;
            contest->hurried = true;
        }
        if (!c->picked)
            continue;
        const bool outside = c->choice.entry->family == WN_FAMILY_PLUGIN;
        WN_TRY(wn_check_candidate(contest, c, outside ? WN_CHECK_THOROUGH : WN_CHECK_SCREEN, error));
        challengers += !c->is_default && wn_has_passed(&c->measurement);
    }
    return WN_OK;
}

static bool has_time(const wn_candidate *c) {
    return c->known && isfinite(c->measurement.relative);
}

/* With no winner to beat, the best of those that were timed before run again. */
static void recall_best(wn_contest *contest) {
    for (int recalled = 0; !contest->winner && recalled < MIN_CHALLENGERS; recalled++) {
        wn_candidate *best = NULL;
        for (wn_candidate *c = contest->candidates.items; c < contest->candidates.items + contest->candidates.count;
             c++)
            if (c->eligible && !c->picked && has_time(c) &&
                (!best || c->measurement.relative < best->measurement.relative))
                best = c;
        if (best)
            best->picked = true;
    }
}

/* Returns whether any of the runners may win. */
static bool enter_runners(heat *self) {
    const wn_contest *contest = self->contest;
    bool eligible = false;
    size_t picks = 0;
    self->count = 0;
    for (wn_candidate *c = contest->candidates.items; c < contest->candidates.items + contest->candidates.count; c++) {
        if (!c->known || !wn_has_passed(&c->measurement))
            continue;
        const bool holder = c->is_default || c == contest->winner;
        if (!holder && (!c->picked || !c->eligible || ++picks > WN_MAX_RUNNERS - 2))
            continue;
        self->running[self->count] = c;
        self->runners[self->count++] = (wn_runner){c->is_default, c->eligible, c == contest->winner && !c->is_default};
        eligible |= c->eligible;
    }
    return eligible;
}

static bool time_lap(void *user, const size_t *order, size_t count, wn_lap *lap) {
    heat *self = user;
    const char *choices[WN_MAX_RUNNERS];
    for (size_t i = 0; i < count; i++)
        choices[i] = self->running[order[i]]->measurement.choice;
    wn_finding finding;
    const double started = wn_now();
    self->status = wn_worker_time(&self->contest->tuning->worker, choices, count, lap->readings, &lap->pace, &finding,
                                  self->error);
    lap->seconds = wn_now() - started;
    if (self->status == WN_OK && !finding.passed)
        self->status = note_finding(self->contest, self->running[order[finding.culprit]], &finding, self->error);
    return self->status == WN_OK && finding.passed;
}

/* Counters are read apart from the race, so that starting and stopping them disturbs no sample. */
static wn_status count_events(heat *self, size_t winner) {
    for (size_t i = 0; i < self->count; i++) {
        wn_candidate *who = self->running[i];
        const double relative = wn_paired_ratio(&self->runners[i].samples, &self->runners[winner].samples).median;
        const bool close = relative < COUNTED_RATIO && time_left(self->contest) > 0;
        if (who->measurement.counter_count || !(i == winner || who->is_default || close))
            continue;
        wn_finding finding;
        WN_TRY(wn_worker_count(&self->contest->tuning->worker, &who->measurement, i == winner || who->is_default,
                               &finding, self->error));
        WN_TRY(note_finding(self->contest, who, &finding, self->error));
    }
    return WN_OK;
}

static void record_samples(wn_measurement *m, const wn_samples *samples, wn_ratio relative) {
    const wn_summary summary = wn_summarise(samples);
    m->carried = false;
    m->samples = summary.count;
    m->disturbed = summary.dropped;
    m->median_us = summary.median * 1e6;
    m->low_us = isfinite(summary.high) ? summary.low * 1e6 : NAN;
    m->high_us = isfinite(summary.high) ? summary.high * 1e6 : NAN;
    m->min_us = summary.min * 1e6;
    m->relative = relative.median;
    m->relative_low = isfinite(relative.high) ? relative.low : NAN;
    m->relative_high = isfinite(relative.high) ? relative.high : NAN;
}

/* The two that met on fresh samples are described by those, which no selection has flattered. */
static const wn_samples *best_samples(const heat *self, const wn_race_result *result, size_t runner) {
    if (result->speedup.pairs && runner == result->challenger)
        return &result->challenger_fresh;
    if (result->speedup.pairs && self->runners[runner].is_default)
        return &result->default_fresh;
    return &self->runners[runner].samples;
}

/* Those that did not run are related to the new winner through the old one, or the runner that came closest to it. */
static void record_runners(const heat *self, const wn_race_result *result) {
    const wn_candidates *all = &self->contest->candidates;
    double closest = INFINITY, scale = 1;
    wn_ratio relatives[WN_MAX_RUNNERS];
    for (size_t i = 0; i < self->count; i++) {
        const wn_samples *own = best_samples(self, result, i);
        relatives[i] = own == &self->runners[i].samples
                           ? wn_paired_ratio(own, &self->runners[result->winner].samples)
                           : wn_paired_ratio(own, best_samples(self, result, result->winner));
        const double before = self->running[i]->measurement.relative;
        const double distance = self->running[i] == self->contest->winner ? -1 : fabs(log(before));
        if (distance < closest && relatives[i].pairs) {
            closest = distance;
            scale = relatives[i].median / before;
        }
    }
    for (wn_candidate *c = all->items; c < all->items + all->count; c++) {
        c->measurement.relative *= scale;
        c->measurement.relative_low *= scale;
        c->measurement.relative_high *= scale;
    }
    /* An earlier heat's figures for its two holders stay with the evidence that they are part of. */
    const bool unchanged = self->contest->winner == self->running[result->winner];
    for (size_t i = 0; i < self->count; i++) {
        const bool holder = i == result->winner || self->runners[i].is_default;
        if (relatives[i].pairs && !(unchanged && holder && has_time(self->running[i]) && !self->running[i]->wished) &&
            wn_has_passed(&self->running[i]->measurement))
            record_samples(&self->running[i]->measurement, best_samples(self, result, i), relatives[i]);
    }
}

static void record_result(const heat *self, const wn_race_result *result) {
    wn_contest *contest = self->contest;
    wn_race_record *race = &contest->race;
    record_runners(self, result);
    const bool unchanged = contest->winner == self->running[result->winner];
    contest->winner = self->running[result->winner];
    contest->timed = true;
    race->drift = fmax(race->drift, result->drift);
    wn_tuning_note_pace(contest->tuning, result->pace, result->drift);
    if (unchanged && !result->speedup.pairs)
        return;
    race->decision = wn_ruling_name(result->ruling);
    race->speedup = result->speedup;
    race->winner_us = contest->winner->measurement.median_us;
    race->default_us = NAN;
    for (size_t i = 0; i < self->count; i++)
        if (self->runners[i].is_default)
            race->default_us = self->running[i]->measurement.median_us;
}

/* A choice that fails while it is timed, or in its thorough check, is rejected, and the race starts again without it.
 */
static wn_status race_until_decided(heat *self) {
    wn_contest *contest = self->contest;
    wn_random random = {(uint64_t)(wn_now() * 1e9)};
    for (recall_best(contest); enter_runners(self); recall_best(contest)) {
        wn_tuning_report(contest->tuning, contest->job, "racing");
        const double share = time_left(contest) * STAGE_SHARE;
        const double confirming = fmin(share, MAX_CONFIRM_SECONDS);
        const wn_race_terms terms = {time_lap, self, &random, fmin(share, MAX_RACE_SECONDS), confirming, confirming};
        wn_race_result result;
        if (!wn_race(self->runners, self->count, &terms, &result)) {
            WN_TRY(self->status);
            continue;
        }
        wn_candidate *winner = self->running[result.winner];
        WN_TRY(count_events(self, result.winner));
        WN_TRY(wn_check_candidate(contest, winner, WN_CHECK_THOROUGH, self->error));
        if (wn_has_passed(&winner->measurement)) {
            record_result(self, &result);
            break;
        }
    }
    return WN_OK;
}

wn_status wn_run_heat(wn_contest *contest, wn_error *error) {
    const wn_allocator *allocator = contest->candidates.pool.allocator;
    heat *self = wn_allocate_zeroed(allocator, 1, sizeof *self);
    if (!self)
        return wn_out_of_memory(error);
    self->contest = contest;
    self->error = error;
    wn_status status = check_picked(contest, error);
    if (status == WN_OK)
        status = race_until_decided(self);
    wn_release(allocator, self);
    for (size_t i = 0; i < contest->candidates.count; i++)
        contest->candidates.items[i].picked = false;
    return status;
}
