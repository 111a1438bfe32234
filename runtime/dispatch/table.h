/* Tables of winners, lineups and rules. A table is one block of bytes with no pointers, little-endian, used in place:
 *
 *   header   "WNTB", then u32 version, u32 size in bytes, u32 row count, u32 offset of the device's id
 *   rows     u32 offset of the key, u32 offset of the value, u16 threads, u8 core kind, i8 numerics, u8 streamed,
 *            u8 paced, u8 kind, a byte of 0; sorted by kind, then by key as strcmp orders them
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

/* lineup.h, rules.h and faults.h say what their rows hold. */
typedef enum wn_row_kind {
    WN_ROW_WINNER, /* a problem's key, and its choice */
    WN_ROW_LINEUP,
    WN_ROW_RULE,
    WN_ROW_FAULT,
} wn_row_kind;

typedef struct wn_table_row {
    const char *key;
    const char *value;
    wn_setting setting;
    wn_row_kind kind;
} wn_table_row;

/* Checks the bytes and makes a table of them. They came from `allocator`, and are the table's from now on, even if this
 * fails. */
wn_status wn_table_adopt(const wn_allocator *allocator, void *bytes, size_t size, wn_table **table, wn_error *error);

const char *wn_table_device(const wn_table *table);

bool wn_table_has_faults(const wn_table *table);

/* The indices of rows, from begin up to but not including end. */
typedef struct wn_row_range {
    size_t begin, end;
} wn_row_range;

wn_row_range wn_table_rows(const wn_table *table, wn_row_kind kind, const char *key);
wn_table_row wn_table_row_at(const wn_table *table, size_t index);

/* 0 for the same setting, and more the less a row from `stored` says of `wanted`. Infinite if its numerics are looser.
 */
double wn_setting_distance(const wn_setting *stored, const wn_setting *wanted);

/* The key's row in the nearest setting. False if there is none. */
bool wn_table_find(const wn_table *table, wn_row_kind kind, const char *key, const wn_setting *setting,
                   wn_table_row *row);

#endif
