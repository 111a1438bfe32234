#include "core/error.h"

#include <string.h>

#include "core/text.h"

static void mark_if_cut(const wn_text *text) {
    static const char dots[] = "...";
    if (text->length >= text->capacity)
        memcpy(text->data + text->capacity - sizeof dots, dots, sizeof dots);
}

void wn_error_set(wn_error *error, wn_status status, const char *format, ...) {
    if (!error)
        return;
    error->status = status;
    wn_text text = wn_text_over(error->message, sizeof error->message);
    va_list arguments;
    va_start(arguments, format);
    wn_print_list(&text, format, arguments);
    va_end(arguments);
    mark_if_cut(&text);
}

void wn_error_prefix(wn_error *error, const char *format, ...) {
    if (!error)
        return;
    const wn_error inner = *error;
    wn_text text = wn_text_over(error->message, sizeof error->message);
    va_list arguments;
    va_start(arguments, format);
    wn_print_list(&text, format, arguments);
    va_end(arguments);
    wn_print(&text, ": %s", inner.message);
    mark_if_cut(&text);
}
