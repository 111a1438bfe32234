/* Running under qemu-user, where times are only simulated, and where a worker needs an emulator of its own. */
#ifndef WN_TUNER_MEASURE_EMULATOR_H
#define WN_TUNER_MEASURE_EMULATOR_H

#include <limits.h>

#include "core/common.h"

enum { WN_MAX_EMULATOR_WORDS = 32 };

typedef struct wn_emulator {
    size_t count; /* of the words that start it, with its options; 0 on a real CPU */
    char *words[WN_MAX_EMULATOR_WORDS];
    char program[PATH_MAX]; /* its own path */
    char guest[PATH_MAX];   /* ours */
    char line[4096];
} wn_emulator;

void wn_find_emulator(wn_emulator *emulator);

bool wn_is_emulated(void);

/* "measured", or "simulated" under an emulator. */
const char *wn_timing_method(void);

#endif
