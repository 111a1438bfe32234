/* What a table says against a choice. In both kinds of row, the value is a variant's fingerprint, a space and a key. */
#ifndef WN_DISPATCH_FAULTS_H
#define WN_DISPATCH_FAULTS_H

#include "dispatch/choice.h"

/* A choice that misbehaved on a key serves it in no role and no setting, until its variant changes. A row of the kind
 * WN_ROW_FAULT has that choice as its key. */
bool wn_is_known_faulty(const wn_context *context, const wn_problem *problem, const wn_choice *choice);

/* Only the tuner checks a plug-in, so one that was rebuilt since must not run on the strength of its name. A row of the
 * kind WN_ROW_CHECK has that name as its key, and there is one for each of the variant's wins. */
bool wn_changed_since_check(const wn_context *context, const wn_entry *entry, const char *key);

#endif
