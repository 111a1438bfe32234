/* The machine's CPUs, with its kinds of core and those that we may use. topology_hwloc.c reads and binds them, or in a
 * build without hwloc topology_sysfs.c. */
#ifndef WN_TUNER_MEASURE_TOPOLOGY_H
#define WN_TUNER_MEASURE_TOPOLOGY_H

#include <sched.h>

#include "core/platform_sysfs.h"

typedef struct wn_topology {
    cpu_set_t allowed; /* the affinity mask, which hwloc's own view ignores */
    bool real;         /* false for a topology loaded from a description, on which binding does nothing */
    wn_core_map cores; /* on a real one the runtime's own, so that both give a kind the same number */
    int packages, numa_nodes, core_count, cpu_count;
    short cpus[WN_MAX_CPUS];    /* neighbours are next to each other */
    short core_of[WN_MAX_CPUS]; /* by CPU: the first one of its core */
    struct hwloc_topology *hwloc;
} wn_topology;

/* Fails if HWLOC_XMLFILE or HWLOC_SYNTHETIC is set and cannot be loaded. */
wn_status wn_topology_open(wn_topology *topology, wn_error *error);
void wn_topology_close(wn_topology *topology);

/* Binds the calling thread, or a process that has no other. False with errno set if that fails. */
bool wn_topology_bind(const wn_topology *topology, const cpu_set_t *cpus, bool process);

/* 0 for a CPU that the machine lacks. */
int wn_topology_kind_of(const wn_topology *topology, int cpu);

/* The core_kind of a setting that uses the allowed CPUs. */
int wn_topology_core_kind(const wn_topology *topology);

/* All the CPUs of one kind, allowed or not. */
cpu_set_t wn_topology_cpus_of(const wn_topology *topology, int kind);

/* "big" for the fastest kind and "little" for the slowest; NULL for the others, and where there is only one. */
const char *wn_core_kind_name(const wn_topology *topology, int kind);

/* -1 for an empty set. */
int wn_first_cpu(const cpu_set_t *cpus);

/* "0-3,8". */
typedef struct wn_cpu_list {
    char text[256];
} wn_cpu_list;

wn_cpu_list wn_cpu_list_of(const cpu_set_t *cpus);

/* Reads that form. CPUs that no machine of ours has are left out. */
bool wn_scan_cpu_list(const char *text, cpu_set_t *cpus);

#endif
