/* The parts of `winnow tune`: tune.c runs it, tune_compare.c checks whole programs, tune_print.c sums it up. */
#ifndef WN_TUNER_CLI_TUNE_H
#define WN_TUNER_CLI_TUNE_H

#include "tuner/cli/session.h"

/* Compares the model's program on session->table with the untuned one, for about `seconds`, and stores the result. If
 * the same two programs were compared before, it gives that result instead, and sets *stored. */
wn_status wn_compare_binding(wn_session *session, const wn_target *target, const wn_binding *binding, double seconds,
                             wn_comparison *comparison, bool *stored, wn_error *error);

void wn_print_tuning(const json_t *report);

#endif
