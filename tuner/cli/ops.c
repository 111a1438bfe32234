#include "tuner/cli/output.h"

/* Appends the families of the op's available variants that take any of the dtypes. */
static wn_status list_families(wn_entry_range entries, wn_dtype_set dtypes, json_t *families, wn_error *error) {
    for (wn_family family = WN_FAMILY_PORTABLE; wn_family_name(family); family++) {
        bool present = false;
        for (size_t i = 0; i < entries.count; i++) {
            const wn_entry *entry = &entries.items[i];
            present |= entry->available && entry->family == family && (entry->dtypes & dtypes);
        }
        if (present)
            WN_TRY(wn_json_append(families, json_string(wn_family_name(family)), error));
    }
    return WN_OK;
}

static wn_status describe_op(const wn_context *context, const wn_op *op, json_t *report, wn_error *error) {
    const wn_entry_range entries = wn_context_entries(context, op);
    json_t *row = json_pack("{s:o, s:o, s:[], s:{}}", "op", wn_json_text(op->name), "types",
                            wn_json_dtypes(wn_op_dtypes(op)), "families", "families_by_type");
    WN_TRY(wn_json_append(report, row, error));
    WN_TRY(list_families(entries, wn_op_dtypes(op), json_object_get(row, "families"), error));
    for (wn_dtype dtype = WN_F32; dtype < WN_DTYPE_COUNT; dtype++) {
        if (!wn_dtype_in(dtype, wn_op_dtypes(op)))
            continue;
        json_t *families = json_array();
        WN_TRY(wn_json_set(json_object_get(row, "families_by_type"), wn_dtype_name(dtype), families, error));
        WN_TRY(list_families(entries, WN_DTYPE_BIT(dtype), families, error));
    }
    return WN_OK;
}

static wn_status list_ops(wn_session *session, json_t *report, wn_error *error) {
    WN_TRY(wn_session_start(session, error));
    for (size_t i = 0; i < session->context->op_count; i++)
        WN_TRY(describe_op(session->context, session->context->ops[i], report, error));
    return WN_OK;
}

/* Neighbouring dtypes with the same families share a line. */
static void print_op(const json_t *row) {
    const json_t *types = json_object_get(row, "types"), *by_type = json_object_get(row, "families_by_type");
    char names[128];
    wn_text text = wn_text_over(names, sizeof names);
    for (size_t i = 0; i < json_array_size(types); i++) {
        const char *type = json_string_value(json_array_get(types, i));
        const char *next = json_string_value(json_array_get(types, i + 1));
        wn_print(&text, "%s%s", text.length ? " " : "", type);
        if (next && json_equal(json_object_get(by_type, type), json_object_get(by_type, next)))
            continue;
        wn_say(stdout, "%-18s %-32s %s\n", wn_text_at(row, "op"), names,
               wn_list_phrase(json_object_get(by_type, type)).text);
        text = wn_text_over(names, sizeof names);
    }
}

static void print_ops(const json_t *report) {
    printf("%-18s %-32s %s\n", "op", "dtypes", "families");
    for (size_t i = 0; i < json_array_size(report); i++)
        print_op(json_array_get(report, i));
}

const wn_command wn_command_ops = {
    .name = "ops",
    .operands = "",
    .summary = "List the ops, their dtypes, and the families that implement them on this device.",
    .lists = true,
    .run = list_ops,
    .print = print_ops,
};
