/* The machine as hwloc sees it, with its kinds of core and the CPUs that we may use. */
#ifndef WN_TUNER_MEASURE_TOPOLOGY_H
#define WN_TUNER_MEASURE_TOPOLOGY_H

#include <hwloc.h>

#include "core/platform_sysfs.h"

typedef struct wn_topology {
    hwloc_topology_t hwloc;
    hwloc_bitmap_t allowed; /* the affinity mask, which hwloc's own view ignores */
    bool real;              /* false for a topology loaded from a description, on which binding does nothing */
    wn_core_map cores;      /* on a real one the runtime's own, so that both give a kind the same number */
} wn_topology;

/* Fails if HWLOC_XMLFILE or HWLOC_SYNTHETIC is set and cannot be loaded. */
wn_status wn_topology_open(wn_topology *topology, wn_error *error);
void wn_topology_close(wn_topology *topology);

/* 0 for a CPU that the machine lacks. */
int wn_topology_kind_of(const wn_topology *topology, int cpu);

/* The core_kind of a setting that uses the allowed CPUs. */
int wn_topology_core_kind(const wn_topology *topology);

/* Sets `cpus` to all those of one kind, allowed or not. */
void wn_topology_cpus_of(const wn_topology *topology, int kind, hwloc_bitmap_t cpus);

/* "big" for the fastest kind and "little" for the slowest; NULL for the others, and where there is only one. */
const char *wn_core_kind_name(const wn_topology *topology, int kind);

/* "0-3,8". */
typedef struct wn_cpu_list {
    char text[256];
} wn_cpu_list;

wn_cpu_list wn_cpu_list_of(hwloc_const_bitmap_t cpus);

#endif
