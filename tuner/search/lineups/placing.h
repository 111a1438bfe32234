/* Which plans of a program run on the GPU. Like the race, this knows no clock or process. */
#ifndef WN_TUNER_SEARCH_LINEUPS_PLACING_H
#define WN_TUNER_SEARCH_LINEUPS_PLACING_H

#include "db/gpus.h"
#include "graph/program.h"

typedef struct wn_placing {
    size_t plan_count;
    const double *on_cpu, *on_gpu; /* seconds for each plan; infinite where the GPU cannot run it */
    const wn_flow *flows;
    size_t flow_count;
    wn_tolls tolls;
} wn_placing;

/* Finds the stretches with which the plans, the transfers and the submits take least time together. Gives them as lines
 * of a lineup, from the pool; NULL if memory is refused. */
const char *wn_place_stretches(const wn_placing *placing, wn_pool *pool);

#endif
