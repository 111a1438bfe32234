#include "dispatch/faults.h"

#include <string.h>

#include "dispatch/gpu.h"

enum { DIGITS = 16 };

typedef struct matches {
    bool variant, key, both;
} matches;

/* A catalog may have no fingerprints, and 0 then agrees with any. What a shader did on one driver says nothing of
 * another. */
static matches match_rows(const wn_context *context, wn_row_range rows, const wn_entry *entry, const char *key) {
    const uint64_t fingerprint = entry->fingerprint;
    const wn_gpu_info *gpu = wn_runs_on_gpu(entry) ? wn_context_gpu(context)->picked : NULL;
    char digits[DIGITS + 1];
    wn_text text = wn_text_over(digits, sizeof digits);
    wn_print(&text, "%016llx", (unsigned long long)fingerprint);
    matches found = {0};
    for (size_t i = rows.begin; i < rows.end; i++) {
        const wn_table_row row = wn_section_row(&context->section, i);
        const char *value = row.value;
        if (strlen(value) <= DIGITS || (gpu && row.setting.gpu != gpu->id))
            continue;
        const bool same_variant = !fingerprint || memcmp(value, digits, DIGITS) == 0;
        const bool same_key = strcmp(value + DIGITS + 1, key) == 0;
        found =
            (matches){found.variant || same_variant, found.key || same_key, found.both || (same_variant && same_key)};
    }
    return found;
}

/* This is asked of every choice that is weighed, and almost no table has a fault. Repacking changes no kernel. */
bool wn_is_known_faulty(const wn_context *context, const wn_problem *problem, const wn_choice *choice) {
    if (!wn_section_has_faults(&context->section) || choice->entry->reference)
        return false;
    wn_choice plain = *choice;
    plain.repack = plain.lean = false;
    char text[WN_CHOICE_TEXT_SIZE], key[WN_PROBLEM_TEXT_SIZE];
    wn_choice_text(&plain, text);
    const wn_row_range rows = wn_section_rows(&context->section, WN_ROW_FAULT, text);
    if (rows.begin >= rows.end)
        return false;
    wn_problem_key(problem, key, sizeof key);
    return match_rows(context, rows, choice->entry, key).both;
}

/* A lineup or a rule may name it for a key that it did not win; any of its wins then vouches for it. */
bool wn_changed_since_check(const wn_context *context, const wn_entry *entry, const char *key) {
    if (entry->family != WN_FAMILY_PLUGIN)
        return false;
    const wn_row_range rows = wn_section_rows(&context->section, WN_ROW_CHECK, entry->name);
    const matches found = match_rows(context, rows, entry, key);
    return rows.begin < rows.end && !(found.key ? found.both : found.variant);
}
