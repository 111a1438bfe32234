#include "tuner/search/contest.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#include "tuner/measure/clock.h"
#include "tuner/search/race.h"

typedef struct entrant {
    const wn_candidate *candidate;
    wn_measurement *measurement; /* NULL until it is checked */
    bool passed;
} entrant;

typedef struct contest {
    wn_tuning *tuning;
    wn_job *job;
    entrant *entrants; /* one per candidate */
    size_t entrant_count;
    wn_runner *runners;
    entrant *running[WN_MAX_RUNNERS]; /* whom each runner stands for */
    size_t runner_count;
    wn_status status; /* of the latest round */
    wn_error *error;
} contest;

static void report(const contest *self, const char *activity) {
    self->tuning->progress(self->tuning->user, self->tuning, self->job, activity);
}

static wn_status note_finding(contest *self, entrant *who, const wn_finding *finding) {
    wn_measurement *measurement = who->measurement;
    who->passed = finding->passed;
    measurement->outcome = finding->outcome;
    if (finding->passed)
        return WN_OK;
    measurement->counter_count = 0;
    measurement->detail = wn_pool_copy(&self->tuning->pool, finding->detail, strlen(finding->detail));
    return measurement->detail ? WN_OK : wn_out_of_memory(self->error);
}

static wn_status check(contest *self, entrant *who) {
    const wn_entry *entry = who->candidate->choice.entry;
    char text[WN_CHOICE_TEXT_SIZE];
    wn_choice_text(&who->candidate->choice, text);
    wn_finding finding;
    WN_TRY(wn_worker_check(&self->tuning->worker, text, WN_CHECK_THOROUGH, &finding, self->error));
    wn_race_record *race = &self->job->race;
    who->measurement = &race->measurements[race->measurement_count++];
    *who->measurement = (wn_measurement){
        .choice = wn_pool_copy(&self->tuning->pool, text, strlen(text)),
        .variant = entry->name,
        .family = wn_family_name(entry->family),
        .fingerprint = entry->fingerprint,
        .is_default = who->candidate->is_default,
        .worst_error = finding.worst_error,
        .estimated_cycles = who->candidate->probe.cycles,
        .median_us = NAN,
        .min_us = NAN,
        .relative = NAN,
    };
    return who->measurement->choice ? note_finding(self, who, &finding) : wn_out_of_memory(self->error);
}

static wn_status check_picked(contest *self) {
    size_t picked = 0;
    for (size_t i = 0; i < self->entrant_count; i++)
        picked += self->entrants[i].candidate->picked;
    for (size_t i = 0; i < self->entrant_count; i++) {
        if (!self->entrants[i].candidate->picked || self->entrants[i].measurement)
            continue;
        char activity[64];
        snprintf(activity, sizeof activity, "checking %zu/%zu", self->job->race.measurement_count + 1, picked);
        report(self, activity);
        WN_TRY(check(self, &self->entrants[i]));
    }
    return WN_OK;
}

/* Returns whether any of the runners may win. */
static bool line_up(contest *self) {
    bool eligible = false;
    self->runner_count = 0;
    for (entrant *who = self->entrants; who < self->entrants + self->entrant_count; who++) {
        const size_t places = WN_MAX_RUNNERS - !who->candidate->is_default; /* one is kept for the default */
        if (!who->passed || self->runner_count >= places)
            continue;
        self->running[self->runner_count] = who;
        self->runners[self->runner_count++] = (wn_runner){who->candidate->is_default, who->candidate->eligible};
        eligible |= who->candidate->eligible;
    }
    return eligible;
}

static bool time_round(void *user, const size_t *order, size_t count, double *seconds) {
    contest *self = user;
    const char *choices[WN_MAX_RUNNERS] = {0};
    for (size_t i = 0; i < count; i++)
        choices[i] = self->running[order[i]]->measurement->choice;
    wn_finding finding;
    wn_reading readings[WN_MAX_RUNNERS];
    double pace;
    self->status = wn_worker_time(&self->tuning->worker, choices, count, readings, &pace, &finding, self->error);
    if (self->status != WN_OK)
        return false;
    for (size_t i = 0; i < count; i++)
        seconds[i] = readings[i].seconds;
    self->status = note_finding(self, self->running[order[finding.culprit]], &finding);
    return self->status == WN_OK && finding.passed;
}

/* Counters are read apart from the race, so that starting and stopping them disturbs no sample. */
static wn_status count_events(contest *self, bool *all_passed) {
    *all_passed = true;
    for (size_t i = 0; i < self->runner_count && *all_passed; i++) {
        wn_finding finding;
        WN_TRY(wn_worker_count(&self->tuning->worker, self->running[i]->measurement, &finding, self->error));
        WN_TRY(note_finding(self, self->running[i], &finding));
        *all_passed = finding.passed;
    }
    return WN_OK;
}

static void record_result(const contest *self, const wn_race_result *result) {
    wn_race_record *race = &self->job->race;
    race->winner = self->running[result->winner]->measurement;
    race->decision = wn_ruling_name(result->ruling);
    race->default_us = result->default_seconds * 1e6;
    race->winner_us = result->winner_seconds * 1e6;
    race->speedup = result->speedup;
    for (size_t i = 0; i < self->runner_count; i++) {
        const wn_runner *runner = &self->runners[i];
        const wn_samples *samples = runner->eligible ? &runner->samples : &result->default_fresh;
        wn_measurement *measurement = self->running[i]->measurement;
        measurement->samples = samples->count;
        measurement->median_us = wn_samples_median(samples) * 1e6;
        measurement->min_us = wn_samples_min(samples) * 1e6;
        measurement->relative = runner->eligible
                                    ? wn_paired_ratio(samples, &self->runners[result->winner].samples).median
                                    : result->speedup.median;
    }
}

/* A choice that fails while it is timed is rejected, and the race starts again without it. */
static wn_status race_until_decided(contest *self) {
    wn_random random = {(uint64_t)(wn_now() * 1e9)};
    while (line_up(self)) {
        report(self, "racing");
        wn_race_result result;
        bool finished = wn_race(self->runners, self->runner_count, time_round, self, &random, &result);
        WN_TRY(self->status);
        if (finished)
            WN_TRY(count_events(self, &finished));
        if (finished) {
            record_result(self, &result);
            break;
        }
    }
    return WN_OK;
}

static wn_status hold(contest *self, wn_candidates *candidates) {
    for (size_t i = 0; i < candidates->count; i++)
        self->entrants[i].candidate = &candidates->items[i];
    do {
        WN_TRY(check_picked(self));
        WN_TRY(race_until_decided(self));
    } while (!self->job->race.winner && wn_pick_candidates(candidates));
    return WN_OK;
}

wn_status wn_contest(wn_tuning *tuning, wn_job *job, wn_candidates *candidates, wn_error *error) {
    wn_pool pool = {.allocator = tuning->pool.allocator};
    contest self = {tuning, job, .entrant_count = candidates->count, .error = error};
    self.entrants = wn_pool_allocate(&pool, candidates->count, sizeof *self.entrants);
    self.runners = wn_pool_allocate(&pool, WN_MAX_RUNNERS, sizeof *self.runners);
    wn_race_record *race = &job->race;
    race->measurements = wn_pool_allocate(&pool, candidates->count, sizeof *race->measurements);
    race->decision = "none_passed";
    race->method = "measured";
    race->default_us = race->winner_us = NAN;
    race->speedup = (wn_ratio){0, NAN, NAN, NAN};
    wn_status status =
        self.entrants && self.runners && race->measurements ? hold(&self, candidates) : wn_out_of_memory(error);

    /* Most candidates were never checked, so only the measurements that were made are kept. */
    wn_measurement *kept = wn_pool_allocate(&tuning->pool, race->measurement_count + 1, sizeof *kept);
    if (status == WN_OK && !kept)
        status = wn_out_of_memory(error);
    if (status == WN_OK)
        memcpy(kept, race->measurements, race->measurement_count * sizeof *kept);
    else
        race->measurement_count = 0;
    race->winner = status == WN_OK && race->winner ? kept + (race->winner - race->measurements) : NULL;
    race->measurements = kept;
    wn_pool_release(&pool);
    return status;
}
