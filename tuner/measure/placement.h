/* The machine as hwloc sees it, and where the worker's threads go. */
#ifndef WN_TUNER_MEASURE_PLACEMENT_H
#define WN_TUNER_MEASURE_PLACEMENT_H

#include <hwloc.h>

#include "dispatch/context.h"

typedef struct wn_topology {
    hwloc_topology_t hwloc;
    hwloc_bitmap_t allowed; /* the affinity mask, which hwloc's own view ignores */
    bool real;              /* false for a topology loaded from a description, on which binding does nothing */
} wn_topology;

wn_status wn_topology_open(wn_topology *topology, wn_error *error);
void wn_topology_close(wn_topology *topology);

/* Picks up to `threads` of the allowed CPUs, and returns how many. Every core gets one thread before any gets two, the
 * fastest kind of core comes first, and among equals those from the CPU `near` onwards do. */
int wn_choose_cpus(const wn_topology *topology, int near, int threads, int *cpus);

/* Binds each member of the context's team to a CPU of its own. Where that cannot be done, threads stay as they are. */
void wn_place_team(const wn_context *context);

#endif
