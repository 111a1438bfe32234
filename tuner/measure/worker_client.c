/* The tuner's side of the worker. */
#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tuner/check/check.h"
#include "tuner/measure/clock.h"
#include "tuner/measure/worker.h"

/* Returns the wait status. */
static int end_process(wn_worker *worker) {
    int status = 0;
    if (worker->process <= 0)
        return status;
    kill(worker->process, SIGKILL);
    while (waitpid(worker->process, &status, 0) < 0 && errno == EINTR)
        continue;
    close(worker->socket);
    worker->process = 0;
    worker->opened = false;
    return status;
}

void wn_worker_stop(wn_worker *worker) {
    end_process(worker);
    if (worker->page)
        munmap(worker->page, sizeof *worker->page);
    worker->page = NULL;
}

/* Moves a descriptor above those that the worker starts with, so that putting them in place cannot overwrite it. */
static int raised(int descriptor) {
    if (descriptor < 0)
        return -1;
    const int copy = fcntl(descriptor, F_DUPFD_CLOEXEC, WN_WORKER_PAGE + 1);
    close(descriptor);
    return copy;
}

/* These return 0 or an errno. */

static int spawn(wn_worker *worker, int socket, int page) {
    char parent[24], threads[24];
    snprintf(parent, sizeof parent, "%ld", (long)getpid());
    snprintf(threads, sizeof threads, "%d", worker->threads);
    char *const arguments[] = {program_invocation_name, WN_WORKER_COMMAND, parent, threads, NULL};
    posix_spawn_file_actions_t actions;
    int code = posix_spawn_file_actions_init(&actions);
    if (code)
        return code;
    /* What a variant prints must not end up in our JSON. */
    const int moves[][2] = {{STDERR_FILENO, STDOUT_FILENO}, {socket, WN_WORKER_SOCKET}, {page, WN_WORKER_PAGE}};
    for (size_t i = 0; i < WN_COUNT(moves) && !code; i++)
        code = posix_spawn_file_actions_adddup2(&actions, moves[i][0], moves[i][1]);
    if (!code)
        code = posix_spawn(&worker->process, "/proc/self/exe", &actions, NULL, arguments, environ);
    posix_spawn_file_actions_destroy(&actions);
    return code;
}

static int spawn_with_socket(wn_worker *worker, int page) {
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return errno;
    const int far_end = raised(ends[1]);
    const int code = far_end < 0 ? errno : spawn(worker, far_end, page);
    if (far_end >= 0)
        close(far_end);
    worker->socket = ends[0];
    if (code) {
        close(ends[0]);
        worker->process = 0;
    }
    return code;
}

static int start_process(wn_worker *worker) {
    wn_worker_stop(worker);
    const int page = raised(memfd_create("winnow-worker", MFD_CLOEXEC));
    if (page < 0)
        return errno;
    void *shared = ftruncate(page, sizeof *worker->page) == 0
                       ? mmap(NULL, sizeof *worker->page, PROT_READ | PROT_WRITE, MAP_SHARED, page, 0)
                       : MAP_FAILED;
    const int code = shared == MAP_FAILED ? errno : spawn_with_socket(worker, page);
    worker->page = shared == MAP_FAILED ? NULL : shared;
    close(page);
    return code;
}

/* Far beyond what even a reference needs in a build with sanitizers. */
static double patience(const wn_problem *problem) {
    const wn_cost cost = wn_problem_cost(problem);
    return 10 + (cost.operations + cost.bytes) / 1e7;
}

static void reject(wn_finding *finding, const char *outcome, const char *detail) {
    finding->passed = false;
    finding->outcome = outcome;
    snprintf(finding->detail, sizeof finding->detail, "%s", detail ? detail : "");
}

static void describe_end(wn_worker *worker, bool hung, double seconds, wn_finding *finding) {
    const int status = end_process(worker);
    char detail[128];
    if (hung)
        snprintf(detail, sizeof detail, "no answer within %.3g s", seconds);
    else if (WIFSIGNALED(status))
        snprintf(detail, sizeof detail, "signal %d (%s)", WTERMSIG(status), strsignal(WTERMSIG(status)));
    else
        snprintf(detail, sizeof detail, "the process exited with status %d", WEXITSTATUS(status));
    reject(finding, hung ? "timed_out" : "crashed", detail);
}

static wn_status expire(wn_worker *worker, wn_error *error) {
    end_process(worker);
    worker->expired = true;
    return wn_fail(error, WN_ERROR_IO, "the budget ran out");
}

/* Takes the request's reference. *answer is NULL unless the finding is that it passed. */
static wn_status exchange(wn_worker *worker, json_t *request, double seconds, json_t **answer, wn_finding *finding,
                          wn_error *error) {
    *answer = NULL;
    *finding = (wn_finding){.passed = true, .outcome = wn_outcome_name(WN_OUTCOME_PASSED), .worst_error = NAN};
    if (!request)
        return wn_out_of_memory(error);
    const double limit = wn_now() + seconds;
    atomic_store(&worker->page->running, 0);
    if (wn_now() < worker->deadline && wn_channel_send(worker->socket, request))
        *answer = wn_channel_receive(worker->socket, fmin(limit, worker->deadline));
    json_decref(request);
    finding->culprit = (size_t)atomic_load(&worker->page->running);
    if (!*answer && wn_now() >= worker->deadline)
        return expire(worker, error);
    if (!*answer) {
        describe_end(worker, wn_now() >= limit, seconds, finding);
    } else if (wn_text_at(*answer, "error")) {
        reject(finding, wn_outcome_name(WN_OUTCOME_FAILED), wn_text_at(*answer, "error"));
        json_decref(*answer);
        *answer = NULL;
    }
    return WN_OK;
}

/* A path may hold any bytes, and must arrive unchanged. */
static json_t *bytes_of(const char *path) {
    json_t *bytes = json_array();
    for (; path && *path; path++) {
        if (json_array_append_new(bytes, json_integer((unsigned char)*path)) != 0) {
            json_decref(bytes);
            return NULL;
        }
    }
    return bytes;
}

static wn_status open_assignment(wn_worker *worker, wn_error *error) {
    if (worker->opened)
        return WN_OK;
    const int code = worker->process > 0 ? 0 : start_process(worker);
    if (code || !worker->page)
        return wn_fail(error, WN_ERROR_IO, "cannot start the worker process: %s", strerror(code));
    const wn_assignment *assignment = &worker->assignment;
    char text[WN_PROBLEM_TEXT_SIZE];
    wn_problem_text(assignment->problem, text, sizeof text);
    json_t *request = json_pack("{s:s, s:s, s:b, s:o}", "do", "open", "problem", text, "streamed", assignment->streamed,
                                "database", bytes_of(assignment->database));
    json_t *answer;
    wn_finding finding;
    WN_TRY(exchange(worker, request, 4 * patience(assignment->problem), &answer, &finding, error));
    json_decref(answer);
    if (!finding.passed)
        return wn_fail(error, WN_ERROR_UNSUPPORTED, "cannot make its inputs and reference outputs: %s", finding.detail);
    worker->opened = true;
    return WN_OK;
}

static wn_status ask(wn_worker *worker, const char *what, const char *const *choices, size_t count, json_t **answer,
                     wn_finding *finding, wn_error *error) {
    WN_TRY(open_assignment(worker, error));
    json_t *list = json_array();
    for (size_t i = 0; i < count; i++)
        json_array_append_new(list, wn_json_text(choices[i]));
    json_t *request = json_array_size(list) == count ? json_pack("{s:s, s:O}", "do", what, "choices", list) : NULL;
    json_decref(list);
    const double each = worker->timeout > 0 ? worker->timeout : patience(worker->assignment.problem);
    WN_TRY(exchange(worker, request, each * (double)count, answer, finding, error));
    if (finding->culprit >= count)
        finding->culprit = 0;
    return WN_OK;
}

void wn_worker_assign(wn_worker *worker, const wn_assignment *assignment) {
    worker->assignment = *assignment;
    worker->opened = false;
}

wn_status wn_worker_check(wn_worker *worker, const char *choice, wn_finding *finding, wn_error *error) {
    json_t *answer;
    WN_TRY(ask(worker, "check", &choice, 1, &answer, finding, error));
    if (!answer)
        return WN_OK;
    const wn_outcome outcome = (wn_outcome)wn_count_at(answer, "outcome");
    finding->worst_error = wn_figure_at(answer, "worst");
    if (outcome != WN_OUTCOME_PASSED)
        reject(finding, wn_outcome_name(outcome), wn_text_at(answer, "detail"));
    json_decref(answer);
    if (outcome == WN_OUTCOME_STRAY_WRITE) /* it may have hit more than the guard bands */
        end_process(worker);
    return WN_OK;
}

wn_status wn_worker_time(wn_worker *worker, const char *const *choices, size_t count, double *seconds,
                         wn_finding *finding, wn_error *error) {
    json_t *answer;
    WN_TRY(ask(worker, "time", choices, count, &answer, finding, error));
    for (size_t i = 0; i < count; i++)
        seconds[i] = json_number_value(json_array_get(json_object_get(answer, "seconds"), i));
    json_decref(answer);
    return WN_OK;
}

wn_status wn_worker_count(wn_worker *worker, wn_measurement *measurement, wn_finding *finding, wn_error *error) {
    json_t *answer, *value;
    const char *name;
    WN_TRY(ask(worker, "count", &measurement->choice, 1, &answer, finding, error));
    measurement->counter_count = 0;
    json_object_foreach(json_object_get(answer, "counters"), name, value) {
        if (measurement->counter_count == WN_MAX_COUNTERS)
            break;
        wn_counter *counter = &measurement->counters[measurement->counter_count++];
        snprintf(counter->name, sizeof counter->name, "%s", name);
        counter->value = json_number_value(value);
    }
    json_decref(answer);
    return WN_OK;
}
