/* A choice that misbehaved on a key serves it in no role and no setting, until its variant changes. A table's row of
 * the kind WN_ROW_FAULT has the choice as its key; its value is the variant's fingerprint, a space and that key. */
#ifndef WN_DISPATCH_FAULTS_H
#define WN_DISPATCH_FAULTS_H

#include "dispatch/choice.h"

bool wn_is_known_faulty(const wn_context *context, const wn_problem *problem, const wn_choice *choice);

#endif
