#include "db/sql.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

wn_status wn_sql_failure(const wn_db *db, wn_error *error) {
    const char *cause = sqlite3_errmsg(db->handle);
    if (sqlite3_extended_errcode(db->handle) == SQLITE_READONLY_ROLLBACK)
        return wn_fail(error, WN_ERROR_IO, "%s: a tuner was stopped while writing; run winnow tune again to recover it",
                       db->path);
    switch (sqlite3_errcode(db->handle)) {
    case SQLITE_NOMEM: return wn_out_of_memory(error);
    case SQLITE_BUSY:
        return wn_fail(error, WN_ERROR_IO, "%s: another process keeps the database locked; try again when it is done",
                       db->path);
    case SQLITE_CORRUPT:
    case SQLITE_NOTADB:
    case SQLITE_ERROR: /* our statements are fixed, so a table or a column is missing */
        return wn_fail(error, WN_ERROR_FORMAT, "%s: the database is damaged (%s); restore it, or tune into a new file",
                       db->path, cause);
    default: return wn_fail(error, WN_ERROR_IO, "%s: %s", db->path, cause);
    }
}

static int bind_value(sqlite3_stmt *statement, int index, const wn_sql_value *value) {
    char digits[17];
    switch (value->kind) {
    case WN_SQL_INT: return sqlite3_bind_int64(statement, index, value->integer);
    case WN_SQL_REAL: return isfinite(value->real) ? sqlite3_bind_double(statement, index, value->real) : SQLITE_OK;
    case WN_SQL_TEXT: return sqlite3_bind_text(statement, index, value->text, -1, SQLITE_STATIC);
    case WN_SQL_HASH:
        snprintf(digits, sizeof digits, "%016" PRIx64, value->hash);
        return sqlite3_bind_text(statement, index, sqlite3_mprintf("%s", digits), -1, sqlite3_free);
    }
    return SQLITE_MISUSE;
}

static wn_status step_through(wn_db *db, sqlite3_stmt *statement, wn_sql sql, wn_sql_row_function *visit, void *user,
                              wn_error *error) {
    for (size_t i = 0; i < sql.count; i++)
        if (bind_value(statement, (int)i + 1, &sql.values[i]) != SQLITE_OK)
            return wn_sql_failure(db, error);
    int code;
    while ((code = sqlite3_step(statement)) == SQLITE_ROW)
        if (visit && !visit(statement, user))
            return wn_out_of_memory(error);
    return code == SQLITE_DONE ? WN_OK : wn_sql_failure(db, error);
}

wn_status wn_sql_each(wn_db *db, wn_sql sql, wn_sql_row_function *visit, void *user, wn_error *error) {
    sqlite3_stmt *statement = NULL;
    if (sqlite3_prepare_v2(db->handle, sql.text, -1, &statement, NULL) != SQLITE_OK)
        return wn_sql_failure(db, error);
    const wn_status status = step_through(db, statement, sql, visit, user, error);
    sqlite3_finalize(statement);
    return status;
}

wn_status wn_sql_run(wn_db *db, wn_sql sql, wn_error *error) {
    return wn_sql_each(db, sql, NULL, NULL, error);
}

static bool take_int(sqlite3_stmt *row, void *result) {
    *(int64_t *)result = sqlite3_column_int64(row, 0);
    return true;
}

wn_status wn_sql_int(wn_db *db, wn_sql sql, int64_t *result, wn_error *error) {
    *result = 0;
    return wn_sql_each(db, sql, take_int, result, error);
}

wn_status wn_sql_script(wn_db *db, const char *script, wn_error *error) {
    return sqlite3_exec(db->handle, script, NULL, NULL, NULL) == SQLITE_OK ? WN_OK : wn_sql_failure(db, error);
}

wn_status wn_sql_finish(wn_db *db, wn_status status, wn_error *error) {
    if (status == WN_OK)
        status = wn_sql_script(db, "COMMIT", error);
    if (status != WN_OK)
        sqlite3_exec(db->handle, "ROLLBACK", NULL, NULL, NULL);
    return status;
}

double wn_sql_real(sqlite3_stmt *row, int column) {
    return sqlite3_column_type(row, column) == SQLITE_NULL ? NAN : sqlite3_column_double(row, column);
}

uint64_t wn_sql_hash(sqlite3_stmt *row, int column) {
    const char *digits = (const char *)sqlite3_column_text(row, column);
    return digits ? strtoull(digits, NULL, 16) : 0;
}

bool wn_sql_text(sqlite3_stmt *row, int column, wn_pool *pool, const char **text) {
    *text = NULL;
    if (sqlite3_column_type(row, column) == SQLITE_NULL)
        return true;
    const char *stored = (const char *)sqlite3_column_text(row, column);
    *text = stored ? wn_pool_copy(pool, stored, strlen(stored)) : NULL;
    return *text != NULL;
}
