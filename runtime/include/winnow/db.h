/* Reading winners from the tuner's database. Link libwinnow-db. */
#ifndef WINNOW_DB_H
#define WINNOW_DB_H

#include <winnow/context.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Builds a table of this device's winners; it is empty if the database has none for it. The file is only read, except
 * to undo a commit that a killed tuner left half done, and is closed again before this returns.
 * Close the table with wn_table_close. */
wn_status wn_db_load_table(const wn_allocator *allocator, const char *path, wn_table **table, wn_error *error);

#ifdef __cplusplus
}
#endif

#endif
