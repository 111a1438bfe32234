/* Whether two programs of one model gave the same results, but for the rounding that their numerics allow. */
#ifndef WN_TUNER_MEASURE_AGREEMENT_H
#define WN_TUNER_MEASURE_AGREEMENT_H

#include "graph/program.h"

typedef struct wn_agreement {
    bool match;
    double difference; /* the largest in a float output, as a share of the largest such output */
} wn_agreement;

/* From the first `count` results of their last runs. */
wn_agreement wn_compare_results(const wn_program *untuned, const wn_program *tuned, size_t count, wn_numerics numerics);

#endif
