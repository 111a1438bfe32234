/* Laying out rows as the bytes that dispatch/table.h describes. */
#ifndef WN_DB_TABLE_WRITER_H
#define WN_DB_TABLE_WRITER_H

#include "dispatch/table.h"

/* Sorts the rows, so the bytes do not depend on their order. Give the bytes to wn_table_adopt, or to wn_release. */
wn_status wn_table_write(const wn_allocator *allocator, const char *device, wn_table_row *rows, size_t count,
                         void **bytes, size_t *size, wn_error *error);

#endif
