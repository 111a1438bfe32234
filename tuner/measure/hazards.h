/* What will disturb timing on this machine, as far as a process can see it. */
#ifndef WN_TUNER_MEASURE_HAZARDS_H
#define WN_TUNER_MEASURE_HAZARDS_H

#include "tuner/measure/json.h"
#include "tuner/measure/topology.h"

/* Appends one sentence for each to the array. */
wn_status wn_list_hazards(const wn_topology *topology, json_t *hazards, wn_error *error);

#endif
