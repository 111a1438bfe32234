/* A comparison of whole programs, as tune and explain report it. */
#ifndef WN_TUNER_CLI_COMPARISON_H
#define WN_TUNER_CLI_COMPARISON_H

#include "db/lineups.h"
#include "tuner/measure/json.h"

/* Adds all but its entries to the object. One with no decision is "unconfirmed". */
wn_status wn_report_comparison(const wn_comparison *comparison, json_t *row, wn_error *error);

/* The times and the decision, with no newline. */
void wn_print_comparison(const json_t *row);

#endif
