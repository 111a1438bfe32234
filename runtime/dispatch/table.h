/* A table is one block of bytes with no pointers, used in place. docs/table.md gives its layout. */
#ifndef WN_DISPATCH_TABLE_H
#define WN_DISPATCH_TABLE_H

#include "core/platform.h"
#include "dispatch/context.h"

#define WN_TABLE_MAGIC "WNTB"
#define WN_TABLE_VERSION 1

/* The header has this form in every version, so that damage is never taken for a newer release. */
enum {
    WN_TABLE_VERSION_AT = 4,
    WN_TABLE_SIZE_AT = 8,
    WN_TABLE_SECTIONS_AT = 12,
    WN_TABLE_CHECKSUM_AT = 16,
    WN_TABLE_HEADER_BYTES = 24,
    WN_TABLE_SECTION_BYTES = 48,
};

struct wn_table {
    wn_allocator allocator;
    const unsigned char *bytes;
    size_t section_count;
    wn_table_state state; /* WN_TABLE_OWN if it is sound */
    wn_mapping mapping;
    void *owned;
    char defect[]; /* says what is wrong with one that is not */
};

/* Of all but its own place in the header. */
uint64_t wn_table_checksum(const unsigned char *bytes, size_t size);

/* As wn_table_open_bytes, for bytes that came from `allocator`. They are the table's from now on, even if this fails.
 */
wn_status wn_table_adopt(const wn_allocator *allocator, void *bytes, size_t size, wn_table **table, wn_error *error);

/* `device` may be NULL. */
wn_section wn_table_section(const wn_table *table, size_t index, wn_device *device);

/* The device's own section, or else the nearest that can serve it, or else one with no rows that says why. `table` may
 * be NULL. */
wn_section wn_table_section_for(const wn_table *table, const wn_device *device);

/* The status of a context that has this section. Its reason is in the pool; false if memory is refused. */
bool wn_table_report(const wn_table *table, const wn_section *section, const wn_device *device, wn_pool *pool,
                     wn_table_status *status);

#endif
