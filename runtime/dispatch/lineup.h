/* A lineup: the choices for one model's nodes that differ from their winners. Its entries are one text, with a line for
 * each: the key, a tab, the choice and a newline. Of the lines with one key, the first counts for the CPU or the GPU,
 * whichever its choice is for. A line such as "nodes 3-17", a tab and "gpu" places those plans of the first segment on
 * the GPU, where they run their winners.
 *
 * A table has one row for a lineup. Its key is the model's graph hash as 16 hex digits, and its value is that text. An
 * empty one says that the winners are right as they are, and so keeps the lineups of other settings away. */
#ifndef WN_DISPATCH_LINEUP_H
#define WN_DISPATCH_LINEUP_H

#include "dispatch/builder.h"

struct wn_lineup {
    const char *entries; /* NULL where there is no lineup */
    const char *reason;  /* for the plans that it decides */
    wn_setting setting;  /* that it was stored for */
};

/* The model's lineup in the context's table, from the nearest setting that has as many threads and no looser numerics.
 * A lineup is mostly about how threads share the work, so it says nothing of another count. One that was made with the
 * context's GPU comes first. */
wn_lineup wn_lineup_find(const wn_context *context, uint64_t graph_hash, bool streamed);

/* One that the caller gives. It borrows the text. */
wn_lineup wn_lineup_of(const char *entries);

/* Copies the choice that the entries have for a key. False if they have none, or are NULL. */
bool wn_lineup_lists(const char *entries, const char *key, char choice[WN_CHOICE_TEXT_SIZE]);

#define WN_PLACED_NODES "nodes %zu-%zu\tgpu\n"

bool wn_lineup_places(const char *entries, size_t node);

typedef struct wn_lineup_entry {
    char key[WN_PROBLEM_TEXT_SIZE];
    char choice[WN_CHOICE_TEXT_SIZE];
} wn_lineup_entry;

/* Copies the next entry and moves past it. Lines that are no entries are passed over. False at the end. */
bool wn_lineup_next(const char **cursor, wn_lineup_entry *entry);

/* False if build->lineup has no choice for the key on that side. The caller tries whether it accepts. */
bool wn_lineup_choice(const wn_build *build, const char *key, bool on_gpu, wn_decision *decision);

#endif
