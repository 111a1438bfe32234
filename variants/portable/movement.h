/* Moving one element, whatever its bits mean. */
#ifndef WN_VARIANTS_PORTABLE_MOVEMENT_H
#define WN_VARIANTS_PORTABLE_MOVEMENT_H

#include <string.h>

#include "variants/portable/portable.h"

static inline void wn_move_element(void *target, int64_t to, const void *source, int64_t from, size_t size) {
    memcpy((char *)target + to * (int64_t)size, (const char *)source + from * (int64_t)size, size);
}

#endif
