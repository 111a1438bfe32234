/* The worker's own side. It decides nothing, so a new process can take over wherever the last one died. */
#include <limits.h>
#include <math.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>
#include <winnow/db.h>

#include "tuner/check/check.h"
#include "tuner/measure/placement.h"
#include "tuner/measure/sampler.h"
#include "tuner/measure/worker.h"

typedef struct timed_choice {
    struct timed_choice *next;
    char text[WN_CHOICE_TEXT_SIZE];
    wn_plan *plan;
    wn_sampler sampler;
} timed_choice;

typedef struct server {
    wn_context_options options;
    wn_worker_page *page;
    bool placed;
    bool counters_opened;
    wn_counters counters;
    /* The rest belongs to the problem in hand. */
    wn_table *table;
    wn_context *context;
    wn_problem problem;
    wn_case *subject;
    wn_rig rig;
    timed_choice *timed;
} server;

static void close_problem(server *self) {
    while (self->timed) {
        timed_choice *timed = self->timed;
        self->timed = timed->next;
        wn_plan_destroy(timed->plan);
        wn_release(&self->context->allocator, timed);
    }
    wn_rig_release(&self->rig);
    wn_case_destroy(self->subject);
    wn_context_destroy(self->context);
    wn_table_close(self->table);
    self->subject = NULL;
    self->context = NULL;
    self->table = NULL;
}

static wn_status load_winners(server *self, const json_t *path_bytes, wn_error *error) {
    char path[PATH_MAX] = {0};
    for (size_t i = 0; i < json_array_size(path_bytes) && i + 1 < sizeof path; i++)
        path[i] = (char)json_integer_value(json_array_get(path_bytes, i));
    return *path ? wn_db_load_table(NULL, path, &self->table, error) : WN_OK;
}

static wn_status open_problem(server *self, const json_t *request, wn_error *error) {
    close_problem(self);
    WN_TRY(load_winners(self, json_object_get(request, "database"), error));
    self->options.table = self->table;
    wn_context *context;
    WN_TRY(wn_context_create(&self->options, &context, error));
    self->context = context;
    if (!self->placed)
        wn_place_team(self->context);
    self->placed = true;
    const char *text = wn_text_at(request, "problem");
    WN_TRY(wn_problem_scan(self->context->ops, self->context->op_count, text, &self->problem, error));
    const uint64_t seed = wn_hash(WN_HASH_SEED, text, strlen(text));
    WN_TRY(wn_case_create(self->context, &self->problem, seed, &self->subject, error));
    self->rig.streamed = wn_flag_at(request, "streamed");
    return WN_OK;
}

static wn_status parse_choice(const server *self, const char *text, wn_choice *choice, wn_error *error) {
    if (!wn_choice_parse(self->context, text, choice))
        return wn_fail(error, WN_ERROR_ARGUMENT, "the worker does not know %s; give it the tuner's catalogs", text);
    return WN_OK;
}

static wn_status check_choice(server *self, const char *text, json_t *answer, wn_error *error) {
    wn_choice choice;
    wn_verdict verdict;
    WN_TRY(parse_choice(self, text, &choice, error));
    WN_TRY(wn_case_check(self->subject, &choice, self->rig.streamed, WN_CHECK_THOROUGH, &verdict, error));
    WN_TRY(wn_json_set(answer, "outcome", json_integer(verdict.outcome), error));
    WN_TRY(wn_json_set(answer, "worst", wn_json_figure(verdict.worst), error));
    return wn_json_set(answer, "detail", wn_json_text(verdict.detail), error);
}

/* Plans and warms up a choice the first time that it is asked for. */
static wn_status find_sampler(server *self, const char *text, const wn_sampler **sampler, wn_error *error) {
    for (const timed_choice *timed = self->timed; timed; timed = timed->next) {
        *sampler = &timed->sampler;
        if (strcmp(timed->text, text) == 0)
            return WN_OK;
    }
    wn_choice choice;
    WN_TRY(parse_choice(self, text, &choice, error));
    timed_choice *timed = wn_allocate_zeroed(&self->context->allocator, 1, sizeof *timed);
    if (!timed)
        return wn_out_of_memory(error);
    timed->next = self->timed;
    self->timed = timed;
    WN_TRY(wn_case_plan(self->subject, &choice, self->rig.streamed, &timed->plan, error));
    self->rig.inputs = wn_case_inputs(self->subject);
    self->rig.outputs = wn_case_outputs(self->subject);
    WN_TRY(wn_sampler_start(&timed->sampler, &self->rig, timed->plan, error));
    snprintf(timed->text, sizeof timed->text, "%s", text);
    *sampler = &timed->sampler;
    return WN_OK;
}

static wn_status time_choices(server *self, const json_t *choices, json_t *answer, wn_error *error) {
    json_t *times = json_array();
    WN_TRY(wn_json_set(answer, "seconds", times, error));
    for (size_t i = 0; i < json_array_size(choices); i++) {
        const wn_sampler *sampler;
        double seconds;
        atomic_store(&self->page->running, (int)i);
        WN_TRY(find_sampler(self, json_string_value(json_array_get(choices, i)), &sampler, error));
        WN_TRY(wn_sample(sampler, &seconds, error));
        WN_TRY(wn_json_append(times, json_real(seconds), error));
    }
    return WN_OK;
}

static wn_status count_choice(server *self, const char *text, json_t *answer, wn_error *error) {
    if (!self->counters_opened)
        wn_counters_open(&self->counters);
    self->counters_opened = true;
    const wn_sampler *sampler;
    wn_counter values[WN_MAX_COUNTERS];
    size_t count;
    WN_TRY(find_sampler(self, text, &sampler, error));
    WN_TRY(wn_sample_counters(sampler, &self->counters, values, &count, error));
    json_t *counters = json_object();
    WN_TRY(wn_json_set(answer, "counters", counters, error));
    for (size_t i = 0; i < count; i++)
        WN_TRY(wn_json_set(counters, values[i].name, json_real(values[i].value), error));
    return WN_OK;
}

static wn_status serve(server *self, const json_t *request, json_t *answer, wn_error *error) {
    const char *what = wn_text_at(request, "do");
    const json_t *choices = json_object_get(request, "choices");
    const char *first = json_string_value(json_array_get(choices, 0));
    if (what && strcmp(what, "open") == 0)
        return open_problem(self, request, error);
    if (!what || !first || !self->subject)
        return wn_fail(error, WN_ERROR_ARGUMENT, "the worker has no problem or no choice");
    if (strcmp(what, "check") == 0)
        return check_choice(self, first, answer, error);
    if (strcmp(what, "time") == 0)
        return time_choices(self, choices, answer, error);
    return count_choice(self, first, answer, error);
}

static bool answer_next(server *self) {
    json_t *request = wn_channel_receive(WN_WORKER_SOCKET, INFINITY);
    if (!request)
        return false;
    json_t *answer = json_object();
    wn_error error;
    const bool complete = serve(self, request, answer, &error) == WN_OK ||
                          wn_json_set(answer, "error", wn_json_text(error.message), NULL) == WN_OK;
    const bool sent = complete && wn_channel_send(WN_WORKER_SOCKET, answer);
    json_decref(request);
    json_decref(answer);
    return sent;
}

static bool read_number(const char *text, int64_t *value) {
    return wn_scan_int(&text, value) && !*text;
}

int wn_worker_main(int argc, char **argv, const wn_catalog *const *plugins, size_t plugin_count) {
    int64_t parent = 0, threads = 0;
    /* Asking before looking leaves no moment in which the parent could go unnoticed. */
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    const bool adopted =
        argc == 4 && read_number(argv[2], &parent) && read_number(argv[3], &threads) && parent == getppid();
    void *page = adopted ? mmap(NULL, sizeof(wn_worker_page), PROT_READ | PROT_WRITE, MAP_SHARED, WN_WORKER_PAGE, 0)
                         : MAP_FAILED;
    if (page == MAP_FAILED) {
        fprintf(stderr, "winnow: %s is started by tune and verify, not by hand\n", WN_WORKER_COMMAND);
        return 2;
    }
    prctl(PR_SET_NAME, "winnow-worker");
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    server self = {.options = WN_CONTEXT_OPTIONS_INIT, .page = page};
    self.options.plugins = plugins;
    self.options.plugin_count = plugin_count;
    self.options.threads = (int)threads;
    while (answer_next(&self))
        continue;
    close_problem(&self);
    if (self.counters_opened)
        wn_counters_close(&self.counters);
    return 0;
}
