#include "dispatch/lineup.h"

#include <math.h>
#include <string.h>

#include "dispatch/gpu.h"

wn_lineup wn_lineup_find(const wn_context *context, uint64_t graph_hash, bool streamed) {
    wn_lineup lineup = {0};
    char key[17];
    wn_text text = wn_text_over(key, sizeof key);
    wn_print(&text, "%016llx", (unsigned long long)graph_hash);
    const wn_setting wanted = wn_cpu_setting(context, streamed);
    double nearest = INFINITY;
    const wn_row_range rows = wn_section_rows(&context->section, WN_ROW_LINEUP, key);
    wn_table_row row;
    if (wn_find_gpu_row(context, rows, streamed, context->family == WN_FAMILY_VULKAN, &row))
        return (wn_lineup){row.value, "it is in this model's lineup for this GPU", row.setting};
    for (size_t i = rows.begin; i < rows.end; i++) {
        row = wn_section_row(&context->section, i);
        const double distance = wn_setting_distance(&row.setting, &wanted);
        if (row.setting.threads != wanted.threads || distance >= nearest)
            continue;
        nearest = distance;
        lineup = (wn_lineup){row.value,
                             distance == 0 ? "it is in this model's lineup"
                                           : "it is in this model's lineup for the nearest setting",
                             row.setting};
    }
    return lineup;
}

wn_lineup wn_lineup_of(const char *entries) {
    return (wn_lineup){entries, "it is in the lineup that was asked for"};
}

static const char *next_line(const char *line) {
    const char *end = strchr(line, '\n');
    return end ? end + 1 : line + strlen(line);
}

/* False if the field does not end with `end`, or does not fit. */
static bool copy_field(const char *start, char end, char *field, size_t size) {
    const size_t length = strcspn(start, "\t\n");
    if (start[length] != end || length >= size)
        return false;
    memcpy(field, start, length);
    field[length] = '\0';
    return true;
}

/* Returns where to go on, or NULL if no more lines have the key. */
static const char *find_choice(const char *line, const char *key, char choice[WN_CHOICE_TEXT_SIZE]) {
    const size_t length = strlen(key);
    for (; line && *line; line = next_line(line))
        if (strncmp(line, key, length) == 0 && line[length] == '\t')
            return copy_field(line + length + 1, '\n', choice, WN_CHOICE_TEXT_SIZE) ? next_line(line) : NULL;
    return NULL;
}

bool wn_lineup_lists(const char *entries, const char *key, char choice[WN_CHOICE_TEXT_SIZE]) {
    return find_choice(entries, key, choice);
}

bool wn_lineup_places(const char *entries, size_t node) {
    for (const char *line = entries; line && *line; line = next_line(line)) {
        const char *at = line;
        int64_t first, last;
        if (wn_scan_literal(&at, "nodes ") && wn_scan_int(&at, &first) && wn_scan_literal(&at, "-") &&
            wn_scan_int(&at, &last) && wn_scan_literal(&at, "\tgpu\n") && first <= (int64_t)node &&
            (int64_t)node <= last)
            return true;
    }
    return false;
}

bool wn_lineup_next(const char **cursor, wn_lineup_entry *entry) {
    while (*cursor && **cursor) {
        const char *line = *cursor;
        *cursor = next_line(line);
        if (copy_field(line, '\t', entry->key, sizeof entry->key) &&
            copy_field(line + strlen(entry->key) + 1, '\n', entry->choice, sizeof entry->choice))
            return true;
    }
    return false;
}

bool wn_lineup_choice(const wn_build *build, const char *key, bool on_gpu, wn_decision *decision) {
    char choice[WN_CHOICE_TEXT_SIZE];
    for (const char *line = build->lineup ? build->lineup->entries : NULL; (line = find_choice(line, key, choice));) {
        *decision = (wn_decision){.source = WN_SOURCE_WINNER, .reason = build->lineup->reason};
        if (!wn_choice_parse(build->context, choice, &decision->choice))
            return false;
        if (wn_runs_on_gpu(decision->choice.entry) == on_gpu)
            return true;
    }
    return false;
}
