/* The choices that may stand in for one that takes too much memory. */
#ifndef WN_DISPATCH_RIVALS_H
#define WN_DISPATCH_RIVALS_H

#include "dispatch/builder.h"

typedef struct wn_rivals {
    const wn_context *context;
    wn_decision usual;
    const wn_entry *entry, *end;
    size_t index;
} wn_rivals;

wn_rivals wn_rivals_of(const wn_context *context, const wn_decision *usual);

/* False after the last. A rival obeys pins, but may yet decline the problem, as it does if it is banned. */
bool wn_next_rival(wn_rivals *rivals, wn_choice *choice);

#endif
