/* One device's part of a table: its rows, sorted by kind, then by key as strcmp orders them. */
#ifndef WN_DISPATCH_SECTION_H
#define WN_DISPATCH_SECTION_H

#include "core/common.h"

#define WN_MAX_THREADS 1024
#define WN_MAX_CORE_KIND 255

/* What a winner depends on besides its key and device. */
typedef struct wn_setting {
    int threads;
    int core_kind; /* 0 where cores are not told apart */
    wn_numerics numerics;
    bool streamed; /* constants come from memory on each run, not from the caches */
    bool paced;    /* runs come with idle time between them */
    bool resident; /* the operands are on the GPU, so only its variants compete, and no transfer is timed */
    uint32_t gpu;  /* the id of the GPU that competes; 0 for none */
} wn_setting;

/* 0 for the same setting, and more the less a row from `stored` says of `wanted`. Infinite if its numerics are looser,
 * or if it differs in its use of a GPU. */
double wn_setting_distance(const wn_setting *stored, const wn_setting *wanted);

/* lineup.h, rules.h and faults.h say what their rows hold. A reader passes over kinds that it does not know. */
typedef enum wn_row_kind {
    WN_ROW_WINNER, /* a problem's key, and its choice */
    WN_ROW_LINEUP,
    WN_ROW_RULE,
    WN_ROW_CHECK,
    WN_ROW_FAULT,
} wn_row_kind;

typedef struct wn_table_row {
    const char *key;
    const char *value;
    wn_setting setting;
    wn_row_kind kind;
} wn_table_row;

#define WN_TABLE_ROW_BYTES 20

typedef struct wn_section {
    const unsigned char *table, *rows;
    size_t count;
    const char *name; /* of its device; empty if that has none */
    wn_table_state state;
    const char *refusal; /* a plan's reason, as a string constant, where no section serves */
    size_t index;        /* in the table; where none serves, that of the nearest */
} wn_section;

/* The indices of rows, from begin up to but not including end. */
typedef struct wn_row_range {
    size_t begin, end;
} wn_row_range;

/* All of the kind if the key is NULL. */
wn_row_range wn_section_rows(const wn_section *section, wn_row_kind kind, const char *key);
wn_table_row wn_section_row(const wn_section *section, size_t index);

/* Quick, but it may be true of a table from a later release that has none. */
bool wn_section_has_faults(const wn_section *section);

/* The key's row in the nearest setting. False if there is none. */
bool wn_section_find(const wn_section *section, wn_row_kind kind, const char *key, const wn_setting *setting,
                     wn_table_row *row);

#endif
