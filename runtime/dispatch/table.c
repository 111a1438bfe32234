#include "dispatch/table.h"

#include <math.h>
#include <string.h>

struct wn_table {
    wn_allocator allocator;
    unsigned char *bytes;
    size_t row_count;
};

enum { VERSION_AT = 4, SIZE_AT = 8, ROW_COUNT_AT = 12, DEVICE_AT = 16 };
enum {
    KEY_AT = 0,
    VALUE_AT = 4,
    THREADS_AT = 8,
    CORE_KIND_AT = 10,
    NUMERICS_AT = 11,
    STREAMED_AT = 12,
    PACED_AT = 13,
    KIND_AT = 14
};

static uint32_t read_u32(const unsigned char *at) {
    return (uint32_t)at[0] | (uint32_t)at[1] << 8 | (uint32_t)at[2] << 16 | (uint32_t)at[3] << 24;
}

static const unsigned char *row_bytes(const unsigned char *bytes, size_t index) {
    return bytes + WN_TABLE_HEADER_BYTES + index * WN_TABLE_ROW_BYTES;
}

wn_table_row wn_table_row_at(const wn_table *table, size_t index) {
    const unsigned char *row = row_bytes(table->bytes, index);
    return (wn_table_row){
        .key = (const char *)table->bytes + read_u32(row + KEY_AT),
        .value = (const char *)table->bytes + read_u32(row + VALUE_AT),
        .setting = {.threads = row[THREADS_AT] | row[THREADS_AT + 1] << 8,
                    .core_kind = row[CORE_KIND_AT],
                    .numerics = (wn_numerics)((row[NUMERICS_AT] ^ 0x80) - 0x80),
                    .streamed = row[STREAMED_AT] != 0,
                    .paced = row[PACED_AT] != 0},
        .kind = (wn_row_kind)row[KIND_AT],
    };
}

/* The last byte is 0, so any offset within the table is the start of a terminated text. */
static wn_status check_bytes(const unsigned char *bytes, size_t size, wn_error *error) {
    if (size < WN_TABLE_HEADER_BYTES || memcmp(bytes, WN_TABLE_MAGIC, VERSION_AT) != 0)
        return wn_fail(error, WN_ERROR_FORMAT, "this is no Winnow table");
    if (read_u32(bytes + VERSION_AT) != WN_TABLE_VERSION)
        return wn_fail(error, WN_ERROR_UNSUPPORTED, "the table has version %u, but this release reads version %d",
                       (unsigned)read_u32(bytes + VERSION_AT), WN_TABLE_VERSION);
    const size_t rows = read_u32(bytes + ROW_COUNT_AT);
    bool sound = read_u32(bytes + SIZE_AT) == size && bytes[size - 1] == 0 && read_u32(bytes + DEVICE_AT) < size &&
                 rows <= (size - WN_TABLE_HEADER_BYTES) / WN_TABLE_ROW_BYTES;
    for (size_t i = 0; sound && i < rows; i++)
        sound = read_u32(row_bytes(bytes, i) + KEY_AT) < size && read_u32(row_bytes(bytes, i) + VALUE_AT) < size;
    return sound ? WN_OK : wn_fail(error, WN_ERROR_FORMAT, "the table is truncated or damaged");
}

wn_status wn_table_adopt(const wn_allocator *allocator, void *bytes, size_t size, wn_table **table, wn_error *error) {
    *table = NULL;
    wn_table adopted = {.bytes = bytes};
    WN_TRY(wn_allocator_resolve(allocator, &adopted.allocator, error));
    wn_status status = check_bytes(bytes, size, error);
    if (status == WN_OK) {
        adopted.row_count = read_u32(adopted.bytes + ROW_COUNT_AT);
        *table = wn_allocate(&adopted.allocator, sizeof **table);
        if (*table) {
            **table = adopted;
            return WN_OK;
        }
        status = wn_out_of_memory(error);
    }
    wn_release(&adopted.allocator, bytes);
    return status;
}

void wn_table_close(wn_table *table) {
    if (!table)
        return;
    const wn_allocator allocator = table->allocator;
    wn_release(&allocator, table->bytes);
    wn_release(&allocator, table);
}

const char *wn_table_device(const wn_table *table) {
    return (const char *)table->bytes + read_u32(table->bytes + DEVICE_AT);
}

/* Their rows come last. */
bool wn_table_has_faults(const wn_table *table) {
    return table->row_count && row_bytes(table->bytes, table->row_count - 1)[KIND_AT] >= WN_ROW_FAULT;
}

/* The kind of core matters most, since it is another CPU; then the thread count, as a ratio; then idle time, where
 * constants are, and stricter numerics. */
double wn_setting_distance(const wn_setting *stored, const wn_setting *wanted) {
    if (stored->numerics > wanted->numerics)
        return INFINITY;
    const double ratio =
        (double)wn_max(stored->threads, wanted->threads) / (double)wn_max(wn_min(stored->threads, wanted->threads), 1);
    const double far = ratio - 1 + WN_MAX_THREADS * (stored->core_kind != wanted->core_kind);
    return far * 16 * WN_MAX_THREADS + 8 * (stored->paced != wanted->paced) +
           4 * (stored->streamed != wanted->streamed) + (wanted->numerics - stored->numerics);
}

/* The first row that is not before the key, or with `past` the first that is after it. */
static size_t bound_of(const wn_table *table, wn_row_kind kind, const char *key, bool past) {
    size_t low = 0, high = table->row_count;
    while (low < high) {
        const size_t middle = low + (high - low) / 2;
        const wn_table_row row = wn_table_row_at(table, middle);
        const int order = row.kind != kind ? (int)row.kind - (int)kind : strcmp(row.key, key);
        if (order < past)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

wn_row_range wn_table_rows(const wn_table *table, wn_row_kind kind, const char *key) {
    return (wn_row_range){bound_of(table, kind, key, false), bound_of(table, kind, key, true)};
}

bool wn_table_find(const wn_table *table, wn_row_kind kind, const char *key, const wn_setting *setting,
                   wn_table_row *row) {
    const wn_row_range rows = wn_table_rows(table, kind, key);
    double nearest = INFINITY;
    for (size_t i = rows.begin; i < rows.end; i++) {
        const wn_table_row candidate = wn_table_row_at(table, i);
        const double distance = wn_setting_distance(&candidate.setting, setting);
        if (distance < nearest) {
            *row = candidate;
            nearest = distance;
        }
    }
    return nearest < INFINITY;
}
