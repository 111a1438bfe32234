/* Which CPUs a command uses, and where the worker's threads go among them. */
#ifndef WN_TUNER_MEASURE_PLACEMENT_H
#define WN_TUNER_MEASURE_PLACEMENT_H

#include "dispatch/context.h"
#include "tuner/measure/topology.h"

typedef struct wn_cores {
    int kind;  /* for the setting */
    int count; /* the CPUs that may be used, within the cgroup's quota */
} wn_cores;

/* Narrows topology->allowed to what --cores names: "big", "little", a kind's number, a list such as "0-3,8" or a mask
 * such as "0xf0". Where all cores are alike there are no numbered kinds, and a lone number is a CPU. */
wn_status wn_select_cores(wn_topology *topology, const char *text, wn_error *error);

/* Narrows the process's affinity likewise, so that contexts and workers follow. `text` may be NULL, which keeps it. */
wn_status wn_restrict_cores(const char *text, wn_cores *cores, wn_error *error);

/* The CPUs that other work keeps busy during the next 30 ms. */
cpu_set_t wn_find_busy_cpus(void);

/* Picks up to `threads` of the allowed CPUs, and returns how many. Every core gets one thread before any gets two. Then
 * the fastest kind of core comes first, then a core with no CPU in `busy`, then those from the CPU `near` onwards. */
int wn_choose_cpus(const wn_topology *topology, const cpu_set_t *busy, int near, int threads, int *cpus);

/* Binds each member of the context's team to a CPU of its own. Where that cannot be done, threads stay as they are. If
 * there is a choice, this takes about 30 ms to see which CPUs are idle. */
void wn_place_team(const wn_context *context);

#endif
