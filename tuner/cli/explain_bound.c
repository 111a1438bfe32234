#include <math.h>
#include <string.h>

#include "tuner/cli/explain.h"
#include "tuner/measure/roofline.h"

/* Below this share, to name the nearer limit says little. */
#define FAR_FROM_LIMIT 0.25

/* A winner may leave the team idle, itself and in its children. Where it cannot be planned here, we do not know. */
static bool runs_on_one_thread(const wn_context *context, const wn_problem *problem, const wn_race_record *race) {
    wn_choice choice;
    wn_plan *plan;
    if (race->setting.threads != context->setting.threads || !wn_choice_parse(context, race->winner->choice, &choice) ||
        wn_plan_build(context, &(wn_plan_request){problem, race->setting.streamed, &choice}, &plan, NULL) != WN_OK)
        return false;
    const bool alone = plan->schedule.threads <= 1;
    wn_plan_destroy(plan);
    return alone;
}

wn_status wn_explain_bound(wn_session *session, const wn_problem *problem, const wn_race_record *race, json_t *row,
                           wn_error *error) {
    if (!race->method || strcmp(race->method, "measured") != 0 || !(race->winner_us > 0))
        return WN_OK;
    const wn_context *context = session->context;
    wn_roofline roofline = {1, race->setting.core_kind};
    bool found = false;
    if (race->setting.threads > 1 && runs_on_one_thread(context, problem, race))
        WN_TRY(wn_db_find_roofline(session->db, &context->device, &roofline, &found, error));
    if (!found) {
        roofline.threads = race->setting.threads;
        WN_TRY(wn_db_find_roofline(session->db, &context->device, &roofline, &found, error));
    }
    if (!found)
        return WN_OK;
    const wn_bound bound = wn_bound_of(&roofline, problem, race->setting.streamed, race->winner_us);
    return wn_json_set(row, "bound", wn_bound_json(&bound, &roofline), error);
}

static const char *caveat(const char *by, double compute, double memory) {
    if (strcmp(by, "overhead") == 0)
        return "the call is too short for either limit to matter";
    if (strcmp(by, "unknown") == 0)
        return "a limit that was not measured may be the one";
    if (compute > 1)
        return "over 100%: it does less than the nominal arithmetic, as Winograd does, or the peak was measured on a "
               "busy device (tune --again)";
    if (memory > 1)
        return "over 100%: part of its data is in a nearer cache, or is not read";
    if (fmax(compute, memory) < FAR_FROM_LIMIT)
        return "far from both limits, which count an exponential as one operation and a write as a read";
    return NULL;
}

void wn_print_bound(const json_t *bound) {
    const char *by = wn_text_at(bound, "by"), *level = wn_text_at(bound, "level");
    const double compute = wn_figure_at(bound, "compute_share"), memory = wn_figure_at(bound, "memory_share");
    const long long threads = wn_count_at(bound, "threads");
    printf("  bound     %s, on %lld thread%s: %.1f Gop/s", by, threads, threads == 1 ? "" : "s",
           wn_figure_at(bound, "gflops"));
    if (isnan(compute))
        printf(" (no peak was measured for its types)");
    else
        printf(" is %.0f%% of the peak", 100 * compute);
    printf("; %.1f GB/s", wn_figure_at(bound, "gbps"));
    if (isnan(memory))
        printf(" (no bandwidth was measured for %s; try tune --again)\n", level);
    else
        printf(" is %.0f%% of what %s allows\n", 100 * memory, level);
    if (caveat(by, compute, memory))
        printf("            %s\n", caveat(by, compute, memory));
}
