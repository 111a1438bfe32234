#include "tuner/cli/profile.h"

#include <math.h>

#include "tuner/measure/clock.h"
#include "tuner/measure/statistics.h"

enum { FEWEST_RUNS = 3, MOST_RUNS = 201 };

wn_status wn_profile_start(const wn_session *session, wn_roofline *roofline, json_t *report, wn_error *error) {
    wn_measure_roofline(session->context, true, roofline);
    WN_TRY(wn_json_set(report, "roofline", wn_roofline_json(roofline), error));
    return wn_json_set(report, "profile", json_array(), error);
}

static json_t *children_of(const wn_plan *plan) {
    json_t *children = json_array();
    for (size_t i = 0; children && i < plan->children.count; i++) {
        const wn_plan_info *child = &plan->children.items[i];
        json_t *row = json_pack("{s:s, s:o}", "problem", child->problem, "choice", wn_json_text(child->choice));
        if (wn_json_append(children, row, NULL) != WN_OK) {
            json_decref(children);
            return NULL;
        }
    }
    return children;
}

wn_status wn_profile_plan(const wn_session *session, const wn_roofline *roofline, const wn_plan *plan, const char *node,
                          bool streamed, int64_t runs, double seconds, json_t *report, wn_error *error) {
    wn_problem *problem;
    WN_TRY(wn_problem_parse(session->context, plan->info.problem, &problem, error));
    const wn_bound bound = wn_bound_of(roofline, problem, streamed, seconds * 1e6 / (double)wn_max(runs, 1));
    json_t *row =
        json_pack("{s:o, s:s, s:s, s:o, s:s, s:o, s:I, s:f, s:o}", "node", wn_json_text(node), "op", problem->op->name,
                  "problem", plan->info.problem, "choice", wn_json_text(plan->info.choice), "source",
                  wn_source_name(plan->info.source), "children", children_of(plan), "runs", (json_int_t)runs, "us",
                  seconds * 1e6, "bound", wn_plan_is_on_gpu(plan) ? json_null() : wn_bound_json(&bound, roofline));
    wn_problem_destroy(problem);
    return wn_json_append(json_object_get(report, "profile"), row, error);
}

wn_status wn_profile_program(wn_session *session, const wn_roofline *roofline, const wn_instance *instance,
                             double seconds, json_t *report, wn_error *error) {
    const wn_program *program = instance->program;
    WN_TRY(wn_instance_run(instance, 1, error));
    const size_t count = wn_program_plan_count(program);
    double *times = wn_pool_allocate(&session->pool, count * MOST_RUNS + 1, sizeof *times);
    if (!times)
        return wn_out_of_memory(error);
    size_t runs = 0;
    for (const double end = wn_now() + seconds; runs < FEWEST_RUNS || (runs < MOST_RUNS && wn_now() < end); runs++) {
        WN_TRY(wn_instance_profile(instance, 1, times + runs * count, error));
        if (wn_program_plan_count(program) != count)
            return wn_fail(error, WN_ERROR_UNSUPPORTED, "its nodes differ from run to run, so it has no profile");
    }
    for (size_t plan = 0; plan < count; plan++) {
        double own[MOST_RUNS];
        for (size_t run = 0; run < runs; run++)
            own[run] = times[run * count + plan];
        WN_TRY(wn_profile_plan(session, roofline, wn_program_plan_at(program, plan),
                               wn_program_node_name(program, plan), wn_program_streamed(program),
                               wn_program_plan_runs(program, plan), wn_median_in_place(own, runs), report, error));
    }
    return WN_OK;
}

static wn_status add_to_op(json_t *ops, const json_t *row, wn_error *error) {
    const char *name = wn_text_at(row, "op");
    const json_t *sum = json_object_get(ops, name);
    return wn_json_set(ops, name,
                       json_pack("{s:I, s:f, s:f}", "nodes", (json_int_t)wn_count_at(sum, "nodes") + 1, "us",
                                 wn_figure_at(row, "us") + (sum ? wn_figure_at(sum, "us") : 0), "share",
                                 wn_figure_at(row, "share") + (sum ? wn_figure_at(sum, "share") : 0)),
                       error);
}

wn_status wn_profile_finish(json_t *report, wn_error *error) {
    const json_t *rows = json_object_get(report, "profile");
    double total = 0;
    for (size_t i = 0; i < json_array_size(rows); i++)
        total += wn_figure_at(json_array_get(rows, i), "us");
    WN_TRY(wn_json_set(report, "profile_by_op", json_object(), error));
    for (size_t i = 0; i < json_array_size(rows); i++) {
        json_t *row = json_array_get(rows, i);
        WN_TRY(wn_json_set(row, "share", json_real(total > 0 ? wn_figure_at(row, "us") / total : 0), error));
        WN_TRY(add_to_op(json_object_get(report, "profile_by_op"), row, error));
    }
    return WN_OK;
}

/* Printing */

static wn_phrase limit_phrase(const json_t *bound) {
    const double compute = wn_figure_at(bound, "compute_share"), memory = wn_figure_at(bound, "memory_share");
    wn_phrase phrase = {"-"};
    if (isfinite(fmax(compute, memory)))
        snprintf(phrase.text, sizeof phrase.text, "%3.0f%% of %s", 100 * fmax(compute, memory),
                 isnan(memory) || compute > memory ? "peak" : wn_text_at(bound, "level"));
    return phrase;
}

static void print_row(const json_t *row) {
    const json_t *children = json_object_get(row, "children");
    printf("%9s %5.1f%%  %-14s  ", wn_time_phrase(wn_figure_at(row, "us")).text, 100 * wn_figure_at(row, "share"),
           limit_phrase(json_object_get(row, "bound")).text);
    if (wn_count_at(row, "runs") != 1)
        printf("%lld x ", wn_count_at(row, "runs"));
    if (wn_text_at(row, "node") && *wn_text_at(row, "node"))
        wn_say(stdout, "%s: ", wn_text_at(row, "node"));
    printf("%s\n", wn_text_at(row, "problem"));
    wn_say(stdout, "%36s%s (%s)\n", "", wn_text_at(row, "choice"), wn_text_at(row, "source"));
    for (size_t i = 0; i < json_array_size(children); i++)
        wn_say(stdout, "%36s+ %s\n", "", wn_text_at(json_array_get(children, i), "choice"));
}

/* The slowest op first; of equals, the one that ran first. */
static void print_ops(json_t *ops) {
    json_t *left = json_copy(ops);
    printf("\n%9s %6s  %5s  op\n", "time", "share", "nodes");
    while (json_object_size(left)) {
        const char *slowest = NULL;
        for (void *at = json_object_iter(left); at; at = json_object_iter_next(left, at))
            if (!slowest ||
                wn_figure_at(json_object_iter_value(at), "us") > wn_figure_at(json_object_get(left, slowest), "us"))
                slowest = json_object_iter_key(at);
        const json_t *sum = json_object_get(left, slowest);
        printf("%9s %5.1f%%  %5lld  %s\n", wn_time_phrase(wn_figure_at(sum, "us")).text,
               100 * wn_figure_at(sum, "share"), wn_count_at(sum, "nodes"), slowest);
        json_object_del(left, slowest);
    }
    json_decref(left);
}

void wn_print_profile(const json_t *report) {
    const json_t *rows = json_object_get(report, "profile");
    if (!rows)
        return;
    printf("%9s %6s  %-14s  node, problem and choice\n", "time", "share", "roofline");
    for (size_t i = 0; i < json_array_size(rows); i++)
        print_row(json_array_get(rows, i));
    print_ops(json_object_get(report, "profile_by_op"));
    putchar('\n');
}
