#include "formats/flatbuffer.h"

#include <string.h>

static void note(wn_flat_file *file, wn_damage damage) {
    if (file->damage == WN_INTACT)
        file->damage = damage;
}

static bool holds(wn_flat_file *file, uint64_t at, uint64_t size) {
    if (at <= file->bytes.size && size <= file->bytes.size - at)
        return true;
    note(file, WN_CUT_SHORT);
    return false;
}

static uint64_t read_uint(wn_flat_file *file, uint64_t at, size_t width) {
    uint64_t value = 0;
    if (holds(file, at, width))
        for (size_t i = 0; i < width; i++)
            value |= (uint64_t)(unsigned char)file->bytes.data[at + i] << (8 * i);
    return value;
}

static int64_t as_int(uint64_t bits, size_t width) {
    const uint64_t sign = (uint64_t)1 << (8 * width - 1);
    return (int64_t)((bits ^ sign) - sign);
}

static double as_float(uint64_t bits, size_t width) {
    const union {
        uint32_t bits;
        float value;
    } narrow = {(uint32_t)bits};
    const union {
        uint64_t bits;
        double value;
    } wide = {bits};
    return width == sizeof(float) ? (double)narrow.value : wide.value;
}

/* Where the offset stored at `at` leads. Tables and vectors both start with four bytes. */
static size_t follow(wn_flat_file *file, size_t at) {
    const uint64_t offset = read_uint(file, at, WN_FLAT_OFFSET);
    if (offset == 0)
        note(file, WN_MALFORMED);
    return offset != 0 && holds(file, at + offset, 4) ? at + (size_t)offset : 0;
}

/* A table starts with the distance back to its directory: two sizes, then 16 bits for each field's place. */
static size_t field_place(wn_flat_table table, int field) {
    if (table.at == 0)
        return 0;
    const int64_t directory = (int64_t)table.at - as_int(read_uint(table.file, table.at, 4), 4);
    if (directory < 0) {
        note(table.file, WN_MALFORMED);
        return 0;
    }
    const uint64_t entry = 4 + 2 * (uint64_t)field;
    if (entry + 2 > read_uint(table.file, (uint64_t)directory, 2))
        return 0;
    const size_t offset = (size_t)read_uint(table.file, (uint64_t)directory + entry, 2);
    return offset ? table.at + offset : 0;
}

static wn_flat_vector vector_behind(wn_flat_file *file, size_t place, size_t width) {
    const size_t at = place ? follow(file, place) : 0;
    const uint64_t count = at ? read_uint(file, at, 4) : 0;
    if (count == 0 || !holds(file, at + 4, count * width))
        return (wn_flat_vector){file, 0, 0, width};
    return (wn_flat_vector){file, at + 4, (size_t)count, width};
}

static size_t element_place(wn_flat_vector vector, size_t index) {
    if (index < vector.count)
        return vector.at + index * vector.width;
    note(vector.file, WN_MALFORMED);
    return 0;
}

static wn_bytes bytes_behind(wn_flat_file *file, size_t place) {
    const wn_flat_vector vector = vector_behind(file, place, 1);
    return wn_flat_range(file, vector.at, vector.count);
}

bool wn_flat_is(wn_bytes bytes, const char *identifier) {
    return bytes.size >= 8 && memcmp(bytes.data + 4, identifier, 4) == 0;
}

wn_flat_table wn_flat_root(wn_flat_file *file) {
    return (wn_flat_table){file, follow(file, 0)};
}

bool wn_flat_has(wn_flat_table table, int field) {
    return field_place(table, field) != 0;
}

uint64_t wn_flat_uint(wn_flat_table table, int field, size_t width, uint64_t otherwise) {
    const size_t place = field_place(table, field);
    return place ? read_uint(table.file, place, width) : otherwise;
}

int64_t wn_flat_int(wn_flat_table table, int field, size_t width, int64_t otherwise) {
    const size_t place = field_place(table, field);
    return place ? as_int(read_uint(table.file, place, width), width) : otherwise;
}

double wn_flat_float(wn_flat_table table, int field, size_t width, double otherwise) {
    const size_t place = field_place(table, field);
    return place ? as_float(read_uint(table.file, place, width), width) : otherwise;
}

wn_flat_table wn_flat_child(wn_flat_table table, int field) {
    const size_t place = field_place(table, field);
    return (wn_flat_table){table.file, place ? follow(table.file, place) : 0};
}

wn_flat_vector wn_flat_list(wn_flat_table table, int field, size_t width) {
    return vector_behind(table.file, field_place(table, field), width);
}

wn_bytes wn_flat_bytes(wn_flat_table table, int field) {
    return bytes_behind(table.file, field_place(table, field));
}

uint64_t wn_flat_uint_at(wn_flat_vector vector, size_t index) {
    const size_t place = element_place(vector, index);
    return place ? read_uint(vector.file, place, vector.width) : 0;
}

int64_t wn_flat_int_at(wn_flat_vector vector, size_t index) {
    return as_int(wn_flat_uint_at(vector, index), vector.width);
}

double wn_flat_float_at(wn_flat_vector vector, size_t index) {
    return as_float(wn_flat_uint_at(vector, index), vector.width);
}

wn_flat_table wn_flat_child_at(wn_flat_vector vector, size_t index) {
    const size_t place = element_place(vector, index);
    return (wn_flat_table){vector.file, place ? follow(vector.file, place) : 0};
}

wn_bytes wn_flat_bytes_at(wn_flat_vector vector, size_t index) {
    return bytes_behind(vector.file, element_place(vector, index));
}

wn_bytes wn_flat_range(wn_flat_file *file, uint64_t offset, uint64_t size) {
    if (size == 0 || !holds(file, offset, size))
        return (wn_bytes){"", 0};
    return (wn_bytes){file->bytes.data + offset, (size_t)size};
}
