/* The part of `winnow bench --profile` that says where the time goes. */
#ifndef WN_TUNER_CLI_PROFILE_H
#define WN_TUNER_CLI_PROFILE_H

#include "tuner/cli/output.h"
#include "tuner/measure/instance.h"
#include "tuner/measure/roofline.h"

/* Adds "roofline" and an empty "profile" to the report. The limits are measured now, for the whole team. */
wn_status wn_profile_start(const wn_session *session, wn_roofline *roofline, json_t *report, wn_error *error);

/* Times each of the program's nodes where it stands, for about `seconds`, and adds its row. */
wn_status wn_profile_program(wn_session *session, const wn_roofline *roofline, const wn_instance *instance,
                             double seconds, json_t *report, wn_error *error);

/* Adds the row of a plan that ran `runs` times in `seconds`. `node` may be NULL. */
wn_status wn_profile_plan(const wn_session *session, const wn_roofline *roofline, const wn_plan *plan, const char *node,
                          bool streamed, int64_t runs, double seconds, json_t *report, wn_error *error);

/* Gives each row its share of the time, and adds "profile_by_op". */
wn_status wn_profile_finish(json_t *report, wn_error *error);

void wn_print_profile(const json_t *report);

#endif
