/* The phase of `winnow tune` that tunes the targets' own problems, and its part of the report. */
#include "dispatch/policy.h"
#include "tuner/cli/output.h"
#include "tuner/cli/tune.h"
#include "tuner/measure/clock.h"

static size_t count_jobs(const wn_tuning *tuning, wn_job_state state, bool children) {
    size_t count = 0;
    for (size_t i = 0; i < tuning->jobs.count; i++) {
        const wn_job *job = tuning->jobs.items[i];
        count += job->state == state && job->is_child == children;
    }
    return count;
}

static void show_progress(void *user, const wn_tuning *tuning, const wn_job *job, const char *activity) {
    wn_progress *progress = user;
    if (activity ? !progress->live : progress->live || job->state != WN_JOB_TUNED)
        return;
    const size_t total = tuning->own_count, done = total - count_jobs(tuning, WN_JOB_SKIPPED, false);
    char where[16] = "GPU";
    if (!tuning->context->setting.gpu)
        snprintf(where, sizeof where, "%dT", tuning->context->setting.threads);
    if (activity) {
        wn_progress_show(progress, done, total, "%s %-8s %s", where, activity, job->item->text);
        return;
    }
    const wn_race_record *race = &job->race;
    wn_say(stderr, "[%zu/%zu] %.1fs %s %s%s: %s -> %s, %s\n", done, total, wn_now() - progress->started, where,
           job->is_child ? "child " : "", job->item->text, wn_time_phrase(race->default_us).text,
           wn_time_phrase(race->winner_us).text, race->winner->choice);
}

wn_status wn_tune_problems(wn_phase *phase, wn_error *error) {
    wn_tuning *tuning = phase->tuning;
    tuning->progress = show_progress;
    tuning->user = phase->progress;
    const wn_status status = wn_tune(tuning, &phase->session->workload, error);
    tuning->progress = NULL;
    phase->complete &= wn_tuning_is_complete(tuning);
    return status;
}

static bool has_winner(const wn_job *job) {
    return job && (job->state == WN_JOB_TUNED || job->state == WN_JOB_CURRENT);
}

static wn_status place_problem(wn_phase *phase, const wn_workload_item *item, wn_error *error) {
    const wn_job *cpu = wn_tuning_job(phase->sides->cpu, item), *gpu = wn_tuning_job(phase->sides->gpu, item), *job;
    if (!has_winner(cpu) || !has_winner(gpu) ||
        wn_admission_of(phase->tuning->context, &item->problem, item->streamed).pin) /* which has settled it */
        return WN_OK;
    const char *const choices[] = {cpu->race.winner->choice, gpu->race.winner->choice};
    const wn_wishes wishes = {WN_LIST(choices), .only = true, .challenge = true};
    WN_TRY(wn_tune_one(phase->tuning, item->text, item->streamed, &wishes, &job, error));
    phase->complete &= job->state != WN_JOB_SKIPPED;
    return WN_OK;
}

wn_status wn_place_problems(wn_phase *phase, wn_error *error) {
    const wn_session *session = phase->session;
    for (const wn_target *target = session->targets; target < session->targets + session->target_count; target++)
        for (size_t i = 0; !target->model && i < target->problems.count; i++)
            WN_TRY(place_problem(phase, target->problems.items[i], error));
    return WN_OK;
}

/* Of a race that was held now, and not read. */
static wn_status report_rejections(const wn_job *job, json_t *rejected, wn_error *error) {
    for (size_t i = 0; job->race.serial == 0 && i < job->race.measurement_count; i++) {
        const wn_measurement *m = &job->race.measurements[i];
        if (wn_has_passed(m))
            continue;
        json_t *row = json_pack("{s:s, s:o, s:s, s:o}", "problem", job->item->text, "choice", wn_json_text(m->choice),
                                "outcome", m->outcome, "detail", wn_json_text(m->detail));
        WN_TRY(wn_json_append(rejected, row, error));
    }
    return WN_OK;
}

static json_t *describe_job(const wn_job *job) {
    const wn_race_record *race = &job->race;
    const wn_measurement *winner = has_winner(job) ? race->winner : NULL;
    return json_pack(
        "{s:s, s:I, s:s, s:o, s:o, s:o, s:o, s:o, s:o, s:o, s:o, s:o}", "problem", job->item->text, "count",
        (json_int_t)job->count, "state", wn_job_state_name(job->state), "choice",
        wn_json_text(winner ? winner->choice : NULL), "family", wn_json_text(winner ? winner->family : NULL),
        "decision", wn_json_text(winner ? race->decision : NULL), "effort",
        wn_json_text(winner ? wn_effort_name(race->effort) : NULL), "default_us",
        wn_json_figure(winner ? race->default_us : NAN), "tuned_us", wn_json_figure(winner ? race->winner_us : NAN),
        "tuned_low_us", wn_json_figure(winner ? winner->low_us : NAN), "tuned_high_us",
        wn_json_figure(winner ? winner->high_us : NAN), "failure", wn_json_text(job->failure));
}

static wn_status report_counts(const wn_tuning *tuning, json_t *report, wn_error *error) {
    static const wn_job_state states[] = {WN_JOB_TUNED, WN_JOB_CURRENT, WN_JOB_SKIPPED, WN_JOB_DECLINED, WN_JOB_FAILED};
    WN_TRY(wn_json_set(report, "problems", json_integer((json_int_t)tuning->own_count), error));
    for (size_t i = 0; i < WN_COUNT(states); i++)
        WN_TRY(wn_json_set(report, wn_job_state_name(states[i]),
                           json_integer((json_int_t)count_jobs(tuning, states[i], false)), error));
    json_int_t partial = 0;
    for (size_t i = 0; i < tuning->jobs.count; i++)
        partial += tuning->jobs.items[i]->wanted && wn_job_is_partial(tuning, tuning->jobs.items[i]);
    WN_TRY(wn_json_set(report, "partial", json_integer(partial), error));
    WN_TRY(wn_json_set(report, "children", json_integer((json_int_t)count_jobs(tuning, WN_JOB_TUNED, true)), error));
    WN_TRY(wn_json_set(report, "races", json_integer((json_int_t)tuning->races), error));
    WN_TRY(wn_json_set(report, "slowed_races", json_integer((json_int_t)tuning->slowed_races), error));
    return wn_json_set(report, "drift", wn_json_figure(tuning->races ? tuning->most_drift : NAN), error);
}

/* A workload has no program to run, so its time is the sum over those of its problems that have a winner. */
static json_t *describe_workload(const wn_tuning *tuning, const wn_target *target) {
    double default_us = 0, tuned_us = 0;
    for (size_t i = 0; i < target->problems.count; i++) {
        const wn_workload_item *item = target->problems.items[i];
        const wn_job *job = wn_tuning_job(tuning, item);
        default_us += has_winner(job) ? job->race.default_us * (double)item->count : 0;
        tuned_us += has_winner(job) ? job->race.winner_us * (double)item->count : 0;
    }
    if (tuned_us == 0)
        default_us = tuned_us = NAN;
    return json_pack("{s:o, s:o, s:o, s:o}", "name", wn_json_text(target->name), "default_us",
                     wn_json_figure(default_us), "tuned_us", wn_json_figure(tuned_us), "speedup",
                     wn_json_figure(default_us / tuned_us));
}

wn_status wn_report_problems(const wn_phase *phase, wn_error *error) {
    wn_session *session = phase->session;
    const wn_tuning *tuning = phase->tuning;
    json_t *report = phase->report;
    WN_TRY(report_counts(tuning, report, error));
    WN_TRY(wn_json_set(report, "results", json_array(), error));
    WN_TRY(wn_json_set(report, "rejected", json_array(), error));
    /* What no shader gets right stays on the CPU. */
    const bool essential = !tuning->context->setting.gpu || tuning->family == WN_FAMILY_VULKAN;
    for (size_t i = 0; i < tuning->jobs.count; i++) {
        const wn_job *job = tuning->jobs.items[i];
        session->failed |= essential && job->state == WN_JOB_FAILED;
        if (job->count || job->state == WN_JOB_FAILED)
            WN_TRY(wn_json_append(json_object_get(report, "results"), describe_job(job), error));
        WN_TRY(report_rejections(job, json_object_get(report, "rejected"), error));
    }
    for (const wn_target *target = session->targets; target < session->targets + session->target_count; target++)
        if (!target->model && essential)
            WN_TRY(wn_json_append(json_object_get(report, "targets"), describe_workload(tuning, target), error));
    return WN_OK;
}
