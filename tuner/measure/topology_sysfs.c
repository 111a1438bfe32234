/* In place of topology_hwloc.c, in a build without hwloc. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "core/error.h"
#include "tuner/measure/topology.h"

/* A CPU of which Linux says nothing stands alone. */
static int first_sibling(int cpu, const char *list) {
    const wn_sysfs_line line = wn_sysfs_read("/sys/devices/system/cpu/cpu%d/topology/%s", cpu, list);
    return *line.text ? (int)wn_min(wn_sysfs_number(line), cpu) : cpu;
}

wn_status wn_topology_open(wn_topology *topology, wn_error *error) {
    static const char *const descriptions[] = {"HWLOC_XMLFILE", "HWLOC_SYNTHETIC"};
    *topology = (wn_topology){.real = true, .numa_nodes = 1};
    for (size_t i = 0; i < WN_COUNT(descriptions); i++) {
        const char *value = getenv(descriptions[i]);
        if (value && *value)
            return wn_fail(error, WN_ERROR_UNSUPPORTED, "this build has no hwloc; unset %s", descriptions[i]);
    }
    if (sched_getaffinity(0, sizeof topology->allowed, &topology->allowed) != 0)
        return wn_fail(error, WN_ERROR_IO, "cannot read the affinity mask: %s", strerror(errno));
    wn_sysfs_map_cores("", &topology->cores);
    for (int cpu = 0; cpu < WN_MAX_CPUS; cpu++) {
        if (!topology->cores.kind_of[cpu] && !CPU_ISSET(cpu, &topology->allowed))
            continue;
        topology->cpus[topology->cpu_count++] = (short)cpu;
        topology->core_of[cpu] = (short)first_sibling(cpu, "thread_siblings_list");
        topology->core_count += topology->core_of[cpu] == cpu;
        topology->packages += first_sibling(cpu, "core_siblings_list") == cpu;
    }
    cpu_set_t nodes;
    if (wn_scan_cpu_list(wn_sysfs_read("/sys/devices/system/node/online").text, &nodes))
        topology->numa_nodes = CPU_COUNT(&nodes);
    return WN_OK;
}

void wn_topology_close(wn_topology *topology) {
    (void)topology;
}

bool wn_topology_bind(const wn_topology *topology, const cpu_set_t *cpus, bool process) {
    (void)topology, (void)process;
    return sched_setaffinity(0, sizeof *cpus, cpus) == 0;
}
