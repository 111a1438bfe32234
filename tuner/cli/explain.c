#include <math.h>
#include <string.h>

#include "tuner/cli/output.h"

/* The words show this many rivals; the JSON has all. */
enum { RIVALS_SHOWN = 5 };

static const wn_option options[] = {WN_MODEL_OPTIONS, WN_DISPATCH_OPTIONS};

static wn_status describe_rival(const wn_measurement *m, json_t *rivals, wn_error *error) {
    json_t *row =
        json_pack("{s:o, s:o, s:b, s:i, s:o, s:o, s:o, s:o, s:{}}", "choice", wn_json_text(m->choice), "family",
                  wn_json_text(m->family), "default", m->is_default, "samples", m->samples, "median_us",
                  wn_json_figure(m->median_us), "min_us", wn_json_figure(m->min_us), "relative",
                  wn_json_figure(m->relative), "estimated_cycles", wn_json_figure(m->estimated_cycles), "counters");
    WN_TRY(wn_json_append(rivals, row, error));
    for (size_t i = 0; i < m->counter_count; i++)
        WN_TRY(wn_json_set(json_object_get(row, "counters"), m->counters[i].name, wn_json_figure(m->counters[i].value),
                           error));
    return WN_OK;
}

static wn_status describe_measurement(const wn_race_record *race, const wn_measurement *m, json_t *row,
                                      wn_error *error) {
    if (strcmp(m->outcome, "passed") != 0)
        return wn_json_append(json_object_get(row, "rejected"),
                              json_pack("{s:o, s:o, s:o}", "choice", wn_json_text(m->choice), "outcome",
                                        wn_json_text(m->outcome), "detail", wn_json_text(m->detail)),
                              error);
    /* Measurements come fastest first, so the first that is not the winner is its closest rival. */
    if (m != race->winner && json_is_null(json_object_get(row, "margin")))
        WN_TRY(wn_json_set(row, "margin", wn_json_figure(m->relative - 1), error));
    return describe_rival(m, json_object_get(row, "rivals"), error);
}

static wn_status describe_race(const wn_race_record *race, json_t *problem, wn_error *error) {
    json_t *row = json_pack(
        "{s:o, s:i, s:b, s:o, s:o, s:o, s:I, s:o, s:o, s:o, s:o, s:o, s:i, s:n, s:[], s:[]}", "winner",
        wn_json_text(race->winner->choice), "threads", race->setting.threads, "streamed", race->setting.streamed,
        "only_family", wn_json_text(race->family), "decision", wn_json_text(race->decision), "method",
        wn_json_text(race->method), "choices", (json_int_t)race->choices, "default_us",
        wn_json_figure(race->default_us), "tuned_us", wn_json_figure(race->winner_us), "speedup",
        wn_json_figure(race->speedup.median), "speedup_low", wn_json_figure(race->speedup.low), "speedup_high",
        wn_json_figure(race->speedup.high), "pairs", race->speedup.pairs, "margin", "rivals", "rejected");
    WN_TRY(wn_json_set(problem, "race", row, error));
    for (size_t i = 0; i < race->measurement_count; i++)
        WN_TRY(describe_measurement(race, &race->measurements[i], row, error));
    return WN_OK;
}

/* Appends the plan's row, with the race of the winner that dispatch found for its key, if any. */
static wn_status describe_plan(wn_session *session, const wn_plan_info *info, bool streamed, json_t *rows, json_t **row,
                               wn_error *error) {
    *row = json_pack("{s:s, s:s, s:o, s:s, s:s, s:s, s:n}", "problem", info->problem, "key", info->key, "choice",
                     wn_json_text(info->choice), "family", wn_family_name(info->family), "source",
                     wn_source_name(info->source), "reason", info->reason, "race");
    WN_TRY(wn_json_append(rows, *row, error));
    wn_setting setting = session->context->setting;
    setting.streamed = streamed;
    wn_table_row winner;
    if (!session->table || !wn_table_find(session->table, WN_ROW_WINNER, info->key, &setting, &winner))
        return WN_OK;
    wn_race_record race;
    WN_TRY(wn_db_find_race(session->db, &session->context->device, info->key, &winner.setting, &session->pool, &race,
                           error));
    return race.winner ? describe_race(&race, *row, error) : WN_OK;
}

static wn_status describe_item(wn_session *session, const wn_workload_item *item, const wn_plan *plan, json_t *report,
                               wn_error *error) {
    json_t *row, *child;
    WN_TRY(describe_plan(session, &plan->info, item->streamed, report, &row, error));
    WN_TRY(wn_json_set(row, "count", json_integer(item->count), error));
    WN_TRY(wn_json_set(row, "children", json_array(), error));
    for (size_t i = 0; i < plan->children.count; i++)
        WN_TRY(describe_plan(session, &plan->children.items[i], item->streamed, json_object_get(row, "children"),
                             &child, error));
    return WN_OK;
}

static wn_status explain(wn_session *session, json_t *report, wn_error *error) {
    WN_TRY(wn_session_start_tuned(session, error));
    WN_TRY(wn_session_gather(session, error));
    for (size_t i = 0; i < session->workload.count; i++) {
        const wn_workload_item *item = session->workload.items[i];
        wn_plan *draft;
        WN_TRY(wn_plan_build(session->context, &(wn_plan_request){&item->problem, item->streamed}, &draft, error));
        const wn_status status = describe_item(session, item, draft, report, error);
        wn_plan_destroy(draft);
        WN_TRY(status);
    }
    return WN_OK;
}

static void print_decision(const json_t *race) {
    static const char *const meanings[][2] = {
        {"default_fastest", "the default was the fastest"},
        {"tie", "the leader was not shown to be faster, so the default stays"},
        {"confirmed", "faster than the default on fresh samples"},
        {"default_rejected", "the default was rejected"},
        {"family_only", "the best of the one family that was tried"},
    };
    const char *decision = wn_text_at(race, "decision");
    for (size_t i = 0; i < WN_COUNT(meanings); i++)
        if (strcmp(decision, meanings[i][0]) == 0)
            decision = meanings[i][1];
    wn_say(stdout, "  decision  %s", decision);
    if (wn_count_at(race, "pairs"))
        printf(": speed-up %.3f (%.3f to %.3f, %lld pairs)", wn_figure_at(race, "speedup"),
               wn_figure_at(race, "speedup_low"), wn_figure_at(race, "speedup_high"), wn_count_at(race, "pairs"));
    const size_t raced = json_array_size(json_object_get(race, "rivals"));
    wn_say(stdout, "\n");
    wn_say(stdout, "  race      %zu of %lld choices, %s; threads %lld, constants %s", raced,
           wn_count_at(race, "choices"), wn_text_at(race, "method"), wn_count_at(race, "threads"),
           wn_flag_at(race, "streamed") ? "streamed" : "cached");
    if (isfinite(wn_figure_at(race, "margin")))
        printf("; margin %+.1f%%", wn_figure_at(race, "margin") * 100);
    putchar('\n');
}

static void print_rival(const json_t *rival, bool won) {
    wn_say(stdout, "  %c %9s %+7.1f%%  %s%s\n", won ? '*' : ' ', wn_time_phrase(wn_figure_at(rival, "median_us")).text,
           (wn_figure_at(rival, "relative") - 1) * 100, wn_text_at(rival, "choice"),
           wn_flag_at(rival, "default") ? " (the default)" : "");
    json_t *counters = json_object_get(rival, "counters");
    if (!json_object_size(counters))
        return;
    const char *name;
    const json_t *value;
    printf("%24s", "");
    json_object_foreach(counters, name, value) {
        wn_say(stdout, " %s %.4g", name, json_number_value(value));
    }
    putchar('\n');
}

static void print_race(const json_t *race) {
    print_decision(race);
    const json_t *rivals = json_object_get(race, "rivals"), *rejected = json_object_get(race, "rejected");
    for (size_t i = 0; i < json_array_size(rivals); i++) {
        const json_t *rival = json_array_get(rivals, i);
        const bool won = json_equal(json_object_get(rival, "choice"), json_object_get(race, "winner"));
        if (i < RIVALS_SHOWN || won || wn_flag_at(rival, "default"))
            print_rival(rival, won);
    }
    for (size_t i = 0; i < json_array_size(rejected); i++) {
        const json_t *row = json_array_get(rejected, i);
        wn_say(stdout, "  rejected  %s: %s: %s\n", wn_text_at(row, "choice"), wn_text_at(row, "outcome"),
               wn_text_at(row, "detail"));
    }
}

static void print_explanation(const json_t *report) {
    for (size_t i = 0; i < json_array_size(report); i++) {
        const json_t *row = json_array_get(report, i), *children = json_object_get(row, "children");
        printf("%s%lld x %s\n", i ? "\n" : "", wn_count_at(row, "count"), wn_text_at(row, "problem"));
        wn_say(stdout, "  %-9s %s: %s\n", wn_text_at(row, "source"), wn_text_at(row, "choice"),
               wn_text_at(row, "reason"));
        if (json_is_object(json_object_get(row, "race")))
            print_race(json_object_get(row, "race"));
        for (size_t c = 0; c < json_array_size(children); c++) {
            const json_t *child = json_array_get(children, c);
            wn_say(stdout, "  child     %s: %s (%s)\n", wn_text_at(child, "problem"), wn_text_at(child, "choice"),
                   wn_text_at(child, "source"));
        }
    }
}

const wn_command wn_command_explain = {
    .name = "explain",
    .operands = "TARGET",
    .min_targets = 1,
    .max_targets = 1,
    .summary = "Show the choice for each of a target's problems, its rivals and the margin.",
    .options = WN_LIST(options),
    .lists = true,
    .run = explain,
    .print = print_explanation,
};
