#include <math.h>
#include <string.h>

#include "db/lineups.h"
#include "dispatch/gpu.h"
#include "tuner/cli/explain.h"
#include "tuner/cli/gpu.h"

/* The two sides as they met: one problem with its transfers, or a whole model. */
typedef struct meeting {
    const char *decision; /* NULL if they have not */
    double cpu_us, gpu_us;
} meeting;

static wn_status find_for_model(wn_session *session, const wn_program *program, const wn_setting *setting,
                                meeting *found, wn_error *error) {
    wn_comparison comparison;
    WN_TRY(wn_db_find_comparison(session->db, &session->context->device, wn_program_graph_hash(program), setting,
                                 &session->pool, &comparison, error));
    if (comparison.decision)
        *found =
            (meeting){comparison.decision, comparison.default_us, comparison.default_us / comparison.leader_speedup};
    return WN_OK;
}

static wn_status find_for_problem(wn_session *session, const char *key, const wn_setting *setting, meeting *found,
                                  wn_error *error) {
    wn_race_record race;
    WN_TRY(wn_db_find_race(session->db, &session->context->device, key, setting, &session->pool, &race, error));
    for (size_t i = 0; race.winner && i < race.measurement_count; i++) {
        const wn_measurement *m = &race.measurements[i];
        if (strcmp(m->family, wn_family_name(WN_FAMILY_VULKAN)) == 0)
            *found = (meeting){m == race.winner ? "gpu_faster" : "cpu_faster", race.default_us, m->median_us};
    }
    return WN_OK;
}

wn_status wn_explain_gpu(wn_session *session, const wn_plan_info *info, bool streamed, const wn_program *program,
                         json_t *row, wn_error *error) {
    const wn_context *context = session->context;
    wn_table_row shader;
    const bool tuned =
        wn_find_gpu_row(context, wn_section_rows(&context->section, WN_ROW_WINNER, info->key), streamed, true, &shader);
    if (!tuned && info->family != WN_FAMILY_VULKAN)
        return wn_json_set(row, "gpu", json_null(), error);
    const wn_gpu_info *gpu = wn_context_gpu(context)->picked;
    wn_setting setting = wn_cpu_setting(context, streamed);
    setting.gpu = gpu->id;
    wn_race_record race = {0};
    meeting met = {NULL, NAN, NAN};
    if (tuned && session->db) {
        WN_TRY(
            wn_db_find_race(session->db, &context->device, info->key, &shader.setting, &session->pool, &race, error));
        WN_TRY(program ? find_for_model(session, program, &setting, &met, error)
                       : find_for_problem(session, info->key, &setting, &met, error));
    }
    return wn_json_set(row, "gpu",
                       json_pack("{s:o, s:o, s:o, s:s, s:o, s:o, s:o}", "device", wn_describe_gpu(gpu), "shader",
                                 wn_json_text(tuned ? shader.value : NULL), "shader_us",
                                 wn_json_figure(race.winner ? race.winner_us : NAN), "scope",
                                 program ? "model" : "problem", "decision", wn_json_text(met.decision), "cpu_us",
                                 wn_json_figure(met.cpu_us), "gpu_us", wn_json_figure(met.gpu_us)),
                       error);
}

void wn_print_gpu_evidence(const json_t *gpu) {
    printf("  GPU       ");
    wn_print_gpu(json_object_get(gpu, "device"));
    putchar('\n');
    if (isfinite(wn_figure_at(gpu, "shader_us")))
        wn_say(stdout, "            %s takes %s there\n", wn_text_at(gpu, "shader"),
               wn_time_phrase(wn_figure_at(gpu, "shader_us")).text);
    const char *decision = wn_text_at(gpu, "decision");
    if (isfinite(wn_figure_at(gpu, "gpu_us")))
        printf("            with transfers, the %s takes %s, against %s on the CPU\n", wn_text_at(gpu, "scope"),
               wn_time_phrase(wn_figure_at(gpu, "gpu_us")).text, wn_time_phrase(wn_figure_at(gpu, "cpu_us")).text);
    else if (decision && strcmp(decision, "not_placed") == 0)
        printf("            with transfers, no stretch of the model was predicted to gain\n");
}
