/* A choice: a variant with a value for each knob. Its text is "NAME" or "NAME:knob=value,knob=value". */
#ifndef WN_DISPATCH_CHOICE_H
#define WN_DISPATCH_CHOICE_H

#include "dispatch/context.h"

#define WN_MAX_NAME_LENGTH 96
#define WN_MAX_KNOB_NAME_LENGTH 24
#define WN_CHOICE_TEXT_SIZE 384

typedef struct wn_choice {
    const wn_entry *entry;
    int knobs[WN_MAX_KNOBS];
    int threads; /* how many members of the team take units; 1 for a serial entry */
    /* These two save memory, and any choice of an outermost problem may have them. wn_choice_at sets neither. */
    bool repack; /* each run packs the constants into scratch from where they lie, so that none are held */
    bool lean;   /* its children are those that take the least memory, and not those that dispatch would pick */
} wn_choice;

/* Every combination of the entry's knobs. A threaded entry's thread counts are the powers of two below the context's
 * budget and the budget itself, so it has no choice at a budget of 1. */
size_t wn_choice_count(const wn_context *context, const wn_entry *entry);
wn_choice wn_choice_at(const wn_context *context, const wn_entry *entry, size_t index);

static inline bool wn_runs_on_gpu(const wn_entry *entry) {
    return entry->family == WN_FAMILY_VULKAN;
}

bool wn_same_choice(const wn_choice *a, const wn_choice *b);

void wn_choice_text(const wn_choice *choice, char text[WN_CHOICE_TEXT_SIZE]);

/* False if this context has no such variant, knob or value. Threads past the budget are cut to it. */
bool wn_choice_parse(const wn_context *context, const char *text, wn_choice *choice);

/* The same for the text after a name, such as ":block=24" or "". The choice keeps the knobs that it leaves out. */
bool wn_choice_set_knobs(const wn_context *context, const char *text, wn_choice *choice);

#endif
