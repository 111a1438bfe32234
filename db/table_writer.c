#include "db/table_writer.h"

#include <stdlib.h>
#include <string.h>

static int compare_rows(const void *first, const void *second) {
    const wn_table_row *a = first, *b = second;
    const int orders[] = {(int)a->kind - (int)b->kind,
                          strcmp(a->key, b->key),
                          a->setting.threads - b->setting.threads,
                          a->setting.core_kind - b->setting.core_kind,
                          a->setting.numerics - b->setting.numerics,
                          a->setting.streamed - b->setting.streamed,
                          a->setting.paced - b->setting.paced,
                          strcmp(a->value, b->value)};
    for (size_t i = 0; i < WN_COUNT(orders); i++)
        if (orders[i])
            return orders[i];
    return 0;
}

typedef struct writer {
    unsigned char *bytes;
    size_t field; /* where the next number goes */
    size_t text;  /* where the next text goes */
} writer;

static void put_number(writer *out, uint32_t value, int width) {
    for (int i = 0; i < width; i++)
        out->bytes[out->field++] = (unsigned char)(value >> (8 * i));
}

static void put_text(writer *out, const char *text) {
    const size_t size = strlen(text) + 1;
    put_number(out, (uint32_t)out->text, 4);
    memcpy(out->bytes + out->text, text, size);
    out->text += size;
}

static void put_row(writer *out, const wn_table_row *row) {
    put_text(out, row->key);
    put_text(out, row->value);
    put_number(out, (uint32_t)row->setting.threads, 2);
    put_number(out, (uint32_t)row->setting.core_kind, 1);
    put_number(out, (uint32_t)row->setting.numerics, 1);
    put_number(out, row->setting.streamed, 1);
    put_number(out, row->setting.paced, 1);
    put_number(out, row->kind, 1);
    put_number(out, 0, 1);
}

wn_status wn_table_write(const wn_allocator *allocator, const char *device, wn_table_row *rows, size_t count,
                         void **bytes, size_t *size, wn_error *error) {
    const uint64_t texts_at = WN_TABLE_HEADER_BYTES + (uint64_t)count * WN_TABLE_ROW_BYTES;
    uint64_t total = texts_at + strlen(device) + 1;
    for (size_t i = 0; i < count; i++)
        total += strlen(rows[i].key) + strlen(rows[i].value) + 2;
    if (total > UINT32_MAX)
        return wn_fail(error, WN_ERROR_UNSUPPORTED, "%zu rows do not fit a table, which holds 4 GiB", count);
    const size_t magic_size = sizeof WN_TABLE_MAGIC - 1;
    writer out = {wn_allocate(allocator, (size_t)total), magic_size, (size_t)texts_at};
    if (!out.bytes)
        return wn_out_of_memory(error);
    if (count)
        qsort(rows, count, sizeof *rows, compare_rows);
    memcpy(out.bytes, WN_TABLE_MAGIC, magic_size);
    put_number(&out, WN_TABLE_VERSION, 4);
    put_number(&out, (uint32_t)total, 4);
    put_number(&out, (uint32_t)count, 4);
    put_text(&out, device);
    for (size_t i = 0; i < count; i++)
        put_row(&out, &rows[i]);
    *bytes = out.bytes;
    *size = (size_t)total;
    return WN_OK;
}
