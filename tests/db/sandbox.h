/* A fresh working folder for each test, and ways to look at what is in it. */
#ifndef WN_TESTS_DB_SANDBOX_H
#define WN_TESTS_DB_SANDBOX_H

#include <stddef.h>
#include <stdint.h>

/* For a suite's .init and .fini. The working folder's parent is the test's too. */
void sandbox_enter(void);
void sandbox_leave(void);

/* A hash of the names, times and bytes of all that is under the working folder. */
uint64_t sandbox_state(void);

void write_file(const char *path, const void *bytes, size_t size);
void write_text(const char *path, const char *text);

/* Terminated, and valid until the test ends. `size` may be NULL. */
const char *read_file(const char *path, size_t *size);

/* Runs statements through SQLite alone, and gives the rows as "a|b\nc|d", with "NULL" for NULL. The text is valid until
 * the test ends. */
const char *query(const char *path, const char *statements);

#endif
