/* Gathering the rows of a table from a database. */
#ifndef WN_DB_LOAD_TABLE_H
#define WN_DB_LOAD_TABLE_H

#include "db/ids.h"
#include "db/table_writer.h"

typedef struct wn_row_list {
    wn_table_row *items;
    size_t count, capacity;
    wn_pool texts;
} wn_row_list;

/* Adds the rows of a query whose columns are a key, a value and WN_SETTING_COLUMNS. A row with a setting that this
 * release cannot have is left out. */
wn_status wn_db_gather_rows(wn_db *db, wn_sql query, wn_row_kind kind, wn_row_list *rows, wn_error *error);

/* Each adds the device's rows of its kind. */
wn_status wn_db_lineup_rows(wn_db *db, const wn_device *device, wn_row_list *rows, wn_error *error);
wn_status wn_db_rule_rows(wn_db *db, const wn_device *device, wn_row_list *rows, wn_error *error);

/* All that a database has for a table. Start it as {.texts.allocator = allocator}, and release it either way. */
typedef struct wn_export {
    wn_device_rows *items;
    size_t count, capacity;
    wn_pool texts;
} wn_export;

/* Of the devices with these names or ids, or with none of all that have results; as of one moment. */
wn_status wn_db_export(wn_db *db, const char *const *names, size_t name_count, wn_export *all, wn_error *error);
void wn_export_release(wn_export *all);

#endif
