/* Tables of winners. A table is one block of bytes with no pointers, little-endian, used in place:
 *
 *   header   "WNTB", then u32 version, u32 size in bytes, u32 row count, u32 offset of the device's id
 *   rows     u32 offset of the key, u32 offset of the choice, u16 threads, u8 core kind, i8 numerics, u8 streamed,
 *            3 bytes of 0; sorted by key as strcmp orders them
 *   texts    each ends with a 0 byte, and so does the table
 *
 * Offsets count from the start of the table. */
#ifndef WN_DISPATCH_TABLE_H
#define WN_DISPATCH_TABLE_H

#include "dispatch/context.h"

#define WN_TABLE_MAGIC "WNTB"
#define WN_TABLE_VERSION 1
#define WN_TABLE_HEADER_BYTES 20
#define WN_TABLE_ROW_BYTES 16

typedef struct wn_table_row {
    const char *key;
    const char *choice;
    wn_setting setting;
} wn_table_row;

/* Checks the bytes and makes a table of them. They came from `allocator`, and are the table's from now on, even if this
 * fails. */
wn_status wn_table_adopt(const wn_allocator *allocator, void *bytes, size_t size, wn_table **table, wn_error *error);

const char *wn_table_device(const wn_table *table);

/* The key's winner in the nearest setting whose numerics are no looser. False if there is none. */
bool wn_table_find(const wn_table *table, const char *key, const wn_setting *setting, wn_table_row *row);

#endif
