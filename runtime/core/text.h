/* Printing and parsing that need no stdio and ignore the locale. */
#ifndef WN_CORE_TEXT_H
#define WN_CORE_TEXT_H

#include <stdarg.h>

#include "core/common.h"

/* Appends to a fixed buffer, which is always terminated. length keeps counting past the capacity. */
typedef struct wn_text {
    char *data;
    size_t capacity;
    size_t length;
} wn_text;

wn_text wn_text_over(char *data, size_t capacity);

/* Knows %s, %.*s, %c, %d, %u and %x (the last three with l, ll or z; %x with a zero-padded width), %% and %g. %g prints
 * the shortest digits that give back the same f32. */
WN_PRINTF(2, 3) void wn_print(wn_text *text, const char *format, ...);
WN_PRINTF(2, 0) void wn_print_list(wn_text *text, const char *format, va_list arguments);

/* Prints "1,2,3". */
void wn_print_ints(wn_text *text, const int64_t *values, int count);

/* Each reads a number at *cursor and moves past it, or returns false and leaves the cursor. */
bool wn_scan_int(const char **cursor, int64_t *value);
bool wn_scan_float(const char **cursor, float *value);

/* Moves past `literal` if the text starts with it. */
bool wn_scan_literal(const char **cursor, const char *literal);

/* Whether the `length` bytes at `start` are exactly `word`. */
bool wn_is_word(const char *start, size_t length, const char *word);

#endif
