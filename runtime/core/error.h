/* Filling in a wn_error, which may always be NULL. Formats are those of wn_print. */
#ifndef WN_CORE_ERROR_H
#define WN_CORE_ERROR_H

#include "core/common.h"

WN_PRINTF(3, 4) void wn_error_set(wn_error *error, wn_status status, const char *format, ...);

/* Puts "prefix: " before the message. */
WN_PRINTF(2, 3) void wn_error_prefix(wn_error *error, const char *format, ...);

/* Sets the error and is its status. A macro, so that compilers and analysers see which status comes back. */
#define wn_fail(error, status, ...) (wn_error_set(error, status, __VA_ARGS__), (status))

#define wn_out_of_memory(error) wn_fail(error, WN_ERROR_MEMORY, "out of memory")

#endif
