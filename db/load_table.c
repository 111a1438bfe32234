/* From a database's winners to a table. */
#include <winnow/db.h>

#include "db/sql.h"
#include "db/table_writer.h"

typedef struct row_list {
    wn_table_row *items;
    size_t count, capacity;
    wn_pool texts;
} row_list;

static const char winner_query[] =
    "SELECT p.key, m.choice, s.threads, s.core_kind, s.numerics, s.streamed"
    " FROM winners w JOIN devices d ON d.id = w.device_id JOIN problems p ON p.id = w.problem_id"
    " JOIN settings s ON s.id = w.setting_id JOIN measurements m ON m.id = w.measurement_id"
    " WHERE d.identity = ? AND m.outcome = 'passed' AND s.threads BETWEEN 1 AND ? AND s.core_kind BETWEEN 0 AND 255";

static bool read_winner(sqlite3_stmt *row, void *user) {
    row_list *rows = user;
    wn_table_row winner = {.setting = {.threads = sqlite3_column_int(row, 2),
                                       .core_kind = sqlite3_column_int(row, 3),
                                       .streamed = sqlite3_column_int(row, 5)}};
    if (!wn_sql_text(row, 0, &rows->texts, &winner.key) || !wn_sql_text(row, 1, &rows->texts, &winner.choice) ||
        !WN_GROW(rows->texts.allocator, rows))
        return false;
    const char *numerics = (const char *)sqlite3_column_text(row, 4);
    if (winner.key && winner.choice && wn_numerics_named(numerics, &winner.setting.numerics))
        rows->items[rows->count++] = winner;
    return true;
}

wn_status wn_db_make_table(wn_db *db, const wn_device *device, wn_table **table, wn_error *error) {
    row_list rows = {.texts = {.allocator = &db->allocator}};
    void *bytes = NULL;
    size_t size = 0;
    wn_status status =
        wn_sql_each(db, SQL(winner_query, SQL_TEXT(device->id), SQL_INT(WN_MAX_THREADS)), read_winner, &rows, error);
    if (status == WN_OK)
        status = wn_table_write(&db->allocator, device->id, rows.items, rows.count, &bytes, &size, error);
    wn_release(&db->allocator, rows.items);
    wn_pool_release(&rows.texts);
    return status == WN_OK ? wn_table_adopt(&db->allocator, bytes, size, table, error) : status;
}

wn_status wn_db_load_table(const wn_allocator *allocator, const char *path, wn_table **table, wn_error *error) {
    if (!table)
        return wn_fail(error, WN_ERROR_ARGUMENT, "wn_db_load_table: table is NULL");
    *table = NULL;
    wn_db *db;
    WN_TRY(wn_db_open(allocator, path, WN_DB_READ, &db, error));
    wn_device device;
    wn_device_detect(&device);
    const wn_status status = wn_db_make_table(db, &device, table, error);
    wn_db_close(db);
    return status;
}
