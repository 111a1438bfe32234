/* What a device is: its CPU model, instruction sets and caches, with its board and top frequency where they are known,
 * and never its host name. */
#ifndef WN_CORE_DEVICE_H
#define WN_CORE_DEVICE_H

#include <winnow/variant.h>

#include "core/text.h"

/* Describes the machine that this runs on. */
void wn_device_detect(wn_device *device);

/* The largest cache, or a modest guess where none is known. */
int64_t wn_device_last_cache(const wn_device *device);

/* Prints "avx2,avx512". */
void wn_print_features(wn_text *text, wn_features features);

/* Reads the same, and passes over names that it does not know. */
wn_features wn_features_named(const char *list);

#endif
