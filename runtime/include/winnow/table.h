/* Tables: what tuning found, in the form that is shipped. winnow export writes them; see docs/deploy.md. */
#ifndef WINNOW_TABLE_H
#define WINNOW_TABLE_H

#include <winnow/base.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Winners, lineups and rules for one or many devices. Any number of threads and contexts may share one. */
typedef struct wn_table wn_table;

/* Maps the file, and uses it in place. To update it while it is open, rename a new file over it; never write into it.
 *
 * A table is never a reason to fail. A file that is missing, damaged or from a newer release gives WN_OK and a table
 * with nothing in it, and wn_context_table_status then says why. To make that an error, set the context's `strict`. */
wn_status wn_table_open(const wn_allocator *allocator, const char *path, wn_table **table, wn_error *error);

/* The same for bytes at any alignment, in ROM for instance. They are used in place, and must outlive the table. */
wn_status wn_table_open_bytes(const wn_allocator *allocator, const void *bytes, size_t size, wn_table **table,
                              wn_error *error);

/* Call this after destroying the contexts that use the table. */
void wn_table_close(wn_table *table);

/* The file that winnow export --format c writes defines these. */
extern const unsigned char wn_exported_table[];
extern const size_t wn_exported_table_size;

/* A context runs tuned in the first two of these. Later releases may add more in which it does not. */
typedef enum wn_table_state {
    WN_TABLE_OWN = 0,          /* it has a section for this device */
    WN_TABLE_NEAREST = 1,      /* another device's serves, whose architecture and instruction sets are the same */
    WN_TABLE_NONE = 2,         /* the context was given no table */
    WN_TABLE_INCOMPATIBLE = 3, /* no section can serve this device */
    WN_TABLE_UNREADABLE = 4,   /* the file is missing, or may not be read */
    WN_TABLE_DAMAGED = 5,      /* it is truncated or corrupt, or is no table */
    WN_TABLE_NEWER = 6,        /* a newer release wrote it, in a format that this one does not know */
} wn_table_state;

/* "own", "nearest" and so on; NULL for a value past the last. */
const char *wn_table_state_name(wn_table_state state);

typedef struct wn_table_status {
    wn_table_state state;
    const char *reason;             /* the same in a sentence, for a log */
    const char *device_id;          /* of the section in use, as winnow doctor shows it; NULL if none is */
    const char *device_name;        /* from winnow tune --device; NULL if it has none */
    size_t winners, lineups, rules; /* in that section, over all settings */
} wn_table_status;

#ifdef __cplusplus
}
#endif

#endif
