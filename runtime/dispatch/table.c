/* Opening and checking tables. */
#include "dispatch/table.h"

#include <string.h>

#include "core/checksum.h"

/* A section is twelve numbers, of which the first five are the offsets of texts. */
enum { ID, NAME, ARCHITECTURE, CPU, BOARD, FEATURES, CACHES, TOP_MHZ = CACHES + 3, FIRST_ROW, ROW_COUNT };

static size_t field_of(const unsigned char *bytes, size_t section, size_t field) {
    return wn_read_u32(bytes + WN_TABLE_HEADER_BYTES + section * WN_TABLE_SECTION_BYTES + field * sizeof(uint32_t));
}

uint64_t wn_table_checksum(const unsigned char *bytes, size_t size) {
    return wn_xxh64(wn_xxh64(0, bytes, WN_TABLE_CHECKSUM_AT), bytes + WN_TABLE_HEADER_BYTES,
                    size - WN_TABLE_HEADER_BYTES);
}

/* The last byte is 0, so any offset within the table is the start of a terminated text. */
static bool section_is_within(const unsigned char *bytes, size_t size, size_t section) {
    for (size_t field = ID; field <= BOARD; field++)
        if (field_of(bytes, section, field) >= size)
            return false;
    const size_t first = field_of(bytes, section, FIRST_ROW), count = field_of(bytes, section, ROW_COUNT);
    if (first > size || count > (size - first) / WN_TABLE_ROW_BYTES)
        return false;
    bool within = true;
    for (const unsigned char *row = bytes + first; row < bytes + first + count * WN_TABLE_ROW_BYTES;
         row += WN_TABLE_ROW_BYTES)
        within &= wn_read_u32(row) < size && wn_read_u32(row + sizeof(uint32_t)) < size;
    return within;
}

/* A checksum says nothing of a table that was made wrong. */
static bool is_well_formed(const unsigned char *bytes, size_t size) {
    const size_t sections = wn_read_u32(bytes + WN_TABLE_SECTIONS_AT);
    bool sound =
        (bytes[size - 1] == 0 || sections == 0) && sections <= (size - WN_TABLE_HEADER_BYTES) / WN_TABLE_SECTION_BYTES;
    for (size_t i = 0; sound && i < sections; i++)
        sound = section_is_within(bytes, size, i);
    return sound;
}

#define DAMAGED(...) wn_fail(defect, WN_ERROR_FORMAT, "the table is damaged: " __VA_ARGS__)

static wn_status check_bytes(const unsigned char *bytes, size_t size, wn_error *defect) {
    if (size < WN_TABLE_HEADER_BYTES)
        return DAMAGED("it is cut off after %zu bytes", size);
    if (memcmp(bytes, WN_TABLE_MAGIC, WN_TABLE_VERSION_AT) != 0)
        return wn_fail(defect, WN_ERROR_FORMAT, "%s",
                       memcmp(bytes, "SQLite", 6) == 0 ? "this is a database; winnow export makes a table of it"
                                                       : "the table is damaged, or this is no Winnow table");
    if (wn_read_u32(bytes + WN_TABLE_SIZE_AT) != size)
        return DAMAGED("it has %zu bytes, and its header says %u", size,
                       (unsigned)wn_read_u32(bytes + WN_TABLE_SIZE_AT));
    if (wn_read_u64(bytes + WN_TABLE_CHECKSUM_AT) != wn_table_checksum(bytes, size))
        return DAMAGED("its checksum is wrong");
    const unsigned version = wn_read_u32(bytes + WN_TABLE_VERSION_AT);
    if (version > WN_TABLE_VERSION)
        return wn_fail(defect, WN_ERROR_UNSUPPORTED,
                       "the table is from a newer release: it has version %u, and Winnow %s reads up to %d", version,
                       wn_version(), WN_TABLE_VERSION);
    return version > 0 && is_well_formed(bytes, size) ? WN_OK : DAMAGED("it is not laid out as one");
}

/* What the table is to hold is released if this fails. */
static wn_status finish(wn_table *made, wn_status found, const wn_error *defect, wn_table **table, wn_error *error) {
    const char *words = found == WN_OK ? "" : defect->message;
    made->state = found == WN_OK             ? WN_TABLE_OWN
                  : !made->bytes             ? WN_TABLE_UNREADABLE
                  : found == WN_ERROR_FORMAT ? WN_TABLE_DAMAGED
                                             : WN_TABLE_NEWER;
    made->section_count = found == WN_OK ? wn_read_u32(made->bytes + WN_TABLE_SECTIONS_AT) : 0;
    *table = wn_allocate(&made->allocator, sizeof **table + strlen(words) + 1);
    if (!*table) {
        wn_platform_unmap(&made->mapping);
        wn_release(&made->allocator, made->owned);
        return wn_out_of_memory(error);
    }
    **table = *made;
    memcpy((*table)->defect, words, strlen(words) + 1);
    return WN_OK;
}

wn_status wn_table_open(const wn_allocator *allocator, const char *path, wn_table **table, wn_error *error) {
    if (table)
        *table = NULL;
    if (!path || !table)
        return wn_fail(error, WN_ERROR_ARGUMENT, "wn_table_open: the path or table is NULL");
    wn_table made = {0};
    WN_TRY(wn_allocator_resolve(allocator, &made.allocator, error));
    wn_error defect;
    wn_status found = wn_platform_map(path, &made.mapping, &defect);
    made.bytes = made.mapping.data;
    if (found == WN_OK && (found = check_bytes(made.bytes, made.mapping.size, &defect)) != WN_OK)
        wn_error_prefix(&defect, "%s", path);
    return finish(&made, found, &defect, table, error);
}

static wn_status open_bytes(const wn_allocator *allocator, const void *bytes, size_t size, void *owned,
                            wn_table **table, wn_error *error) {
    if (table)
        *table = NULL;
    if ((!bytes && size > 0) || !table)
        return wn_fail(error, WN_ERROR_ARGUMENT, "wn_table_open_bytes: the bytes or table is NULL");
    wn_table made = {.bytes = bytes ? bytes : "", .owned = owned};
    WN_TRY(wn_allocator_resolve(allocator, &made.allocator, error));
    wn_error defect;
    return finish(&made, check_bytes(made.bytes, size, &defect), &defect, table, error);
}

wn_status wn_table_open_bytes(const wn_allocator *allocator, const void *bytes, size_t size, wn_table **table,
                              wn_error *error) {
    return open_bytes(allocator, bytes, size, NULL, table, error);
}

wn_status wn_table_adopt(const wn_allocator *allocator, void *bytes, size_t size, wn_table **table, wn_error *error) {
    return open_bytes(allocator, bytes, size, bytes, table, error);
}

void wn_table_close(wn_table *table) {
    if (!table)
        return;
    const wn_allocator allocator = table->allocator;
    wn_platform_unmap(&table->mapping);
    wn_release(&allocator, table->owned);
    wn_release(&allocator, table);
}

static void copy_text(const wn_table *table, size_t section, size_t field, char *to, size_t capacity) {
    wn_text text = wn_text_over(to, capacity);
    wn_print(&text, "%s", (const char *)table->bytes + field_of(table->bytes, section, field));
}

wn_section wn_table_section(const wn_table *table, size_t index, wn_device *device) {
    const unsigned char *bytes = table->bytes;
    if (device) {
        *device = (wn_device){.features = field_of(bytes, index, FEATURES),
                              .top_mhz = (int)(field_of(bytes, index, TOP_MHZ) & INT32_MAX)};
        copy_text(table, index, ID, device->id, sizeof device->id);
        copy_text(table, index, ARCHITECTURE, device->architecture, sizeof device->architecture);
        copy_text(table, index, CPU, device->cpu, sizeof device->cpu);
        copy_text(table, index, BOARD, device->board, sizeof device->board);
        for (size_t level = 0; level < WN_COUNT(device->cache_bytes); level++)
            device->cache_bytes[level] = (int64_t)field_of(bytes, index, CACHES + level);
    }
    return (wn_section){bytes, bytes + field_of(bytes, index, FIRST_ROW), field_of(bytes, index, ROW_COUNT),
                        (const char *)bytes + field_of(bytes, index, NAME), .index = index};
}
