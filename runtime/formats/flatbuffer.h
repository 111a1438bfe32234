/* Reads FlatBuffers in place, at any alignment. Every access is checked against the file's end; one that fails sets
 * `damage` and gives a default, an absent table or an empty vector. So a reader asks for what it wants, and looks at
 * `damage` before it trusts the result or reports another error. Fields are numbered from 0 in the schema's order; a
 * union takes two numbers, its type and then its table. */
#ifndef WN_FORMATS_FLATBUFFER_H
#define WN_FORMATS_FLATBUFFER_H

#include "formats/wire.h"

/* Start one as {.bytes = bytes}. It must outlive its tables and vectors. */
typedef struct wn_flat_file {
    wn_bytes bytes;
    wn_damage damage;
} wn_flat_file;

/* `at` is 0 for an absent table, all of whose fields have their defaults. */
typedef struct wn_flat_table {
    wn_flat_file *file;
    size_t at;
} wn_flat_table;

/* All `count` elements lie within the file. */
typedef struct wn_flat_vector {
    wn_flat_file *file;
    size_t at;
    size_t count;
    size_t width;
} wn_flat_vector;

/* The width of a vector's elements if they are tables or strings. */
enum { WN_FLAT_OFFSET = 4 };

/* Whether the file carries these four letters as its identifier. */
bool wn_flat_is(wn_bytes bytes, const char *identifier);

wn_flat_table wn_flat_root(wn_flat_file *file);

bool wn_flat_has(wn_flat_table table, int field);

/* Scalars are `width` bytes wide: 1, 2, 4 or 8, and 4 or 8 for floats. */
uint64_t wn_flat_uint(wn_flat_table table, int field, size_t width, uint64_t otherwise);
int64_t wn_flat_int(wn_flat_table table, int field, size_t width, int64_t otherwise);
double wn_flat_float(wn_flat_table table, int field, size_t width, double otherwise);

wn_flat_table wn_flat_child(wn_flat_table table, int field);
wn_flat_vector wn_flat_list(wn_flat_table table, int field, size_t width);

/* A string without its terminator, or a vector of bytes. */
wn_bytes wn_flat_bytes(wn_flat_table table, int field);

/* An index past the end counts as damage, so one that the file itself gave needs no other check. */
uint64_t wn_flat_uint_at(wn_flat_vector vector, size_t index);
int64_t wn_flat_int_at(wn_flat_vector vector, size_t index);
double wn_flat_float_at(wn_flat_vector vector, size_t index);
wn_flat_table wn_flat_child_at(wn_flat_vector vector, size_t index);
wn_bytes wn_flat_bytes_at(wn_flat_vector vector, size_t index);

/* `size` bytes at `offset` from the file's start, for data that is stored past the tables. */
wn_bytes wn_flat_range(wn_flat_file *file, uint64_t offset, uint64_t size);

#endif
