/* Rules serve shapes that were never measured. */
#ifndef WN_DISPATCH_RULES_H
#define WN_DISPATCH_RULES_H

#include "dispatch/builder.h"

/* A choice that accepts the problem, from the context's table, which is for this device. False if no rule serves. */
bool wn_rule_choice(const wn_build *build, const wn_problem *problem, const char *key, wn_decision *decision);

#endif
