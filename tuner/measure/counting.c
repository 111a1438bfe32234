/* Reading the counters. An event set counts one thread, so each member of the team has its own. A member that waits at
 * a barrier spins, and would count more the less it has to do; so the plan runs on a team that stands between it and
 * the real one, and reads the sets where each stretch of work starts and ends. */
#include <papi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tuner/measure/clock.h"
#include "tuner/measure/counters.h"

/* The energy counter moves about once a millisecond. */
#define ENERGY_SECONDS 0.05

typedef struct wn_count_sum {
    _Alignas(WN_ALIGNMENT) int set;
    bool spoiled; /* a call to PAPI failed, so the totals mean nothing */
    long long totals[WN_MAX_COUNTERS];
} wn_count_sum;

/* Adds `sign` times what the set shows: -1 where work starts, and 1 where it ends. */
static void mark(wn_count_sum *tally, int sign) {
    long long values[WN_MAX_COUNTERS] = {0};
    tally->spoiled |= PAPI_read(tally->set, values) != PAPI_OK;
    for (size_t i = 0; i < WN_MAX_COUNTERS; i++)
        tally->totals[i] += sign * values[i];
}

/* The team that counts */

/* A team's functions take no argument of their own. */
static wn_counters *counting;

typedef struct counted_call {
    wn_member_function *function;
    void *argument;
} counted_call;

static void count_member(void *argument, const wn_member *member) {
    const counted_call *call = argument;
    wn_count_sum *tally = &counting->tallies[member->number];
    mark(tally, -1);
    call->function(call->argument, member);
    mark(tally, 1);
}

static void counted_run(int size, wn_member_function *function, void *argument) {
    counting->team->run(size, count_member, &(counted_call){function, argument});
}

static void counted_barrier(const wn_member *member) {
    wn_count_sum *tally = &counting->tallies[member->number];
    mark(tally, 1);
    counting->team->barrier(member);
    mark(tally, -1);
}

static const wn_team counted_team = {counted_run, counted_barrier};

/* Its members' sets. The first member is the thread that opened the counters. */

static void open_member(void *argument, const wn_member *member) {
    wn_counters *counters = argument;
    int *set = &counters->tallies[member->number].set;
    const int count = (int)counters->event_count;
    /* One at a time: PAPI's components share tables that adding an event writes. */
    for (int turn = 1; turn < member->count; turn++) {
        if (turn == member->number && PAPI_register_thread() == PAPI_OK && PAPI_create_eventset(set) == PAPI_OK &&
            PAPI_add_events(*set, counters->events, count) != PAPI_OK) {
            PAPI_cleanup_eventset(*set);
            PAPI_destroy_eventset(set);
        }
        counters->team->barrier(member);
    }
}

static void close_member(void *argument, const wn_member *member) {
    int *set = &((wn_counters *)argument)->tallies[member->number].set;
    if (member->number == 0 || *set == PAPI_NULL)
        return;
    PAPI_cleanup_eventset(*set);
    PAPI_destroy_eventset(set);
    PAPI_unregister_thread();
}

static void start_tally(wn_count_sum *tally) {
    memset(tally->totals, 0, sizeof tally->totals);
    tally->spoiled = PAPI_start(tally->set) != PAPI_OK;
}

static void stop_tally(wn_count_sum *tally) {
    long long values[WN_MAX_COUNTERS];
    tally->spoiled |= PAPI_stop(tally->set, values) != PAPI_OK;
}

static void start_member(void *tallies, const wn_member *member) {
    start_tally((wn_count_sum *)tallies + member->number);
}

static void stop_member(void *tallies, const wn_member *member) {
    stop_tally((wn_count_sum *)tallies + member->number);
}

static wn_status gather_team(wn_counters *counters, const wn_context *context, wn_error *error) {
    if (counters->team == context->team && counters->team_size == context->setting.threads)
        return WN_OK;
    wn_counters_dismiss_team(counters);
    counters->tallies = aligned_alloc(WN_ALIGNMENT, (size_t)context->setting.threads * sizeof(wn_count_sum));
    if (!counters->tallies)
        return wn_out_of_memory(error);
    counters->team = context->team;
    counters->team_size = context->setting.threads;
    for (int i = 0; i < counters->team_size; i++)
        counters->tallies[i] = (wn_count_sum){i ? PAPI_NULL : counters->event_set};
    counters->team->run(counters->team_size, open_member, counters);
    return WN_OK;
}

void wn_counters_dismiss_team(wn_counters *counters) {
    if (counters->team)
        counters->team->run(counters->team_size, close_member, counters);
    free(counters->tallies);
    counters->tallies = NULL;
    counters->team = NULL;
}

/* Counting a plan */

/* `alone` is the tally of a plan that uses no team. Runs that follow each other are counted as one stretch. */
static wn_status run_all(const wn_count_request *request, const wn_plan *plan, wn_count_sum *alone, wn_error *error) {
    const int stretches = request->before ? request->runs : 1;
    for (int i = 0; i < stretches; i++) {
        if (request->before)
            WN_TRY(request->before(request->user, error));
        if (alone)
            mark(alone, -1);
        for (int run = 0; run < request->runs / stretches; run++)
            WN_TRY(wn_plan_run(plan, request->inputs, request->outputs, request->scratch, error));
        if (alone)
            mark(alone, 1);
    }
    return WN_OK;
}

static wn_status count_alone(const wn_counters *counters, const wn_count_request *request, wn_count_sum *sum,
                             wn_error *error) {
    sum->set = counters->event_set;
    start_tally(sum);
    const wn_status status = run_all(request, request->plan, sum, error);
    stop_tally(sum);
    return status;
}

static wn_status count_team(wn_counters *counters, const wn_count_request *request, wn_count_sum *sum,
                            wn_error *error) {
    wn_context context = *request->plan->context;
    WN_TRY(gather_team(counters, &context, error));
    wn_plan plan = *request->plan;
    context.team = &counted_team;
    plan.context = &context;
    counting = counters;
    counters->team->run(counters->team_size, start_member, counters->tallies);
    const wn_status status = run_all(request, &plan, NULL, error);
    counters->team->run(counters->team_size, stop_member, counters->tallies);
    counting = NULL;
    for (int member = 0; member < counters->team_size; member++) {
        sum->spoiled |= counters->tallies[member].spoiled;
        for (size_t i = 0; i < counters->event_count; i++)
            sum->totals[i] += counters->tallies[member].totals[i];
    }
    return status;
}

/* The counter is the package's, so one thread reads it. *microjoules stays 0 if it did not move, or went round. */
static wn_status count_energy(const wn_counters *counters, const wn_count_request *request, double *microjoules,
                              wn_error *error) {
    wn_count_sum tally = {counters->energy_set};
    start_tally(&tally);
    mark(&tally, -1);
    wn_status status = WN_OK;
    int64_t runs = 0;
    for (const double end = wn_now() + ENERGY_SECONDS; status == WN_OK && (!runs || wn_now() < end); runs++)
        status = wn_plan_run(request->plan, request->inputs, request->outputs, request->scratch, error);
    mark(&tally, 1);
    stop_tally(&tally);
    long long total = 0;
    for (size_t package = 0; package < WN_MAX_COUNTERS; package++) {
        tally.spoiled |= tally.totals[package] < 0;
        total += tally.totals[package];
    }
    *microjoules = tally.spoiled ? 0 : (double)total * counters->energy_unit / (double)runs;
    return status;
}

static void put(wn_counter *values, size_t *count, const char *name, double value, int threads) {
    snprintf(values[*count].name, sizeof values->name, "%s", name);
    values[*count].threads = threads;
    values[(*count)++].value = value;
}

wn_status wn_counters_count(wn_counters *counters, const wn_count_request *request, wn_counter values[WN_MAX_COUNTERS],
                            size_t *count, wn_error *error) {
    *count = 0;
    wn_count_sum sum = {0};
    const int threads = request->plan->schedule.threads > 1 ? request->plan->context->setting.threads : 1;
    if (counters->event_count)
        WN_TRY(threads > 1 ? count_team(counters, request, &sum, error) : count_alone(counters, request, &sum, error));
    for (size_t i = 0; i < counters->event_count && !sum.spoiled; i++)
        if (sum.totals[i] > 0 || (sum.totals[i] == 0 && !counters->always_moves[i]))
            put(values, count, counters->names[i], (double)sum.totals[i] / request->runs, threads);
    double microjoules = 0;
    if (request->energy && counters->energy_unit > 0)
        WN_TRY(count_energy(counters, request, &microjoules, error));
    if (microjoules > 0)
        put(values, count, counters->names[counters->event_count], microjoules, 0);
    return WN_OK;
}
