#include "dispatch/faults.h"

#include <string.h>

#include "dispatch/table.h"

static bool lists_problem(const wn_table *table, wn_row_range rows, const wn_problem *problem, uint64_t fingerprint) {
    char prefix[24], key[WN_PROBLEM_TEXT_SIZE];
    wn_text text = wn_text_over(prefix, sizeof prefix);
    wn_print(&text, "%016llx ", (unsigned long long)fingerprint);
    wn_problem_key(problem, key, sizeof key);
    for (size_t i = rows.begin; i < rows.end; i++) {
        const char *value = wn_table_row_at(table, i).value;
        if (wn_scan_literal(&value, prefix) && strcmp(value, key) == 0)
            return true;
    }
    return false;
}

/* This is asked of every choice that is weighed, and almost no table has a fault. Repacking changes no kernel. */
bool wn_is_known_faulty(const wn_context *context, const wn_problem *problem, const wn_choice *choice) {
    if (!context->table || !wn_table_has_faults(context->table) || choice->entry->reference)
        return false;
    wn_choice plain = *choice;
    plain.repack = plain.lean = false;
    char text[WN_CHOICE_TEXT_SIZE];
    wn_choice_text(&plain, text);
    const wn_row_range rows = wn_table_rows(context->table, WN_ROW_FAULT, text);
    return rows.begin < rows.end && lists_problem(context->table, rows, problem, choice->entry->fingerprint);
}
