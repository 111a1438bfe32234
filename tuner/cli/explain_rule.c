/* The rule behind a choice, and what it lost on shapes that it was not fitted to. */
#include <math.h>

#include "tuner/cli/explain.h"

json_t *wn_json_rule(const wn_rule_set *set, const wn_rule *rule) {
    char shapes[WN_SKELETON_SIZE + WN_BOX_TEXT_SIZE];
    wn_text text = wn_text_over(shapes, sizeof shapes);
    wn_print_box(&text, set->skeleton, &rule->box);
    json_t *choices = json_array();
    for (size_t i = 0; i < rule->option_count; i++) {
        json_t *option = json_pack("{s:o, s:o}", "choice", wn_json_text(rule->options[i].choice), "factor",
                                   wn_json_figure(rule->options[i].factor));
        if (wn_json_append(choices, option, NULL) != WN_OK) {
            json_decref(choices);
            return NULL;
        }
    }
    return json_pack("{s:s, s:o, s:i, s:b, s:b, s:o, s:i, s:i, s:o, s:o, s:o}", "origin",
                     wn_rule_origin_name(set->origin), "shapes", wn_json_text(shapes), "threads", set->setting.threads,
                     "streamed", set->setting.streamed, "finished", set->finished, "choices", choices, "fitted",
                     rule->fitted, "held_out", rule->loss.count, "mean_loss", wn_json_figure(rule->loss.mean),
                     "worst_loss", wn_json_figure(rule->loss.worst), "default_loss",
                     wn_json_figure(rule->loss.default_mean));
}

wn_status wn_explain_rule(wn_session *session, const wn_problem *problem, bool streamed, json_t *row, wn_error *error) {
    wn_table_row served;
    wn_rule_set set = {0};
    if (wn_serving_rule(session->context, problem, streamed, &served))
        WN_TRY(wn_db_find_rule(session->db, &session->context->device, &served, &session->pool, &set, error));
    return set.rule_count ? wn_json_set(row, "rule", wn_json_rule(&set, set.rules), error) : WN_OK;
}

static void print_loss(const json_t *rule) {
    const long long count = wn_count_at(rule, "held_out");
    if (!count) {
        printf("  held out  %s\n", wn_flag_at(rule, "finished") ? "no shape" : "no shape yet; tune again to go on");
        return;
    }
    printf("  held out  %lld shape%s: %.1f%% behind the best in the mean, %.1f%% at worst", count, count > 1 ? "s" : "",
           wn_figure_at(rule, "mean_loss") * 100, wn_figure_at(rule, "worst_loss") * 100);
    if (isfinite(wn_figure_at(rule, "default_loss")))
        printf("; the default %.1f%%", wn_figure_at(rule, "default_loss") * 100);
    putchar('\n');
}

void wn_print_rule(const json_t *rule) {
    wn_say(stdout, "  %-9s %s\n", wn_text_at(rule, "origin"), wn_text_at(rule, "shapes"));
    printf("  fitted    to %lld shapes; threads %lld, constants %s\n", wn_count_at(rule, "fitted"),
           wn_count_at(rule, "threads"), wn_flag_at(rule, "streamed") ? "streamed" : "cached");
    print_loss(rule);
    const json_t *choices = json_object_get(rule, "choices");
    for (size_t i = 0; i < json_array_size(choices); i++)
        wn_say(stdout, "  %-9s %s, at %.3g x its estimate\n", i ? "" : "among",
               wn_text_at(json_array_get(choices, i), "choice"), wn_figure_at(json_array_get(choices, i), "factor"));
}
