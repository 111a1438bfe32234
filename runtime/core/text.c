#include "core/text.h"

#include <math.h>
#include <string.h>

/* Scanning */

static bool is_digit(char c) {
    return c >= '0' && c <= '9';
}

bool wn_scan_literal(const char **cursor, const char *literal) {
    const size_t length = strlen(literal);
    if (strncmp(*cursor, literal, length) != 0)
        return false;
    *cursor += length;
    return true;
}

bool wn_is_word(const char *start, size_t length, const char *word) {
    return strlen(word) == length && memcmp(start, word, length) == 0;
}

static bool scan_minus(const char **cursor) {
    return !wn_scan_literal(cursor, "+") && wn_scan_literal(cursor, "-");
}

bool wn_scan_int(const char **cursor, int64_t *value) {
    const char *at = *cursor;
    const int sign = scan_minus(&at) ? -1 : 1;
    if (!is_digit(*at))
        return false;
    int64_t sum = 0;
    for (; is_digit(*at); at++)
        if (__builtin_mul_overflow(sum, 10, &sum) || __builtin_add_overflow(sum, sign * (*at - '0'), &sum))
            return false;
    *value = sum;
    *cursor = at;
    return true;
}

/* value * 10^exponent. f64 has so many more bits than f32 that the few roundings here do not show. */
static double scaled(double value, int64_t exponent) {
    double power = 1;
    for (int64_t i = wn_min(exponent < 0 ? -exponent : exponent, 300); i > 0; i--)
        power *= 10;
    return exponent < 0 ? value / power : value * power;
}

static bool scan_decimal(const char **cursor, double *value) {
    const char *at = *cursor;
    double digits = 0;
    int64_t exponent = 0;
    bool seen_digit = false, seen_point = false;
    for (; is_digit(*at) || (*at == '.' && !seen_point); at++) {
        if (*at == '.') {
            seen_point = true;
            continue;
        }
        seen_digit = true;
        if (digits < 1e18) {
            digits = digits * 10 + (*at - '0');
            exponent -= seen_point;
        } else {
            exponent += !seen_point;
        }
    }
    int64_t written = 0;
    if (!seen_digit || ((wn_scan_literal(&at, "e") || wn_scan_literal(&at, "E")) && !wn_scan_int(&at, &written)))
        return false;
    *value = scaled(digits, exponent + wn_max(-100000, wn_min(written, 100000)));
    *cursor = at;
    return true;
}

bool wn_scan_float(const char **cursor, float *value) {
    const char *at = *cursor;
    const bool minus = scan_minus(&at);
    double magnitude = INFINITY;
    if (wn_scan_literal(&at, "nan"))
        magnitude = NAN;
    else if (!wn_scan_literal(&at, "inf") && !scan_decimal(&at, &magnitude))
        return false;
    *value = (float)(minus ? -magnitude : magnitude);
    *cursor = at;
    return true;
}

/* Printing */

wn_text wn_text_over(char *data, size_t capacity) {
    if (data && capacity)
        data[0] = 0;
    return (wn_text){data, data ? capacity : 0, 0};
}

static void put(wn_text *text, char c) {
    if (text->length + 1 < text->capacity) {
        text->data[text->length] = c;
        text->data[text->length + 1] = 0;
    }
    text->length++;
}

static void put_string(wn_text *text, const char *string, size_t limit) {
    for (size_t i = 0; i < limit && string[i]; i++)
        put(text, string[i]);
}

static void put_unsigned(wn_text *text, uint64_t value, unsigned base, int width) {
    if (value >= base || width > 1)
        put_unsigned(text, value / base, base, width - 1);
    put(text, "0123456789abcdef"[value % base]);
}

static void put_signed(wn_text *text, int64_t value) {
    if (value < 0)
        put(text, '-');
    put_unsigned(text, value < 0 ? 0 - (uint64_t)value : (uint64_t)value, 10, 0);
}

/* Prints digits * 10^-decimals. */
static void put_fixed(wn_text *text, uint64_t digits, int decimals) {
    for (; decimals < 0; decimals++)
        digits *= 10;
    for (; decimals > 0 && digits % 10 == 0; decimals--)
        digits /= 10;
    const uint64_t unit = (uint64_t)scaled(1, decimals);
    put_unsigned(text, digits / unit, 10, 0);
    if (decimals > 0) {
        put(text, '.');
        put_unsigned(text, digits % unit, 10, decimals);
    }
}

static void put_float(wn_text *text, float value) {
    if (signbit(value) && !isnan(value)) {
        put(text, '-');
        value = -value;
    }
    if (!isfinite(value) || value == 0) {
        put_string(text, isnan(value) ? "nan" : value == 0 ? "0" : "inf", SIZE_MAX);
        return;
    }
    int exponent = 38, decimals = -1;
    while ((float)scaled(1, exponent) > value)
        exponent--;
    uint64_t digits;
    do {
        decimals++;
        digits = (uint64_t)llround(scaled(value, decimals - exponent));
    } while (decimals < 8 && (float)scaled((double)digits, exponent - decimals) != value);

    const bool plain = exponent >= -4 && exponent < 9;
    put_fixed(text, digits, plain ? decimals - exponent : decimals);
    if (!plain) {
        put(text, 'e');
        put_signed(text, exponent);
    }
}

typedef enum integer_width { PLAIN, LONG, LONG_LONG, SIZE } integer_width;

/* The arguments are wrapped because a va_list parameter cannot be passed on by address portably. */
typedef struct argument_list {
    va_list list;
} argument_list;

static uint64_t take_integer(argument_list *arguments, integer_width width, bool is_signed) {
    if (width == LONG_LONG)
        return va_arg(arguments->list, unsigned long long);
    if (width == SIZE)
        return va_arg(arguments->list, size_t);
    if (width == LONG)
        return is_signed ? (uint64_t)va_arg(arguments->list, long) : va_arg(arguments->list, unsigned long);
    return is_signed ? (uint64_t)va_arg(arguments->list, int) : va_arg(arguments->list, unsigned);
}

/* Prints the conversion that follows a % sign, and returns what comes after it. */
static const char *put_conversion(wn_text *text, const char *format, argument_list *arguments) {
    int64_t padding = 0;
    wn_scan_int(&format, &padding);
    const size_t limit = wn_scan_literal(&format, ".*") ? (size_t)va_arg(arguments->list, int) : SIZE_MAX;
    const integer_width width = wn_scan_literal(&format, "ll")  ? LONG_LONG
                                : wn_scan_literal(&format, "l") ? LONG
                                : wn_scan_literal(&format, "z") ? SIZE
                                                                : PLAIN;
    switch (*format) {
    case 0: return format;
    case 's': put_string(text, va_arg(arguments->list, const char *), limit); break;
    case 'c': put(text, (char)va_arg(arguments->list, int)); break;
    case 'd': put_signed(text, (int64_t)take_integer(arguments, width, true)); break;
    case 'u': put_unsigned(text, take_integer(arguments, width, false), 10, 0); break;
    case 'x': put_unsigned(text, take_integer(arguments, width, false), 16, (int)padding); break;
    case 'g': put_float(text, (float)va_arg(arguments->list, double)); break;
    default: put(text, *format);
    }
    return format + 1;
}

void wn_print_list(wn_text *text, const char *format, va_list arguments) {
    argument_list rest;
    va_copy(rest.list, arguments);
    while (*format) {
        if (*format == '%')
            format = put_conversion(text, format + 1, &rest);
        else
            put(text, *format++);
    }
    va_end(rest.list);
}

void wn_print(wn_text *text, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    wn_print_list(text, format, arguments);
    va_end(arguments);
}

void wn_print_ints(wn_text *text, const int64_t *values, int count) {
    for (int i = 0; i < count; i++) {
        if (i)
            put(text, ',');
        put_signed(text, values[i]);
    }
}
