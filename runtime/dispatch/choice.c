#include "dispatch/choice.h"

#include <string.h>

static size_t thread_choice_count(const wn_context *context, const wn_entry *entry) {
    if (!entry->threaded)
        return 1;
    size_t count = 0;
    while (1 << count < context->setting.threads)
        count++;
    return count;
}

size_t wn_choice_count(const wn_context *context, const wn_entry *entry) {
    size_t count = thread_choice_count(context, entry);
    for (size_t i = 0; i < entry->variant->knob_count; i++)
        count *= entry->variant->knobs[i].count;
    return count;
}

wn_choice wn_choice_at(const wn_context *context, const wn_entry *entry, size_t index) {
    wn_choice choice = {.entry = entry, .threads = 1};
    for (size_t i = entry->variant->knob_count; i-- > 0;) {
        const wn_knob *knob = &entry->variant->knobs[i];
        choice.knobs[i] = knob->values[index % knob->count];
        index /= knob->count;
    }
    if (entry->threaded)
        choice.threads = (int)wn_min(INT64_C(2) << index, context->setting.threads);
    return choice;
}

bool wn_same_choice(const wn_choice *a, const wn_choice *b) {
    return a->entry == b->entry && a->threads == b->threads && a->repack == b->repack && a->lean == b->lean &&
           memcmp(a->knobs, b->knobs, sizeof a->knobs) == 0;
}

void wn_choice_text(const wn_choice *choice, char text[WN_CHOICE_TEXT_SIZE]) {
    const wn_variant *variant = choice->entry->variant;
    wn_text out = wn_text_over(text, WN_CHOICE_TEXT_SIZE);
    wn_print(&out, "%s", choice->entry->name);
    for (size_t i = 0; i < variant->knob_count; i++)
        wn_print(&out, "%c%s=%d", i ? ',' : ':', variant->knobs[i].name, choice->knobs[i]);
    if (choice->entry->threaded)
        wn_print(&out, "%cthreads=%d", variant->knob_count ? ',' : ':', choice->threads);
    if (choice->repack)
        wn_print(&out, "%crepack=1", strchr(text, ':') ? ',' : ':');
    if (choice->lean)
        wn_print(&out, "%clean=1", strchr(text, ':') ? ',' : ':');
}

static bool set_knob(const wn_context *context, wn_choice *choice, const char *name, size_t length, int64_t value) {
    if (wn_is_word(name, length, "threads")) {
        choice->threads = (int)wn_min(wn_max(value, 1), context->setting.threads);
        return value >= 1 && (choice->entry->threaded || choice->threads == 1);
    }
    if (wn_is_word(name, length, "repack") || wn_is_word(name, length, "lean")) {
        *(name[0] == 'r' ? &choice->repack : &choice->lean) = value;
        return value == 0 || value == 1;
    }
    const wn_variant *variant = choice->entry->variant;
    for (size_t i = 0; i < variant->knob_count; i++) {
        const wn_knob *knob = &variant->knobs[i];
        for (size_t j = 0; j < knob->count && wn_is_word(name, length, knob->name); j++) {
            if (knob->values[j] == value) {
                choice->knobs[i] = knob->values[j];
                return true;
            }
        }
    }
    return false;
}

bool wn_choice_set_knobs(const wn_context *context, const char *text, wn_choice *choice) {
    for (const char *separator = ":"; wn_scan_literal(&text, separator); separator = ",") {
        const char *name = text;
        const size_t length = strcspn(name, "=");
        text += length;
        int64_t value;
        if (!wn_scan_literal(&text, "=") || !wn_scan_int(&text, &value) ||
            !set_knob(context, choice, name, length, value))
            return false;
    }
    return *text == 0;
}

/* A knob that the text leaves out takes its first value, so a winner outlives the addition of a knob. */
bool wn_choice_parse(const wn_context *context, const char *text, wn_choice *choice) {
    const size_t length = strcspn(text, ":");
    const wn_entry *entry = wn_map_get(&context->entries_by_name, text, length);
    if (!entry)
        return false;
    *choice = wn_choice_at(context, entry, 0);
    return wn_choice_set_knobs(context, text + length, choice);
}
