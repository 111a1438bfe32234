#include "tuner/search/tuning.h"

#include <stdlib.h>
#include <string.h>

#include "tuner/measure/clock.h"
#include "tuner/search/contest.h"

const char *wn_job_state_name(wn_job_state state) {
    static const char *const names[] = {"skipped", "started", "tuned", "current", "declined", "failed"};
    return names[state];
}

static wn_status find_job(wn_tuning *tuning, const char *text, bool streamed, int64_t count, wn_job **job,
                          wn_error *error) {
    size_t index;
    WN_TRY(wn_workload_add(&tuning->problems, tuning->context, text, streamed, count, &index, error));
    if (index == tuning->jobs.count) {
        wn_job *added = wn_pool_allocate(&tuning->pool, 1, sizeof *added);
        if (!added || !WN_GROW(tuning->pool.allocator, &tuning->jobs))
            return wn_out_of_memory(error);
        *added = (wn_job){.item = tuning->problems.items[index], .is_child = count == 0};
        tuning->jobs.items[tuning->jobs.count++] = added;
    }
    *job = tuning->jobs.items[index];
    return WN_OK;
}

static wn_status settle(wn_tuning *tuning, wn_job *job, wn_error *error);

static bool has_child_of_op(const wn_plan *plan, const wn_op *op) {
    for (size_t i = 0; i < plan->children.count; i++)
        if (wn_is_word(plan->children.items[i].key, strcspn(plan->children.items[i].key, " "), op->name))
            return true;
    return false;
}

/* A choice that hands the work to its own op, as an unfused form does, runs the kernels of its rivals plus something
 * more. Tuning its children would repeat its parent's race, which doubles a model's tuning time, so it waits until it
 * is `favoured`: predicted to win, or known to. */
static wn_status settle_children(wn_tuning *tuning, const wn_job *parent, const wn_choice *choice, bool favoured,
                                 wn_error *error) {
    const wn_plan_request request = {&parent->item->problem, parent->item->streamed, choice};
    wn_plan *draft;
    wn_status status = wn_plan_build(tuning->context, &request, &draft, error);
    if (status == WN_ERROR_UNSUPPORTED) /* a stored winner may decline another problem with its key */
        return WN_OK;
    WN_TRY(status);
    const size_t count = favoured || !has_child_of_op(draft, request.problem->op) ? draft->children.count : 0;
    for (size_t i = 0; status == WN_OK && i < count; i++) {
        wn_job *child;
        status = find_job(tuning, draft->children.items[i].problem, parent->item->streamed, 0, &child, error);
        if (status == WN_OK)
            status = settle(tuning, child, error);
    }
    wn_plan_destroy(draft);
    return status;
}

static bool out_of_time(const wn_tuning *tuning) {
    return wn_worker_expired(&tuning->worker);
}

/* A failure of the contest is the job's alone. A failure to store it ends the tuning. */
static wn_status decide(wn_tuning *tuning, wn_job *job, wn_candidates *candidates, wn_error *error) {
    wn_assignment assignment = {&job->item->problem, job->item->streamed};
    for (size_t i = 0; i < candidates->count; i++) {
        job->race.choices += candidates->items[i].eligible;
        if (candidates->items[i].probe.child_count)
            assignment.database = wn_db_path(tuning->db);
    }
    wn_worker_assign(&tuning->worker, &assignment);
    wn_error cause;
    if (wn_contest(tuning, job, candidates, &cause) != WN_OK) {
        job->state = wn_worker_expired(&tuning->worker) ? WN_JOB_SKIPPED : WN_JOB_FAILED;
        if (job->state == WN_JOB_SKIPPED)
            return WN_OK;
        job->failure = wn_pool_copy(&tuning->pool, cause.message, strlen(cause.message));
        return job->failure ? WN_OK : wn_out_of_memory(error);
    }
    job->state = job->race.winner ? WN_JOB_TUNED : WN_JOB_FAILED;
    job->failure = job->race.winner ? NULL : "no choice passed its check";
    return wn_db_add_race(tuning->db, &tuning->context->device, &job->race, error);
}

static wn_status tune_job(wn_tuning *tuning, wn_job *job, wn_pool *pool, wn_error *error) {
    const wn_workload_item *item = job->item;
    wn_candidates candidates;
    WN_TRY(
        wn_list_candidates(tuning->context, &item->problem, item->streamed, tuning->family, pool, &candidates, error));
    if (!candidates.count || (candidates.count == 1 && !candidates.items[0].eligible)) {
        job->state = WN_JOB_DECLINED;
        return WN_OK;
    }
    wn_pick_candidates(&candidates);
    for (const wn_candidate *c = candidates.items; c < candidates.items + candidates.count; c++)
        if (c->picked && c->eligible && c->probe.child_count)
            WN_TRY(settle_children(tuning, job, &c->choice, c == candidates.items || c->is_default, error));
    if (out_of_time(tuning)) {
        job->state = WN_JOB_SKIPPED;
        return WN_OK;
    }
    return decide(tuning, job, &candidates, error);
}

/* A winner from among all variants also settles a tuning of one family, but not the other way round. */
static wn_status look_up(wn_tuning *tuning, wn_job *job, wn_error *error) {
    const wn_context *context = tuning->context;
    const wn_problem *problem = &job->item->problem;
    wn_setting setting = context->setting;
    setting.streamed = job->item->streamed;
    WN_TRY(wn_db_find_race(tuning->db, &context->device, job->item->key, &setting, &tuning->pool, &job->race, error));
    const uint64_t fingerprint = wn_field_fingerprint(context, problem->op, tuning->family);
    wn_choice winner;
    if (job->race.winner && wn_choice_parse(context, job->race.winner->choice, &winner) &&
        (job->race.fingerprint == fingerprint ||
         job->race.fingerprint == wn_field_fingerprint(context, problem->op, WN_FAMILY_ANY))) {
        job->state = WN_JOB_CURRENT;
        return WN_OK;
    }
    job->race = (wn_race_record){
        .op = problem->op->name,
        .key = job->item->key,
        .problem = job->item->text,
        .cost = wn_problem_cost(problem),
        .setting = setting,
        .family = tuning->family == WN_FAMILY_ANY ? NULL : wn_family_name(tuning->family),
        .fingerprint = fingerprint,
    };
    return WN_OK;
}

static wn_status settle(wn_tuning *tuning, wn_job *job, wn_error *error) {
    if (job->state != WN_JOB_SKIPPED)
        return WN_OK;
    WN_TRY(look_up(tuning, job, error));
    if (job->state == WN_JOB_SKIPPED && !out_of_time(tuning)) {
        job->state = WN_JOB_STARTED;
        wn_pool pool = {.allocator = tuning->pool.allocator};
        const wn_status status = tune_job(tuning, job, &pool, error);
        wn_pool_release(&pool);
        WN_TRY(status);
    }
    if (job->state != WN_JOB_SKIPPED)
        tuning->progress(tuning->user, tuning, job, NULL);
    /* For a current winner too: its children's variants may have changed though its own have not. */
    wn_choice winner;
    if (job->race.winner && wn_choice_parse(tuning->context, job->race.winner->choice, &winner))
        return settle_children(tuning, job, &winner, true, error);
    return WN_OK;
}

static double cost_of(const wn_context *context, const wn_workload_item *item) {
    wn_choice choice;
    if (!wn_default_choice(context, &item->problem, item->streamed, &choice))
        return 0;
    return wn_plan_probe(context, &item->problem, &choice, item->streamed).cycles * (double)item->count;
}

static int costliest_first(const void *first, const void *second) {
    const wn_job *a = *(wn_job *const *)first, *b = *(wn_job *const *)second;
    const int order = (a->cost < b->cost) - (a->cost > b->cost);
    return order ? order : strcmp(a->item->key, b->item->key);
}

static wn_status settle_all(wn_tuning *tuning, wn_error *error) {
    wn_job **queue = wn_pool_allocate(&tuning->pool, tuning->own_count + 1, sizeof *queue);
    if (!queue)
        return wn_out_of_memory(error);
    for (size_t i = 0; i < tuning->own_count; i++) {
        queue[i] = tuning->jobs.items[i];
        queue[i]->cost = cost_of(tuning->context, queue[i]->item);
    }
    qsort((void *)queue, tuning->own_count, sizeof *queue, costliest_first);
    for (size_t i = 0; i < tuning->own_count; i++)
        WN_TRY(settle(tuning, queue[i], error));
    return WN_OK;
}

wn_status wn_tune(wn_tuning *tuning, const wn_workload *workload, wn_error *error) {
    tuning->pool.allocator = &tuning->context->allocator;
    tuning->problems = wn_workload_over(tuning->pool.allocator, true);
    for (size_t i = 0; i < workload->count; i++) {
        const wn_workload_item *item = workload->items[i];
        wn_job *job;
        WN_TRY(find_job(tuning, item->text, item->streamed, item->count, &job, error));
    }
    tuning->own_count = tuning->jobs.count;
    const wn_status status = settle_all(tuning, error);
    wn_worker_stop(&tuning->worker);
    return status;
}

void wn_tuning_release(wn_tuning *tuning) {
    if (!tuning->pool.allocator)
        return;
    wn_release(tuning->pool.allocator, (void *)tuning->jobs.items);
    wn_workload_release(&tuning->problems);
    wn_pool_release(&tuning->pool);
}

const wn_job *wn_tuning_job(const wn_tuning *tuning, const wn_workload_item *item) {
    return tuning->jobs.items[wn_workload_index(&tuning->problems, item)];
}
