/* Fences for the checker, made of pages that fault. */
#ifndef WN_TUNER_MEASURE_FENCES_H
#define WN_TUNER_MEASURE_FENCES_H

#include "tuner/check/check.h"

/* The process's own, for one thread to open and close. The first call installs a handler for SIGSEGV, which lets a
 * kernel that touches a fence go on, and hands any other fault to the handler that was there. NULL if that fails. */
const wn_fences *wn_page_fences(void);

#endif
