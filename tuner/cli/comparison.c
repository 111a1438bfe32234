#include "tuner/cli/comparison.h"

#include <math.h>
#include <string.h>

#include "tuner/cli/output.h"

static json_t *describe_figures(const wn_comparison *c) {
    return json_pack(
        "{s:o, s:o, s:o, s:o, s:o, s:o, s:i, s:o, s:o, s:o, s:o, s:b, s:o, s:o, s:[]}", "name", wn_json_text(c->name),
        "default_us", wn_json_figure(c->default_us), "tuned_us", wn_json_figure(c->tuned_us), "speedup",
        wn_json_figure(c->speedup.median), "speedup_low", wn_json_figure(c->speedup.low), "speedup_high",
        wn_json_figure(c->speedup.high), "pairs", c->speedup.pairs, "difference", wn_json_figure(c->difference),
        "outputs_match", c->decision ? json_boolean(c->outputs_match) : json_null(), "decision",
        wn_json_text(c->decision ? c->decision : "unconfirmed"), "detail", wn_json_text(c->detail), "hurried",
        c->hurried, "leader", wn_json_text(c->leader), "leader_speedup", wn_json_figure(c->leader_speedup), "trials");
}

wn_status wn_report_comparison(const wn_comparison *comparison, json_t *row, wn_error *error) {
    json_t *figures = describe_figures(comparison);
    const bool granted = json_object_update(row, figures) == 0;
    json_decref(figures);
    if (!granted)
        return wn_out_of_memory(error);
    for (const wn_lineup_trial *trial = comparison->trials; trial < comparison->trials + comparison->trial_count;
         trial++)
        WN_TRY(wn_json_append(json_object_get(row, "trials"),
                              json_pack("{s:o, s:i, s:o, s:o}", "name", wn_json_text(trial->name), "samples",
                                        trial->samples, "median_us", wn_json_figure(trial->median_us), "relative",
                                        wn_json_figure(trial->relative)),
                              error));
    return WN_OK;
}

static const char *meaning_of(const char *decision) {
    static const char *const meanings[][2] = {
        {"faster", "tuned is faster"},
        {"likely_faster", "tuned is likely faster"},
        {"not_faster", "the winners gain nothing together, so it keeps the defaults"},
        {"same_program", "the defaults are the fastest"},
        {"memory_limit", "no faster, but it keeps the memory limit by itself"},
        {"gpu_faster", "its stretches move to the GPU"},
        {"not_placed", "no stretch of the shaders timed so far is predicted to gain, so nothing moves"},
        {"cpu_faster", "that is no clear gain, so nothing moves"},
        {"outputs_differ", "it went back to the defaults"},
        {"failed", "it went back to the defaults"},
        {"unconfirmed", "UNCONFIRMED"},
    };
    for (size_t i = 0; i < WN_COUNT(meanings); i++)
        if (strcmp(decision, meanings[i][0]) == 0)
            return meanings[i][1];
    return decision;
}

void wn_print_comparison(const json_t *row) {
    const char *leader = wn_text_at(row, "leader");
    const bool placed = leader && strcmp(leader, "placed") == 0;
    const double before = wn_figure_at(row, "default_us"),
                 after = placed ? before / wn_figure_at(row, "leader_speedup") : wn_figure_at(row, "tuned_us");
    printf("%s %s", placed ? "unplaced" : "untuned", wn_time_phrase(before).text);
    if (!placed || isfinite(after))
        printf(", %s %s", placed ? "placed" : "tuned", wn_time_phrase(after).text);
    const double low = wn_figure_at(row, "speedup_low"), high = wn_figure_at(row, "speedup_high");
    if (isfinite(wn_figure_at(row, "speedup")) && low != high)
        printf(", speed-up %.3f", wn_figure_at(row, "speedup"));
    if (high > low)
        printf(" (%.3f to %.3f)", low, high);
    wn_say(stdout, "; %s", meaning_of(wn_text_at(row, "decision")));
}
