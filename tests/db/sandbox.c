#include "tests/db/sandbox.h"

#include <criterion/criterion.h>
#include <ftw.h>
#include <sqlite3.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/map.h"
#include "core/memory.h"
#include "core/platform.h"
#include "core/text.h"

static char root[4096];
static wn_pool kept;
static uint64_t state;

void sandbox_enter(void) {
    const char *temporary = getenv("TMPDIR");
    snprintf(root, sizeof root, "%s/winnow-test-XXXXXX", temporary && *temporary == '/' ? temporary : "/tmp");
    cr_assert(mkdtemp(root) && chdir(root) == 0 && mkdir("work", 0777) == 0 && chdir("work") == 0);
    kept.allocator = wn_platform_allocator();
    unsetenv("WINNOW_DB");
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place) {
    (void)status, (void)kind, (void)place;
    return remove(path);
}

void sandbox_leave(void) {
    nftw(root, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
    wn_pool_release(&kept);
}

static int hash_entry(const char *path, const struct stat *status, int kind, struct FTW *place) {
    (void)place;
    uint64_t hash = wn_hash(WN_HASH_SEED, path, strlen(path));
    if (kind == FTW_F) {
        size_t size;
        const char *bytes = read_file(path, &size);
        hash = wn_hash(wn_hash(hash, bytes, size), &status->st_mtim, sizeof status->st_mtim);
    }
    state += hash;
    return 0;
}

uint64_t sandbox_state(void) {
    state = 0;
    cr_assert_eq(nftw(".", hash_entry, 16, FTW_PHYS), 0);
    return state;
}

void write_file(const char *path, const void *bytes, size_t size) {
    FILE *file = fopen(path, "wb");
    cr_assert(file && fwrite(bytes, 1, size, file) == size && fclose(file) == 0, "cannot write %s", path);
}

void write_text(const char *path, const char *text) {
    write_file(path, text, strlen(text));
}

const char *read_file(const char *path, size_t *size) {
    wn_mapping file;
    wn_error error;
    cr_assert_eq(wn_platform_map(path, &file, &error), WN_OK, "%s", error.message);
    const char *bytes = wn_pool_copy(&kept, file.data, file.size);
    if (size)
        *size = file.size;
    wn_platform_unmap(&file);
    return bytes;
}

static int print_row(void *user, int count, char **values, char **names) {
    (void)names;
    wn_text *text = user;
    for (int i = 0; i < count; i++)
        wn_print(text, "%s%s", i ? "|" : text->length ? "\n" : "", values[i] ? values[i] : "NULL");
    return 0;
}

const char *query(const char *path, const char *statements) {
    enum { CAPACITY = 1 << 16 };
    wn_text text = wn_text_over(wn_pool_allocate(&kept, CAPACITY, 1), CAPACITY);
    sqlite3 *db;
    cr_assert_eq(sqlite3_open(path, &db), SQLITE_OK);
    cr_assert_eq(sqlite3_exec(db, statements, print_row, &text, NULL), SQLITE_OK, "%s", sqlite3_errmsg(db));
    sqlite3_close(db);
    return text.data;
}
