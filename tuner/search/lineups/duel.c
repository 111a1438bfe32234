#include "tuner/search/lineups/duel.h"

#include <math.h>
#include <string.h>

#include "dispatch/gpu.h"
#include "tuner/search/lineups/placing.h"

/* For a plan that the CPU has not timed. */
#define CYCLES_PER_SECOND 3e9

static double winner_seconds(const wn_tuning *tuning, const wn_plan_info *info, bool streamed, double otherwise) {
    const wn_job *job = wn_tuning_job(tuning, &(wn_workload_item){.text = info->problem, info->key, streamed});
    return job && job->race.winner && isfinite(job->race.winner_us) ? job->race.winner_us * 1e-6 : otherwise;
}

/* NULL if memory is refused. */
static const char *place(const wn_sides *sides, const wn_program *draft, wn_pool *pool) {
    const size_t count = wn_program_plan_count(draft);
    double *on_cpu = wn_pool_allocate(pool, count + 1, sizeof *on_cpu);
    double *on_gpu = wn_pool_allocate(pool, count + 1, sizeof *on_gpu);
    wn_placing placing = {count, on_cpu, on_gpu, .tolls = sides->tolls};
    placing.flows = wn_program_flows(draft, &placing.flow_count);
    if (!on_cpu || !on_gpu)
        return NULL;
    for (size_t i = 0; i < count; i++) {
        const wn_plan *plan = wn_program_plan_at(draft, i);
        on_cpu[i] =
            winner_seconds(sides->cpu, &plan->info, wn_program_streamed(draft), plan->cycles / CYCLES_PER_SECOND);
        on_gpu[i] = winner_seconds(sides->gpu, &plan->info, wn_program_streamed(draft), INFINITY);
    }
    return placing.flows ? wn_place_stretches(&placing, pool) : "";
}

static const char *joined(wn_pool *pool, const char *first, const char *second, const char *third) {
    const size_t bytes = strlen(first) + strlen(second) + strlen(third) + 1;
    char *all = wn_pool_allocate(pool, bytes, 1);
    if (all) {
        wn_text text = wn_text_over(all, bytes);
        wn_print(&text, "%s%s%s", first, second, third);
    }
    return all;
}

wn_status wn_arrange_duel(const wn_drafter *drafter, const wn_sides *sides, const wn_program *draft, wn_duel *duel,
                          wn_error *error) {
    wn_pool *pool = drafter->pool;
    const wn_setting setting = wn_cpu_setting(&drafter->tuned, wn_program_streamed(draft));
    wn_comparison on_cpu;
    WN_TRY(wn_db_find_comparison(drafter->tuning->db, &drafter->tuned.device, wn_program_graph_hash(draft), &setting,
                                 pool, &on_cpu, error));
    wn_approval *holder = &duel->holder, *rival = &duel->rival;
    *holder = (wn_approval){on_cpu.entries ? on_cpu.entries : ""};
    WN_TRY(wn_draft_roster(drafter, &drafter->tuned, holder->entries, &holder->roster, error));
    *rival = *holder;
    const char *stretches = place(sides, draft, pool);
    if (!stretches || !*stretches)
        return stretches ? WN_OK : wn_out_of_memory(error);

    wn_context preferring = drafter->tuned;
    preferring.family = WN_FAMILY_VULKAN;
    wn_roster on_gpu;
    WN_TRY(wn_draft_roster(drafter, &preferring, NULL, &on_gpu, error));
    *rival = (wn_approval){joined(pool, stretches, holder->entries, ""),
                           {.entries = joined(pool, stretches, holder->roster.entries, on_gpu.entries),
                            .hash = wn_hash(holder->roster.hash + on_gpu.hash, stretches, strlen(stretches))}};
    return rival->entries && rival->roster.entries ? WN_OK : wn_out_of_memory(error);
}
