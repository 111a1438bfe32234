/* Progress on standard error: one live line on a terminal, and plain lines elsewhere. */
#ifndef WN_TUNER_CLI_PROGRESS_H
#define WN_TUNER_CLI_PROGRESS_H

#include "core/common.h"

typedef struct wn_progress {
    bool live;
    bool drawn;
    double started, last_drawn; /* by wn_now */
} wn_progress;

wn_progress wn_progress_start(void);

/* Redraws the live line, with a bar for `done` of `total`. It shows nothing elsewhere. */
WN_PRINTF(4, 5) void wn_progress_show(wn_progress *progress, size_t done, size_t total, const char *format, ...);

/* Wipes the live line, so that other output may follow. */
void wn_progress_clear(wn_progress *progress);

#endif
