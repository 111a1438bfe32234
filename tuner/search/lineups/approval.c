#include "tuner/search/lineups/approval.h"

#include <math.h>
#include <string.h>

#include "dispatch/lineup.h"

/* For the races that a check brings with it, of a key or a child that has no winner yet. */
#define RACE_SECONDS 0.02

typedef enum standing { UNASKED, UNCHECKED, REJECTED, PASSED } standing;

typedef struct approver {
    wn_drafter *drafter;
    const wn_roster *wanted;
    const char *fixed;
    double check_until;
    standing *standings; /* one for each of the wanted picks */
    bool *listed;
    bool table_changed;
} approver;

static standing standing_in(const wn_context *context, const wn_race_record *race, const char *text) {
    wn_choice choice;
    if (!wn_choice_parse(context, text, &choice))
        return REJECTED;
    for (const wn_measurement *m = race->measurements; m < race->measurements + race->measurement_count; m++)
        if (strcmp(m->choice, text) == 0 && m->fingerprint == choice.entry->fingerprint)
            return !wn_has_passed(m) ? REJECTED : m->thorough ? PASSED : UNCHECKED;
    return UNCHECKED;
}

static wn_status find_standing(approver *self, const wn_pick *pick, standing *found, wn_error *error) {
    wn_tuning *tuning = self->drafter->tuning;
    const wn_context *context = tuning->context;
    wn_setting setting = context->setting;
    setting.streamed = self->drafter->problems->items[pick->item]->streamed;
    wn_race_record race;
    WN_TRY(wn_db_find_race(tuning->db, &context->device, pick->key, &setting, self->drafter->pool, &race, error));
    *found = race.winner ? standing_in(context, &race, pick->choice) : UNCHECKED;
    if (*found != UNCHECKED)
        return WN_OK;

    const double deadline = tuning->worker.deadline;
    tuning->worker.deadline = fmin(deadline, self->check_until);
    const wn_wishes wishes = {.choices = &pick->choice,
                              .count = 1,
                              .only = true,
                              .thorough = true,
                              .uncounted = true,
                              .seconds = RACE_SECONDS};
    const wn_job *job = NULL;
    const wn_status status = wn_worker_expired(&tuning->worker)
                                 ? WN_OK
                                 : wn_tune_one(tuning, pick->problem, setting.streamed, &wishes, &job, error);
    const bool in_time = !wn_worker_expired(&tuning->worker);
    tuning->worker.deadline = deadline;
    WN_TRY(status);
    self->table_changed |= job != NULL;
    if (job && job->race.measurements)
        *found = standing_in(context, &job->race, pick->choice);
    if (*found == UNCHECKED && in_time) /* it cannot be checked: its problem is too large, say */
        *found = REJECTED;
    return WN_OK;
}

static const char *listed_choice(void *user, const wn_pick *pick, char text[WN_CHOICE_TEXT_SIZE]) {
    (void)text;
    const approver *self = user;
    return self->listed[pick - self->wanted->picks] ? pick->choice : NULL;
}

static wn_status list_differences(approver *self, const wn_roster *got, bool *added, wn_error *error) {
    *added = false;
    for (size_t i = 0; i < self->wanted->count; i++) {
        const wn_pick *pick = &self->wanted->picks[i], *instead = wn_roster_pick(got, pick->key);
        char text[WN_CHOICE_TEXT_SIZE];
        if (self->listed[i] || !wn_is_first_pick(self->wanted, pick) || !instead ||
            (strcmp(instead->choice, pick->choice) == 0 && !wn_lineup_lists(self->fixed, pick->key, text)))
            continue;
        if (self->standings[i] == UNASKED)
            WN_TRY(find_standing(self, pick, &self->standings[i], error));
        self->listed[i] = self->standings[i] == PASSED;
        *added |= self->listed[i];
    }
    return WN_OK;
}

/* A listed parent brings other children, so this goes round until nothing is added. */
wn_status wn_approve(wn_drafter *drafter, const wn_roster *wanted, const char *fixed, double check_until,
                     wn_approval *approval, wn_error *error) {
    approver self = {drafter,
                     wanted,
                     fixed,
                     check_until,
                     wn_pool_allocate(drafter->pool, wanted->count + 1, sizeof *self.standings),
                     wn_pool_allocate(drafter->pool, wanted->count + 1, sizeof *self.listed)};
    if (!self.standings || !self.listed)
        return wn_out_of_memory(error);
    for (bool again = true; again;) {
        if (!(approval->entries = wn_roster_entries(wanted, listed_choice, &self, "", drafter->pool)))
            return wn_out_of_memory(error);
        WN_TRY(wn_draft_roster(drafter, &drafter->tuned, approval->entries, &approval->roster, error));
        WN_TRY(list_differences(&self, &approval->roster, &again, error));
        if (self.table_changed) {
            WN_TRY(wn_drafter_read_table(drafter, error));
            memset(self.listed, 0, wanted->count * sizeof *self.listed);
            self.table_changed = false;
            again = true;
        }
    }
    approval->complete = true;
    for (size_t i = 0; i < wanted->count; i++)
        approval->complete &= self.standings[i] != UNCHECKED;
    return WN_OK;
}
