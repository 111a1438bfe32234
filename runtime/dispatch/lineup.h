/* A lineup: the choices for one model's nodes that differ from their winners. */
#ifndef WN_DISPATCH_LINEUP_H
#define WN_DISPATCH_LINEUP_H

#include "dispatch/builder.h"

/* False if build->lineup has no choice for the key. The caller tries whether it accepts. */
bool wn_lineup_choice(const wn_build *build, const char *key, wn_decision *decision);

#endif
