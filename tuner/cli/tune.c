#include "tuner/cli/tune.h"

#include <math.h>
#include <string.h>

#include "tuner/cli/output.h"
#include "tuner/cli/progress.h"
#include "tuner/measure/clock.h"
#include "tuner/search/tuning.h"

#define DEFAULT_BUDGET_SECONDS 600.0

/* What is kept back from the budget to compare whole programs: this much for each, up to a share of it. */
#define COMPARISON_SECONDS 3.0
#define COMPARISON_SHARE 0.1

static const wn_option options[] = {
    WN_OPTION("db", "FILE", TEXT, db, "store results in this database (default: $WINNOW_DB, then winnow.db)"),
    WN_OPTION("budget", "TIME", DURATION, budget, "stop after this long; the same command resumes (default: 10m)"),
    WN_OPTION("family", "FAMILY", FAMILY, family, "let only this family's choices win"),
    WN_OPTION("exhaustive", NULL, FLAG, exhaustive, "try every choice, however slow it is estimated to be"),
    WN_OPTION("again", NULL, FLAG, again, "measure afresh; earlier results stay as history"),
    WN_OPTION("device", "NAME", TEXT, device, "give this device a name in the database"),
    WN_OPTION("threads", "N[,N...]", THREAD_LIST, threads,
              "thread budgets, besides 1 (default: the CPUs that the process may use)"),
    WN_PERIOD_OPTION,
    WN_POLICY_OPTIONS,
    WN_TIMEOUT_OPTION,
    WN_MODEL_OPTIONS,
};

static size_t count_jobs(const wn_tuning *tuning, wn_job_state state, bool children) {
    size_t count = 0;
    for (size_t i = 0; i < tuning->jobs.count; i++)
        count += tuning->jobs.items[i]->state == state && tuning->jobs.items[i]->is_child == children;
    return count;
}

static void show_progress(void *user, const wn_tuning *tuning, const wn_job *job, const char *activity) {
    wn_progress *progress = user;
    if (activity ? !progress->live : progress->live || job->state != WN_JOB_TUNED)
        return;
    const size_t total = tuning->own_count;
    const size_t done = total - count_jobs(tuning, WN_JOB_SKIPPED, false) - count_jobs(tuning, WN_JOB_STARTED, false);
    if (activity) {
        wn_progress_show(progress, done, total, "%-15s %s", activity, job->item->text);
        return;
    }
    const wn_race_record *race = &job->race;
    wn_say(stderr, "[%zu/%zu] %.1fs %s%s: %s -> %s, %s\n", done, total, wn_now() - progress->started,
           job->is_child ? "child " : "", job->item->text, wn_time_phrase(race->default_us).text,
           wn_time_phrase(race->winner_us).text, race->winner->choice);
}

static wn_status report_rejections(const wn_job *job, json_t *rejected, wn_error *error) {
    for (size_t i = 0; job->state != WN_JOB_CURRENT && i < job->race.measurement_count; i++) {
        const wn_measurement *m = &job->race.measurements[i];
        if (strcmp(m->outcome, "passed") == 0)
            continue;
        json_t *row = json_pack("{s:s, s:o, s:s, s:o}", "problem", job->item->text, "choice", wn_json_text(m->choice),
                                "outcome", m->outcome, "detail", wn_json_text(m->detail));
        WN_TRY(wn_json_append(rejected, row, error));
    }
    return WN_OK;
}

static json_t *describe_job(const wn_job *job) {
    const wn_race_record *race = &job->race;
    const wn_measurement *winner = race->winner;
    return json_pack("{s:s, s:I, s:s, s:o, s:o, s:o, s:o, s:o, s:o}", "problem", job->item->text, "count",
                     (json_int_t)job->item->count, "state", wn_job_state_name(job->state), "choice",
                     wn_json_text(winner ? winner->choice : NULL), "family",
                     wn_json_text(winner ? winner->family : NULL), "decision",
                     wn_json_text(winner ? race->decision : NULL), "default_us",
                     wn_json_figure(winner ? race->default_us : NAN), "tuned_us",
                     wn_json_figure(winner ? race->winner_us : NAN), "failure", wn_json_text(job->failure));
}

static wn_status report_jobs(wn_session *session, const wn_tuning *tuning, json_t *report, wn_error *error) {
    static const wn_job_state states[] = {WN_JOB_TUNED, WN_JOB_CURRENT, WN_JOB_SKIPPED, WN_JOB_DECLINED, WN_JOB_FAILED};
    WN_TRY(wn_json_set(report, "problems", json_integer((json_int_t)tuning->own_count), error));
    for (size_t i = 0; i < WN_COUNT(states); i++)
        WN_TRY(wn_json_set(report, wn_job_state_name(states[i]),
                           json_integer((json_int_t)count_jobs(tuning, states[i], false)), error));
    WN_TRY(wn_json_set(report, "children", json_integer((json_int_t)count_jobs(tuning, WN_JOB_TUNED, true)), error));
    WN_TRY(wn_json_set(report, "results", json_array(), error));
    WN_TRY(wn_json_set(report, "rejected", json_array(), error));
    for (size_t i = 0; i < tuning->jobs.count; i++) {
        const wn_job *job = tuning->jobs.items[i];
        session->failed |= job->state == WN_JOB_FAILED;
        if (!job->is_child || job->state == WN_JOB_FAILED)
            WN_TRY(wn_json_append(json_object_get(report, "results"), describe_job(job), error));
        WN_TRY(report_rejections(job, json_object_get(report, "rejected"), error));
    }
    return WN_OK;
}

/* A workload has no program to run, so its time is the sum over those of its problems that have a winner. */
static json_t *describe_workload(const wn_tuning *tuning, const wn_target *target) {
    double default_us = 0, tuned_us = 0;
    for (size_t i = 0; i < target->problems.count; i++) {
        const wn_workload_item *item = target->problems.items[i];
        const wn_race_record *race = &wn_tuning_job(tuning, item)->race;
        default_us += race->winner ? race->default_us * (double)item->count : 0;
        tuned_us += race->winner ? race->winner_us * (double)item->count : 0;
    }
    if (tuned_us == 0)
        default_us = tuned_us = NAN;
    return json_pack("{s:o, s:o, s:o, s:o}", "name", wn_json_text(target->name), "default_us",
                     wn_json_figure(default_us), "tuned_us", wn_json_figure(tuned_us), "speedup",
                     wn_json_figure(default_us / tuned_us));
}

static json_t *describe_comparison(const wn_comparison *c, bool stored) {
    return json_pack("{s:o, s:o, s:o, s:o, s:o, s:o, s:i, s:o, s:b, s:b}", "name", wn_json_text(c->name), "default_us",
                     wn_json_figure(c->default_us), "tuned_us", wn_json_figure(c->tuned_us), "speedup",
                     wn_json_figure(c->speedup.median), "speedup_low", wn_json_figure(c->speedup.low), "speedup_high",
                     wn_json_figure(c->speedup.high), "pairs", c->speedup.pairs, "difference",
                     wn_json_figure(c->difference), "outputs_match", c->outputs_match, "stored", stored);
}

static wn_status report_targets(wn_session *session, const wn_tuning *tuning, double seconds_each, json_t *rows,
                                wn_error *error) {
    WN_TRY(wn_db_make_table(session->db, &session->context->device, &session->table, error));
    for (const wn_target *target = session->targets; target < session->targets + session->target_count; target++) {
        if (!target->model)
            WN_TRY(wn_json_append(rows, describe_workload(tuning, target), error));
        for (const wn_binding *binding = target->bindings; binding < target->bindings + target->binding_count;
             binding++) {
            wn_progress_clear(tuning->user);
            wn_progress_show(tuning->user, tuning->own_count - count_jobs(tuning, WN_JOB_SKIPPED, false),
                             tuning->own_count, "comparing tuned with untuned: %s", binding->name);
            wn_comparison comparison;
            bool stored;
            WN_TRY(wn_compare_binding(session, target, binding, seconds_each, &comparison, &stored, error));
            session->failed |= !comparison.outputs_match;
            WN_TRY(wn_json_append(rows, describe_comparison(&comparison, stored), error));
        }
    }
    return WN_OK;
}

static json_t *sum_of(const json_t *rows, const char *field) {
    double sum = 0;
    for (size_t i = 0; i < json_array_size(rows); i++)
        sum += wn_figure_at(json_array_get(rows, i), field);
    return wn_json_figure(sum);
}

static wn_status tune_and_report(wn_session *session, wn_tuning *tuning, double started, json_t *report,
                                 wn_error *error) {
    const double budget = session->arguments.budget > 0 ? session->arguments.budget : DEFAULT_BUDGET_SECONDS;
    double programs = 0;
    for (size_t i = 0; i < session->target_count; i++)
        programs += (double)session->targets[i].binding_count;
    const double kept_back = fmin(programs * COMPARISON_SECONDS, budget * COMPARISON_SHARE);
    tuning->worker = (wn_worker){session->context, started + budget - kept_back, session->arguments.timeout};
    WN_TRY(wn_tune(tuning, &session->workload, error));
    WN_TRY(report_jobs(session, tuning, report, error));
    json_t *targets = json_array();
    WN_TRY(wn_json_set(report, "targets", targets, error));
    WN_TRY(report_targets(session, tuning, kept_back / fmax(programs, 1), targets, error));
    WN_TRY(wn_json_set(report, "default_us", sum_of(targets, "default_us"), error));
    WN_TRY(wn_json_set(report, "tuned_us", sum_of(targets, "tuned_us"), error));
    WN_TRY(wn_json_set(report, "threads", json_integer(wn_context_threads(session->context)), error));
    WN_TRY(wn_json_set(report, "database", wn_json_text(wn_db_path(session->db)), error));
    return wn_json_set(report, "seconds", json_real(wn_now() - started), error);
}

static wn_status tune(wn_session *session, json_t *report, wn_error *error) {
    wn_progress progress = wn_progress_start();
    /* All targets are read and planned before the database is opened, so bad input creates no file. */
    WN_TRY(wn_session_start(session, error));
    WN_TRY(wn_session_require_family(session, error));
    WN_TRY(wn_session_gather(session, error));
    WN_TRY(wn_db_open(&session->allocator, wn_session_db_path(session), WN_DB_WRITE, &session->db, error));
    wn_tuning tuning = {session->context, session->db, session->arguments.family, .progress = show_progress,
                        .user = &progress};
    const wn_status status = tune_and_report(session, &tuning, progress.started, report, error);
    wn_progress_clear(&progress);
    wn_tuning_release(&tuning);
    return status;
}

const wn_command wn_command_tune = {
    .name = "tune",
    .operands = "TARGET...",
    .min_targets = 1,
    .max_targets = SIZE_MAX,
    .summary = "Check and race the choices for each problem of the targets, and store the winners.",
    .options = WN_LIST(options),
    .run = tune,
    .print = wn_print_tuning,
};
