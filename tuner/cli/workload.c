#include "tuner/cli/signatures.h"

static const wn_option options[] = {
    WN_MODEL_OPTIONS,
    WN_OPTION("require", "LIST", TEXT, require, "fail if a TOSA model needs more than this, such as 1.0,pro_int,int16"),
};

/* Nodes of one model that need the same for one signature share a row, which `rows` finds by that. */
static wn_status add_unmet(const wn_target *target, const wn_tosa_node *node, wn_tosa_features missing, json_t *rows,
                           json_t *report, wn_error *error) {
    const wn_tosa_signature *signature = &node->signature;
    char key[128];
    wn_text text = wn_text_over(key, sizeof key);
    wn_print(&text, "%s %x", signature->op->name, (unsigned)signature->needs);
    for (int i = 0; i < WN_TOSA_MAX_TYPES; i++)
        wn_print(&text, " %d", (int)signature->types[i]);
    json_t *row = json_object_get(rows, key);
    if (!row) {
        row = wn_json_signature(signature);
        WN_TRY(wn_json_append(report, row, error));
        WN_TRY(wn_json_set(rows, key, json_incref(row), error));
        WN_TRY(wn_json_set(row, "missing", wn_json_missing(missing), error));
        WN_TRY(wn_json_set(row, "model", wn_json_text(target->name), error));
        WN_TRY(wn_json_set(row, "nodes", json_array(), error));
    }
    return wn_json_append(json_object_get(row, "nodes"), wn_json_text(node->name), error);
}

static wn_status list_unmet(const wn_target *target, wn_tosa_features device, json_t *report, wn_error *error) {
    if (!target->model || !wn_is_tosa(target->model))
        return wn_fail(error, WN_ERROR_ARGUMENT, "%s: not a TOSA model, so --require does not apply", target->name);
    json_t *rows = json_object();
    wn_status status = WN_OK;
    for (const wn_tosa_node *node = wn_tosa_nodes(target->model); node && status == WN_OK; node = node->next)
        if (node->signature.needs & ~device)
            status = add_unmet(target, node, node->signature.needs & ~device, rows, report, error);
    json_decref(rows);
    return status;
}

static wn_status check_requirement(wn_session *session, json_t *report, wn_error *error) {
    wn_tosa_features device;
    WN_TRY(wn_blame("--require", wn_tosa_parse_device(session->arguments.require, &device, error), error));
    for (size_t i = 0; i < session->target_count; i++)
        WN_TRY(list_unmet(&session->targets[i], device, report, error));
    session->failed = json_array_size(report) > 0;
    if (session->failed)
        wn_say(stderr, "winnow: a device with %s could not run %zu of the signatures in use\n",
               session->arguments.require, json_array_size(report));
    return WN_OK;
}

static wn_status list_problems(wn_session *session, json_t *report, wn_error *error) {
    WN_TRY(wn_session_start(session, error));
    if (session->arguments.require)
        WN_TRY(check_requirement(session, report, error));
    if (session->failed)
        return WN_OK;
    WN_TRY(wn_session_gather(session, error));
    for (size_t i = 0; i < session->workload.count; i++) {
        const wn_workload_item *item = session->workload.items[i];
        json_t *row = json_pack("{s:s, s:I, s:s, s:b}", "problem", item->text, "count", (json_int_t)item->count, "key",
                                item->key, "streamed", item->streamed);
        WN_TRY(wn_json_append(report, row, error));
    }
    return WN_OK;
}

static void print_unmet(const json_t *report) {
    wn_print_signature(NULL);
    printf(" %-16s %s\n", "missing", "nodes");
    for (size_t i = 0; i < json_array_size(report); i++) {
        const json_t *row = json_array_get(report, i), *nodes = json_object_get(row, "nodes");
        wn_print_signature(row);
        wn_say(stdout, " %-16s %zu in %s, from \"%s\"\n", wn_list_phrase(json_object_get(row, "missing")).text,
               json_array_size(nodes), wn_text_at(row, "model"), json_string_value(json_array_get(nodes, 0)));
    }
}

static void print_workload(const json_t *report) {
    if (json_object_get(json_array_get(report, 0), "missing")) {
        print_unmet(report);
        return;
    }
    printf("@version %d\n", WN_WORKLOAD_VERSION);
    bool streamed = false;
    for (size_t i = 0; i < json_array_size(report); i++) {
        const json_t *row = json_array_get(report, i);
        if (wn_flag_at(row, "streamed") != streamed) {
            streamed = !streamed;
            printf("@constants %s\n", streamed ? "streamed" : "cached");
        }
        printf("%-3lld %s\n", wn_count_at(row, "count"), wn_text_at(row, "problem"));
    }
}

const wn_command wn_command_workload = {
    .name = "workload",
    .operands = "TARGET...",
    .min_targets = 1,
    .max_targets = SIZE_MAX,
    .summary = "Print the targets' problems, with their counts, as a workload file.",
    .options = WN_LIST(options),
    .lists = true,
    .run = list_problems,
    .print = print_workload,
};
