#include <string.h>

#include "tuner/cli/tune.h"
#include "tuner/measure/instance.h"

static uint64_t hash_text(uint64_t hash, const char *text) {
    return wn_hash(hash, text, strlen(text) + 1);
}

/* Folds in each plan's problem and choice, and its children's choices, with the fingerprints of their variants. */
static uint64_t hash_plan(uint64_t hash, const wn_plan *plan) {
    hash = hash_text(hash, plan->info.problem);
    for (size_t i = 0; i <= plan->children.count; i++) {
        const char *text = i < plan->children.count ? plan->children.items[i].choice : plan->info.choice;
        wn_choice choice;
        hash = hash_text(hash, text);
        if (wn_choice_parse(plan->context, text, &choice))
            hash = wn_hash(hash, &choice.entry->fingerprint, sizeof choice.entry->fingerprint);
    }
    return hash;
}

static wn_status sign(const wn_session *session, const wn_target *target, wn_model *model, const wn_binding *binding,
                      wn_comparison *comparison, wn_error *error) {
    wn_instance instance;
    const wn_status status =
        wn_instance_survey(&instance, &session->allocator, model, binding->shapes, target->files, false, error);
    for (size_t i = 0; status == WN_OK && i < wn_program_plan_count(instance.program); i++)
        comparison->signature = hash_plan(comparison->signature, wn_program_plan_at(instance.program, i));
    comparison->setting.streamed = status == WN_OK && wn_program_streamed(instance.program);
    wn_instance_release(&instance);
    return wn_blame(binding->name, status, error);
}

static wn_status measure(const wn_session *session, const wn_target *target, wn_model *tuned_model,
                         const wn_binding *binding, double seconds, wn_comparison *comparison, wn_error *error) {
    wn_instance untuned, tuned = {0};
    wn_status status =
        wn_instance_start(&untuned, &session->allocator, target->model, binding->shapes, target->files, error);
    if (status == WN_OK)
        status = wn_instance_start(&tuned, &session->allocator, tuned_model, binding->shapes, target->files, error);
    if (status == WN_OK)
        status = wn_instances_compare(&untuned, &tuned, seconds, comparison, error);
    wn_instance_release(&tuned);
    wn_instance_release(&untuned);
    if (status != WN_OK)
        wn_error_prefix(error, "%s: the winners are stored, but running the model to confirm them failed",
                        binding->name);
    return status;
}

static wn_status compare(wn_session *session, const wn_target *target, wn_model *tuned_model, const wn_binding *binding,
                         double seconds, wn_comparison *comparison, bool *stored, wn_error *error) {
    const wn_device *device = &session->context->device;
    WN_TRY(sign(session, target, target->model, binding, comparison, error));
    WN_TRY(sign(session, target, tuned_model, binding, comparison, error));
    /* The signature knows nothing of the data, so the user's own is always tried. */
    *stored = false;
    if (session->arguments.inputs.count == 0)
        WN_TRY(wn_db_find_comparison(session->db, device, comparison, stored, error));
    if (*stored)
        return WN_OK;
    WN_TRY(measure(session, target, tuned_model, binding, seconds, comparison, error));
    return wn_db_add_comparison(session->db, device, comparison, error);
}

static wn_status compare_binding(wn_session *session, const wn_target *target, const wn_binding *binding,
                                 double seconds, wn_comparison *comparison, bool *stored, wn_error *error) {
    *comparison = (wn_comparison){binding->name, WN_HASH_SEED, session->context->setting};
    wn_context *context;
    WN_TRY(wn_session_make_context(session, session->table, WN_FAMILY_ANY, &context, error));
    wn_model *tuned_model = NULL;
    wn_status status = wn_model_open(context, target->name, &tuned_model, error);
    if (status == WN_OK)
        status = compare(session, target, tuned_model, binding, seconds, comparison, stored, error);
    wn_model_close(tuned_model);
    wn_context_destroy(context);
    return status;
}

static json_t *describe_comparison(const wn_comparison *c, bool stored) {
    return json_pack("{s:o, s:o, s:o, s:o, s:o, s:o, s:i, s:o, s:b, s:b}", "name", wn_json_text(c->name), "default_us",
                     wn_json_figure(c->default_us), "tuned_us", wn_json_figure(c->tuned_us), "speedup",
                     wn_json_figure(c->speedup.median), "speedup_low", wn_json_figure(c->speedup.low), "speedup_high",
                     wn_json_figure(c->speedup.high), "pairs", c->speedup.pairs, "difference",
                     wn_json_figure(c->difference), "outputs_match", c->outputs_match, "stored", stored);
}

double wn_models_seconds(const wn_phase *phase) {
    return 3.0 * (double)phase->session->target_count;
}

wn_status wn_tune_models(wn_phase *phase, wn_error *error) {
    wn_session *session = phase->session;
    wn_table_close(session->table);
    WN_TRY(wn_db_make_table(session->db, &session->context->device, &session->table, error));
    for (const wn_target *target = session->targets; target < session->targets + session->target_count; target++) {
        for (size_t i = 0; i < target->binding_count; i++) {
            wn_comparison comparison;
            bool stored;
            WN_TRY(compare_binding(session, target, &target->bindings[i], 0.3, &comparison, &stored, error));
            session->failed |= !comparison.outputs_match;
            WN_TRY(wn_json_append(json_object_get(phase->report, "targets"), describe_comparison(&comparison, stored),
                                  error));
        }
    }
    return WN_OK;
}
