/* Gathering the rows of a table from a database. */
#ifndef WN_DB_LOAD_TABLE_H
#define WN_DB_LOAD_TABLE_H

#include "db/ids.h"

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

#endif
