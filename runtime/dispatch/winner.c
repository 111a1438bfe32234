#include "dispatch/winner.h"

#include <math.h>

#include "dispatch/gpu.h"

/* Estimates that are this close count as a tie, which goes to the choice that was measured. */
#define TIE 1.02

/* The openmp form of an entry comes right after it. */
void wn_widen_to_budget(const wn_build *build, const wn_problem *problem, int tuned_threads, wn_choice *choice) {
    const wn_context *context = build->context;
    wn_choice wider = *choice;
    wider.entry += !choice->entry->threaded;
    wider.threads = context->setting.threads;
    if (choice->threads != tuned_threads || wider.threads <= tuned_threads ||
        wider.entry == context->entries.items + context->entries.count || !wider.entry->threaded)
        return;
    const wn_probe weighed = wn_weigh(build, problem, &wider);
    if (!weighed.declined && weighed.cycles < wn_weigh(build, problem, choice).cycles)
        *choice = wider;
}

/* A choice's estimate as a multiple of the default's. */
static double against_default(const wn_build *build, const wn_problem *problem, const wn_choice *choice) {
    wn_choice usual;
    if (!wn_find_default(build, problem, &usual))
        return 1;
    return wn_weigh(build, problem, choice).cycles / fmax(wn_weigh(build, problem, &usual).cycles, 1);
}

/* A winner was measured to be no slower than the default of its own setting, whatever their estimates say. It serves in
 * another unless the estimates move further in the default's favour: it has too few units for more threads, say, or
 * looser numerics admit a better default. */
static bool holds_its_lead(const wn_build *build, const wn_problem *problem, const wn_table_row *row,
                           const wn_choice *choice) {
    const wn_setting *here = &build->context->setting;
    wn_context tuned = *build->context;
    tuned.setting = row->setting;
    tuned.setting.threads = (int)wn_min(wn_max(row->setting.threads, 1), WN_MAX_THREADS);
    wn_choice won;
    if (!wn_choice_parse(&tuned, row->value, &won))
        return false;
    /* What shared well between many threads does so between fewer; what left threads unused needs no more. */
    const int budget = tuned.setting.threads;
    const bool shares_alike = here->threads == 1 ? won.threads == 1 : here->threads <= budget || won.threads < budget;
    if (shares_alike && row->setting.numerics == here->numerics)
        return true;
    const double now = against_default(build, problem, choice);
    const wn_build then = {.context = &tuned, .streamed = build->streamed, .depth = build->depth};
    return now <= TIE || now <= TIE * against_default(&then, problem, &won);
}

static const char *reason_for(const wn_setting *tuned, const wn_setting *here) {
    if (tuned->core_kind != here->core_kind)
        return "it won on another kind of core";
    if (tuned->threads != here->threads)
        return "it won with another thread count";
    if (tuned->paced != here->paced)
        return "it won with other pauses between runs";
    if (tuned->streamed != here->streamed)
        return "it won with the caches in another state";
    return tuned->numerics != here->numerics ? "it won under stricter numerics" : "it won when tuned";
}

bool wn_winner_choice(const wn_build *build, const wn_problem *problem, const char *key, wn_decision *decision) {
    const wn_context *context = build->context;
    const wn_setting setting = wn_cpu_setting(context, build->streamed);
    wn_table_row row;
    decision->reason = "its key has not been tuned";
    if (!wn_section_find(&context->section, WN_ROW_WINNER, key, &setting, &row))
        return false;
    decision->reason = "its winner is not in this build";
    if (!wn_choice_parse(context, row.value, &decision->choice))
        return false;
    decision->reason = decision->choice.entry->banned ? "its winner is banned" : "its winner declines it here";
    if (wn_weigh(build, problem, &decision->choice).declined)
        return false;
    wn_widen_to_budget(build, problem, row.setting.threads, &decision->choice);
    decision->reason = "its winner is from another setting, and looks slower in this one";
    if (!holds_its_lead(build, problem, &row, &decision->choice))
        return false;
    decision->reason = reason_for(&row.setting, &setting);
    decision->source = WN_SOURCE_WINNER;
    return true;
}

bool wn_gpu_winner_choice(const wn_build *build, const wn_problem *problem, const char *key, bool resident,
                          wn_decision *decision) {
    const wn_context *context = build->context;
    wn_table_row row;
    wn_choice choice;
    if (!wn_find_gpu_row(context, wn_section_rows(&context->section, WN_ROW_WINNER, key), build->streamed, resident,
                         &row) ||
        !wn_choice_parse(context, row.value, &choice) || !wn_runs_on_gpu(choice.entry) ||
        wn_weigh(build, problem, &choice).declined)
        return false;
    *decision = (wn_decision){choice, WN_SOURCE_WINNER, resident ? "it won on this GPU" : WN_BEAT_THE_CPU};
    return true;
}
