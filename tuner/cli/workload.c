#include "tuner/cli/output.h"

static const wn_option options[] = {WN_MODEL_OPTIONS};

static wn_status list_problems(wn_session *session, json_t *report, wn_error *error) {
    WN_TRY(wn_session_start(session, error));
    WN_TRY(wn_session_gather(session, error));
    for (size_t i = 0; i < session->workload.count; i++) {
        const wn_workload_item *item = session->workload.items[i];
        json_t *row = json_pack("{s:s, s:I, s:s, s:b}", "problem", item->text, "count", (json_int_t)item->count, "key",
                                item->key, "streamed", item->streamed);
        WN_TRY(wn_json_append(report, row, error));
    }
    return WN_OK;
}

static void print_workload(const json_t *report) {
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
