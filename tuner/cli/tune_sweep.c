/* `winnow tune` with no target. */
#include <math.h>
#include <string.h>

#include "tuner/cli/output.h"
#include "tuner/cli/tune.h"
#include "tuner/measure/clock.h"
#include "tuner/search/sweep/sweep.h"

/* Between lines of progress, where standard error is no terminal. */
#define LINE_SECONDS 10.0

enum { SHOWN_KINDS = 12 };

typedef struct watcher {
    wn_progress *progress;
    double last_line;
} watcher;

static void show_progress(void *user, const wn_sweep *sweep, const char *problem) {
    watcher *self = user;
    const int threads = sweep->tuning->context->setting.threads;
    const size_t percent = (size_t)(100 * sweep->share_done);
    if (self->progress->live) {
        wn_progress_show(self->progress, percent, 100, "%dT %s", threads, problem);
    } else if (wn_now() >= self->last_line + LINE_SECONDS) {
        self->last_line = wn_now();
        wn_say(stderr, "[%zu/100] %.1fs %dT sweeping: %zu tuned, %zu already tuned\n", percent,
               self->last_line - self->progress->started, threads, sweep->tuned, sweep->current);
    }
}

static json_t *describe_rules(const wn_rule_set *set) {
    int fitted = 0, held_out = 0, changing = 0;
    double sum = 0, default_sum = 0, worst = NAN;
    for (const wn_rule *rule = set->rules; rule < set->rules + set->rule_count; rule++) {
        fitted += rule->fitted;
        changing += rule->option_count > 1;
        if (!rule->loss.count)
            continue;
        held_out += rule->loss.count;
        sum += rule->loss.count * log1p(rule->loss.mean);
        default_sum += rule->loss.count * log1p(rule->loss.default_mean);
        worst = fmax(worst, rule->loss.worst);
    }
    const double count = held_out ? (double)held_out : NAN;
    const char *numbers = strstr(set->skeleton, " rows=");
    return json_pack("{s:s%, s:b, s:i, s:i, s:i, s:o, s:o, s:o}", "kind", set->skeleton,
                     numbers ? (size_t)(numbers - set->skeleton) : strlen(set->skeleton), "streamed",
                     set->setting.streamed, "rules", changing, "fitted", fitted, "held_out", held_out, "loss",
                     wn_json_figure(expm1(sum / count)), "worst_loss", wn_json_figure(worst), "default_loss",
                     wn_json_figure(expm1(default_sum / count)));
}

/* The kinds with the most evidence come first. */
static wn_status report_sweep(const wn_sweep *sweep, json_t *report, wn_error *error) {
    json_t *part = json_pack("{s:f, s:[]}", "share_done", sweep->share_done, "kinds");
    WN_TRY(wn_json_set(report, "sweep", part, error));
    json_t *rows = json_object_get(part, "kinds");
    for (size_t i = 0; i < sweep->kinds.count; i++) {
        if (!sweep->kinds.items[i]->stored.rule_count)
            continue;
        json_t *row = describe_rules(&sweep->kinds.items[i]->stored);
        size_t place = json_array_size(rows);
        while (place > 0 && wn_count_at(json_array_get(rows, place - 1), "fitted") < wn_count_at(row, "fitted"))
            place--;
        if (json_array_insert_new(rows, place, row) != 0)
            return wn_out_of_memory(error);
    }
    return WN_OK;
}

wn_status wn_tune_sweep(wn_phase *phase, wn_error *error) {
    watcher watching = {phase->progress, wn_now()};
    wn_sweep sweep = {phase->tuning, show_progress, &watching};
    wn_status status = wn_sweep_device(&sweep, error);
    phase->complete &= sweep.share_done == 1;
    if (status == WN_OK)
        status = report_sweep(&sweep, phase->report, error);
    wn_sweep_release(&sweep);
    return status;
}

static wn_phrase percent_phrase(double share) {
    wn_phrase phrase = {"-"};
    if (!isnan(share))
        snprintf(phrase.text, sizeof phrase.text, "%.1f%%", 100 * share);
    return phrase;
}

void wn_print_sweep(const json_t *report) {
    const json_t *sweep = json_object_get(report, "sweep"), *kinds = json_object_get(sweep, "kinds");
    if (!sweep)
        return;
    printf("Swept %.1f%% of the list.\n", 100 * wn_figure_at(sweep, "share_done"));
    if (!json_array_size(kinds))
        return;
    printf("On problems that were held out, the mean loss against the fastest choice:\n");
    printf("  %-42s %-9s %8s %6s %8s %8s\n", "kind", "constants", "problems", "rules", "untuned", "swept");
    for (size_t i = 0; i < json_array_size(kinds) && i < SHOWN_KINDS; i++) {
        const json_t *row = json_array_get(kinds, i);
        wn_say(stdout, "  %-42s %-9s %8lld %6lld %8s %8s\n", wn_text_at(row, "kind"),
               wn_flag_at(row, "streamed") ? "streamed" : "cached",
               wn_count_at(row, "fitted") + wn_count_at(row, "held_out"), wn_count_at(row, "rules"),
               percent_phrase(wn_figure_at(row, "default_loss")).text, percent_phrase(wn_figure_at(row, "loss")).text);
    }
    if (json_array_size(kinds) > SHOWN_KINDS)
        printf("  and %zu more kinds, which --json lists\n", json_array_size(kinds) - SHOWN_KINDS);
}
