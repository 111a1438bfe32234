/* Laying out rows as the bytes that docs/table.md describes. */
#ifndef WN_DB_TABLE_WRITER_H
#define WN_DB_TABLE_WRITER_H

#include "dispatch/table.h"

/* What becomes one section. */
typedef struct wn_device_rows {
    wn_device device;
    const char *name; /* or NULL */
    wn_table_row *rows;
    size_t count;
} wn_device_rows;

/* Sorts the devices and their rows, so the bytes do not depend on their order. Give the bytes to wn_table_adopt, or to
 * wn_release. */
wn_status wn_table_write(const wn_allocator *allocator, wn_device_rows *devices, size_t count, void **bytes,
                         size_t *size, wn_error *error);

/* A table in memory, of one device. */
wn_status wn_table_of(const wn_allocator *allocator, wn_device_rows device, wn_table **table, wn_error *error);

/* Whether a table holds exactly what was written, and a search finds each row. */
bool wn_table_holds(const wn_table *table, const wn_device_rows *devices, size_t count);

#endif
