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
                          a->setting.resident - b->setting.resident,
                          (a->setting.gpu > b->setting.gpu) - (a->setting.gpu < b->setting.gpu),
                          strcmp(a->value, b->value)};
    for (size_t i = 0; i < WN_COUNT(orders); i++)
        if (orders[i])
            return orders[i];
    return 0;
}

static int compare_devices(const void *first, const void *second) {
    return strcmp(((const wn_device_rows *)first)->device.id, ((const wn_device_rows *)second)->device.id);
}

typedef struct writer {
    unsigned char *bytes;
    size_t field; /* where the next number goes */
    size_t text;  /* where the next text goes */
    wn_map texts; /* each is written once */
    bool refused;
} writer;

static void put_number(writer *out, uint64_t value, int width) {
    for (int i = 0; i < width; i++)
        out->bytes[out->field++] = (unsigned char)(value >> (8 * i));
}

static void put_text(writer *out, const char *text) {
    const size_t size = strlen(text) + 1;
    unsigned char *place = wn_map_get(&out->texts, text, size);
    if (!place) {
        place = memcpy(out->bytes + out->text, text, size);
        out->text += size;
        out->refused |= !wn_map_put(&out->texts, place, size, place);
    }
    put_number(out, (size_t)(place - out->bytes), 4);
}

static void put_section(writer *out, const wn_device_rows *given, size_t first_row) {
    const wn_device *device = &given->device;
    const char *const texts[] = {device->id, given->name ? given->name : "", device->architecture, device->cpu,
                                 device->board};
    for (size_t i = 0; i < WN_COUNT(texts); i++)
        put_text(out, texts[i]);
    put_number(out, device->features, 4);
    for (size_t level = 0; level < WN_COUNT(device->cache_bytes); level++)
        put_number(out, (uint64_t)wn_min(wn_max(device->cache_bytes[level], 0), UINT32_MAX), 4);
    put_number(out, (uint64_t)wn_max(device->top_mhz, 0), 4);
    put_number(out, first_row, 4);
    put_number(out, given->count, 4);
}

static void put_row(writer *out, const wn_table_row *row) {
    put_text(out, row->key);
    put_text(out, row->value);
    put_number(out, (uint64_t)row->setting.threads, 2);
    put_number(out, (uint64_t)row->setting.core_kind, 1);
    put_number(out, (uint64_t)row->setting.numerics, 1);
    put_number(out, row->setting.streamed, 1);
    put_number(out, row->setting.paced, 1);
    put_number(out, row->kind, 1);
    put_number(out, row->setting.resident, 1);
    put_number(out, row->setting.gpu, 4);
}

static void put_table(writer *out, const wn_device_rows *devices, size_t count) {
    size_t first_row = WN_TABLE_HEADER_BYTES + count * WN_TABLE_SECTION_BYTES;
    out->field = WN_TABLE_HEADER_BYTES;
    for (size_t i = 0; i < count; first_row += devices[i++].count * WN_TABLE_ROW_BYTES)
        put_section(out, &devices[i], first_row);
    for (const wn_device_rows *device = devices; device < devices + count; device++)
        for (size_t i = 0; i < device->count; i++)
            put_row(out, &device->rows[i]);
    memcpy(out->bytes, WN_TABLE_MAGIC, WN_TABLE_VERSION_AT);
    out->field = WN_TABLE_VERSION_AT;
    put_number(out, WN_TABLE_VERSION, 4);
    put_number(out, out->text, 4);
    put_number(out, count, 4);
    put_number(out, wn_table_checksum(out->bytes, out->text), 8);
}

wn_status wn_table_write(const wn_allocator *allocator, wn_device_rows *devices, size_t count, void **bytes,
                         size_t *size, wn_error *error) {
    uint64_t numbers = WN_TABLE_HEADER_BYTES, texts = 0;
    if (count)
        qsort(devices, count, sizeof *devices, compare_devices);
    for (const wn_device_rows *device = devices; device < devices + count; device++) {
        if (device->count)
            qsort(device->rows, device->count, sizeof *device->rows, compare_rows);
        numbers += WN_TABLE_SECTION_BYTES + (uint64_t)device->count * WN_TABLE_ROW_BYTES;
        texts += sizeof device->device + (device->name ? strlen(device->name) : 0) + 1;
        for (size_t i = 0; i < device->count; i++)
            texts += strlen(device->rows[i].key) + strlen(device->rows[i].value) + 2;
    }
    if (numbers + texts > UINT32_MAX)
        return wn_fail(error, WN_ERROR_UNSUPPORTED, "the rows do not fit a table, which holds 4 GiB");
    writer out = {wn_allocate(allocator, (size_t)(numbers + texts)), .text = (size_t)numbers, {allocator}};
    if (!out.bytes)
        return wn_out_of_memory(error);
    put_table(&out, devices, count);
    wn_map_release(&out.texts);
    if (out.refused) {
        wn_release(allocator, out.bytes);
        return wn_out_of_memory(error);
    }
    *bytes = out.bytes;
    *size = out.text;
    return WN_OK;
}

wn_status wn_table_of(const wn_allocator *allocator, wn_device_rows device, wn_table **table, wn_error *error) {
    void *bytes;
    size_t size;
    WN_TRY(wn_table_write(allocator, &device, 1, &bytes, &size, error));
    return wn_table_adopt(allocator, bytes, size, table, error);
}

static bool section_holds(const wn_section *section, const wn_device_rows *given) {
    bool same = section->count == given->count && strcmp(section->name, given->name ? given->name : "") == 0;
    for (size_t i = 0; same && i < given->count; i++) {
        const wn_table_row row = wn_section_row(section, i);
        const wn_row_range found = wn_section_rows(section, given->rows[i].kind, given->rows[i].key);
        same = compare_rows(&row, &given->rows[i]) == 0 && found.begin <= i && i < found.end;
    }
    return same;
}

bool wn_table_holds(const wn_table *table, const wn_device_rows *devices, size_t count) {
    bool same = table->state == WN_TABLE_OWN && table->section_count == count;
    for (size_t i = 0; same && i < count; i++) {
        const wn_section section = wn_table_section_for(table, &devices[i].device);
        same = section.state == WN_TABLE_OWN && section.index == i && section_holds(&section, &devices[i]);
    }
    return same;
}
