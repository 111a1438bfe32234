#include "tuner/search/rules/evidence.h"

#include <math.h>
#include <string.h>

/* How often further choices may be timed at one sample, before the fit must do with those that it has. */
enum { MAX_REQUESTS = 4 };

bool wn_sample_has_race(const wn_sample *sample) {
    const wn_job *job = sample->job;
    return job && job->race.winner && (job->state == WN_JOB_TUNED || job->state == WN_JOB_CURRENT);
}

static bool is_timed(const wn_measurement *measurement) {
    return wn_has_passed(measurement) && measurement->relative > 0 && isfinite(measurement->relative);
}

static double best_of(const wn_race_record *race) {
    double best = 1;
    for (size_t i = 0; i < race->measurement_count; i++)
        best = is_timed(&race->measurements[i]) ? fmin(best, race->measurements[i].relative) : best;
    return best;
}

/* NULL unless it passed. */
static const wn_measurement *measurement_of(const wn_sample *sample, const char *choice) {
    for (size_t i = 0; wn_sample_has_race(sample) && i < sample->job->race.measurement_count; i++) {
        const wn_measurement *measurement = &sample->job->race.measurements[i];
        if (strcmp(measurement->choice, choice) == 0)
            return wn_has_passed(measurement) ? measurement : NULL;
    }
    return NULL;
}

static wn_status was_rejected(const wn_tuning *tuning, const wn_entry *entry, bool *rejected, wn_error *error) {
    return wn_db_variant_rejected(tuning->db, &tuning->context->device, entry->name, entry->fingerprint, rejected,
                                  error);
}

static wn_status add_contender(wn_evidence *self, const char *text, bool hopeful, wn_error *error) {
    const int count = self->request.choice_count;
    for (int c = 0; c < count; c++)
        if (strcmp(self->contenders[c].text, text) == 0)
            return WN_OK;
    wn_contender added = {0};
    if (count == WN_FIT_CHOICES || !wn_choice_parse(self->tuning->context, text, &added.choice) ||
        (self->tuning->family != WN_FAMILY_ANY && added.choice.entry->family != self->tuning->family))
        return WN_OK;
    wn_choice_text(&added.choice, added.text);
    for (int s = 0; s < self->request.sample_count; s++) {
        const wn_measurement *measurement = measurement_of(self->samples[s], text);
        added.thorough |= measurement && measurement->thorough;
    }
    bool excluded = !hopeful && !added.thorough;
    if (!excluded)
        WN_TRY(was_rejected(self->tuning, added.choice.entry, &excluded, error));
    if (!excluded)
        self->contenders[self->request.choice_count++] = added;
    return WN_OK;
}

/* Winners first. A choice that never quite wins may still be the best one for a whole range. */
static wn_status list_contenders(wn_evidence *self, bool hopeful, wn_error *error) {
    static const double slacks[] = {0, 1.02, 1.06};
    self->contenders[WN_FIT_DEFAULT] = (wn_contender){WN_RULE_DEFAULT, .thorough = true};
    self->request.choice_count = 1;
    for (size_t pass = 0; pass < WN_COUNT(slacks); pass++) {
        for (int s = 0; s < self->request.sample_count; s++) {
            const wn_race_record *race = &self->samples[s]->job->race;
            for (const wn_measurement *m = race->measurements; m < race->measurements + race->measurement_count; m++)
                if (m == race->winner || (is_timed(m) && m->relative <= slacks[pass]))
                    WN_TRY(add_contender(self, m->choice, hopeful, error));
        }
    }
    return WN_OK;
}

static wn_trial trial_of(const wn_context *context, const wn_sample *sample, const wn_choice *choice) {
    const wn_probe probe = wn_plan_probe(context, &sample->item->problem, choice, sample->item->streamed);
    if (probe.declined)
        return (wn_trial){NAN, INFINITY};
    char text[WN_CHOICE_TEXT_SIZE];
    wn_choice_text(choice, text);
    const wn_measurement *measurement = measurement_of(sample, text);
    const bool counts =
        measurement && is_timed(measurement) && (measurement->thorough || choice->entry->family != WN_FAMILY_PLUGIN);
    return (wn_trial){counts ? measurement->relative / best_of(&sample->job->race) : NAN, fmax(probe.cycles, 1),
                      probe.packings};
}

wn_status wn_evidence_at(const wn_evidence *evidence, wn_sample *sample, wn_fit_sample *row, wn_error *error) {
    const wn_context *context = evidence->tuning->context;
    *row = (wn_fit_sample){sample->numbers, {{NAN, INFINITY}}};
    for (int c = 1; c < evidence->request.choice_count; c++)
        row->trials[c] = trial_of(context, sample, &evidence->contenders[c].choice);
    if (!sample->default_choice.entry &&
        !wn_default_choice(context, &sample->item->problem, sample->item->streamed, &sample->default_choice))
        return WN_OK;
    bool rejected;
    WN_TRY(was_rejected(evidence->tuning, sample->default_choice.entry, &rejected, error));
    row->trials[WN_FIT_DEFAULT] = trial_of(context, sample, &sample->default_choice);
    if (rejected)
        row->trials[WN_FIT_DEFAULT].time = NAN;
    return WN_OK;
}

static bool always_equal(const wn_track *track, int first, int second) {
    for (size_t s = 0; s < track->samples.count; s++)
        if (track->samples.items[s]->numbers[first] != track->samples.items[s]->numbers[second])
            return false;
    return true;
}

wn_status wn_evidence_fit(wn_evidence *evidence, const wn_tuning *tuning, const wn_track *track, bool hopeful,
                          wn_error *error) {
    wn_fit_request *request = &evidence->request;
    evidence->tuning = tuning;
    evidence->fit.count = request->sample_count = 0;
    request->hull = track->hull;
    for (int i = 0; i < track->hull.count; i++)
        for (request->twins[i] = 0; !always_equal(track, request->twins[i], i);)
            request->twins[i]++;
    for (size_t s = 0; s < track->samples.count && request->sample_count < WN_FIT_SAMPLES; s++)
        if (track->samples.items[s]->role == WN_SAMPLE_FITTED && wn_sample_has_race(track->samples.items[s]))
            evidence->samples[request->sample_count++] = track->samples.items[s];
    WN_TRY(list_contenders(evidence, hopeful, error));
    for (int s = 0; s < request->sample_count; s++) {
        WN_TRY(wn_evidence_at(evidence, evidence->samples[s], &request->samples[s], error));
        request->samples[s].open = hopeful && evidence->samples[s]->requests < MAX_REQUESTS;
    }
    if (request->sample_count)
        wn_fit_rules(request, &evidence->fit);
    for (int i = 0; i < evidence->fit.count; i++)
        evidence->losses[i] = (wn_rule_loss){0, NAN, NAN, NAN};
    return WN_OK;
}

static bool list_options(const wn_evidence *self, const wn_piece *piece, wn_pool *pool, wn_rule *rule) {
    rule->options = wn_pool_allocate(pool, WN_FIT_CHOICES, sizeof *rule->options);
    for (int c = 0; rule->options && c < self->request.choice_count; c++) {
        if (piece->factors[c] == 0)
            continue;
        const wn_contender *listed = &self->contenders[c];
        const wn_entry *entry = listed->choice.entry;
        const char *text = wn_pool_copy(pool, listed->text, strlen(listed->text));
        if (!text)
            return false;
        rule->options[rule->option_count++] =
            (wn_rule_option){text, entry ? entry->name : NULL, entry ? entry->fingerprint : 0, piece->factors[c]};
    }
    return rule->options != NULL;
}

wn_status wn_evidence_rules(const wn_evidence *evidence, wn_pool *pool, wn_rule_set *set, wn_error *error) {
    set->rule_count = (size_t)evidence->fit.count;
    set->rules = wn_pool_allocate(pool, set->rule_count + 1, sizeof *set->rules);
    for (size_t i = 0; set->rules && i < set->rule_count; i++) {
        const wn_piece *piece = &evidence->fit.pieces[i];
        set->rules[i] = (wn_rule){piece->box, .fitted = piece->sample_count, .loss = evidence->losses[i]};
        if (!list_options(evidence, piece, pool, &set->rules[i]))
            return wn_out_of_memory(error);
    }
    return set->rules ? WN_OK : wn_out_of_memory(error);
}
