/* Whether two programs of one model gave the same results, but for rounding. */
#ifndef WN_TUNER_MEASURE_AGREEMENT_H
#define WN_TUNER_MEASURE_AGREEMENT_H

#include "db/lineups.h"
#include "graph/program.h"

/* Sets `difference` and `outputs_match` from the first `count` results of their last runs. */
void wn_compare_results(const wn_program *untuned, const wn_program *tuned, size_t count, wn_comparison *comparison);

#endif
