#include <string.h>

#include "dispatch/lineup.h"
#include "tuner/cli/comparison.h"
#include "tuner/cli/explain.h"

/* The words show this many; the JSON has all. */
enum { TRIALS_SHOWN = 4 };

static bool is_decided_by(const wn_plan *plan, const wn_lineup *lineup) {
    bool decided = strcmp(plan->info.reason, lineup->reason) == 0 || (lineup->setting.gpu && wn_plan_is_on_gpu(plan));
    for (size_t i = 0; i < plan->children.count; i++)
        decided |= strcmp(plan->children.items[i].reason, lineup->reason) == 0;
    return decided;
}

wn_status wn_explain_lineup(wn_session *session, const wn_program *program, size_t index, json_t *row,
                            wn_error *error) {
    const uint64_t graph_hash = wn_program_graph_hash(program);
    const wn_lineup lineup = wn_lineup_find(session->context, graph_hash, wn_program_streamed(program));
    if (!session->db || json_is_object(json_object_get(row, "lineup")) || !lineup.entries ||
        !is_decided_by(wn_program_plan_at(program, index), &lineup))
        return WN_OK;
    wn_comparison comparison;
    WN_TRY(wn_db_find_comparison(session->db, &session->context->device, graph_hash, &lineup.setting, &session->pool,
                                 &comparison, error));
    if (!comparison.decision)
        return WN_OK;
    WN_TRY(wn_json_set(row, "lineup", json_object(), error));
    return wn_report_comparison(&comparison, json_object_get(row, "lineup"), error);
}

void wn_print_lineup(const json_t *lineup) {
    printf("  lineup    the whole model: ");
    wn_print_comparison(lineup);
    putchar('\n');
    if (wn_text_at(lineup, "detail"))
        wn_say(stdout, "            %s\n", wn_text_at(lineup, "detail"));
    const json_t *trials = json_object_get(lineup, "trials");
    for (size_t i = 0; i < json_array_size(trials) && i < TRIALS_SHOWN; i++) {
        const json_t *trial = json_array_get(trials, i);
        wn_say(stdout, "%s%s %+.1f%%", i ? ", " : "  trials    ", wn_text_at(trial, "name"),
               (wn_figure_at(trial, "relative") - 1) * 100);
    }
    if (json_array_size(trials))
        putchar('\n');
}
