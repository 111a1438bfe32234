#include "db/lineups.h"
#include "db/devices.h"

#include "db/load_table.h"

static wn_status add_comparison(wn_db *db, const wn_comparison *c, const wn_db_ids *ids, wn_error *error) {
    return wn_sql_run(db,
                      SQL("INSERT INTO comparisons (run_id, setting_id, name, signature, method, default_us, tuned_us,"
                          " pairs, speedup, speedup_low, speedup_high, difference, outputs_match, recorded_at)"
                          " VALUES (?, ?, ?, ?, 'measured', ?, ?, ?, ?, ?, ?, ?, ?, " WN_SQL_NOW ")",
                          SQL_INT(ids->run), SQL_INT(ids->setting), SQL_TEXT(c->name), SQL_HASH(c->signature),
                          SQL_REAL(c->default_us), SQL_REAL(c->tuned_us), SQL_INT(c->speedup.pairs),
                          SQL_REAL(c->speedup.median), SQL_REAL(c->speedup.low), SQL_REAL(c->speedup.high),
                          SQL_REAL(c->difference), SQL_INT(c->outputs_match)),
                      error);
}

wn_status wn_db_add_comparison(wn_db *db, const wn_device *device, const wn_comparison *comparison, wn_error *error) {
    wn_db_ids ids;
    WN_TRY(wn_db_begin(db, device, &comparison->setting, &ids, error));
    return wn_db_finish(db, add_comparison(db, comparison, &ids, error), &ids, error);
}

static const char comparison_query[] =
    "SELECT c.default_us, c.tuned_us, c.difference, c.pairs, c.speedup, c.speedup_low, c.speedup_high"
    " FROM comparisons c JOIN runs r ON r.id = c.run_id JOIN devices d ON d.id = r.device_id"
    " JOIN settings s ON s.id = c.setting_id WHERE d.identity = ? AND c.signature = ? AND c.outputs_match"
    " AND " WN_SETTING_IS " ORDER BY c.recorded_at DESC LIMIT 1";

static bool read_comparison(sqlite3_stmt *row, void *user) {
    wn_comparison *comparison = user;
    comparison->default_us = wn_sql_real(row, 0);
    comparison->tuned_us = wn_sql_real(row, 1);
    comparison->difference = wn_sql_real(row, 2);
    comparison->speedup = wn_sql_ratio(row, 3);
    comparison->outputs_match = true;
    return true;
}

wn_status wn_db_find_comparison(wn_db *db, const wn_device *device, wn_comparison *comparison, bool *found,
                                wn_error *error) {
    comparison->outputs_match = false;
    const wn_status status = wn_sql_each(db,
                                         SQL(comparison_query, SQL_DEVICE(db, device), SQL_HASH(comparison->signature),
                                             SQL_SETTING(&comparison->setting)),
                                         read_comparison, comparison, error);
    *found = comparison->outputs_match;
    return status;
}

wn_status wn_db_lineup_rows(wn_db *db, const wn_device *device, wn_row_list *rows, wn_error *error) {
    (void)db, (void)device, (void)rows, (void)error;
    return WN_OK;
}
