#include "tuner/measure/topology.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "core/error.h"

/* Left to itself, hwloc falls back on the real machine without a word when a description is bad. */
static wn_status load(hwloc_topology_t hwloc, wn_error *error) {
    const char *file = getenv("HWLOC_XMLFILE"), *synthetic = getenv("HWLOC_SYNTHETIC");
    if (synthetic && *synthetic) {
        if (hwloc_topology_set_synthetic(hwloc, synthetic) != 0 || hwloc_topology_load(hwloc) != 0)
            return wn_fail(error, WN_ERROR_ARGUMENT, "HWLOC_SYNTHETIC: \"%s\" is no topology; correct it or unset it",
                           synthetic);
    } else if (file && *file) {
        if (hwloc_topology_set_xml(hwloc, file) != 0 || hwloc_topology_load(hwloc) != 0)
            return wn_fail(error, WN_ERROR_ARGUMENT,
                           "HWLOC_XMLFILE: %s is missing or is no topology that hwloc can read; correct it or unset it",
                           file);
    } else if (hwloc_topology_load(hwloc) != 0) {
        return wn_fail(error, WN_ERROR_IO, "hwloc cannot read the topology: %s", strerror(errno));
    }
    return WN_OK;
}

/* hwloc numbers its kinds from the slowest up, and may know none. */
static void map_described_cores(wn_topology *topology) {
    const int kinds = (int)wn_max(hwloc_cpukinds_get_nr(topology->hwloc, 0), 1);
    topology->cores.kinds = (int)wn_min(kinds, WN_MAX_CORE_KINDS);
    for (hwloc_obj_t cpu = NULL; (cpu = hwloc_get_next_obj_by_type(topology->hwloc, HWLOC_OBJ_PU, cpu));) {
        const int64_t rank = wn_max(hwloc_cpukinds_get_by_cpuset(topology->hwloc, cpu->cpuset, 0), 0);
        if (cpu->os_index < WN_MAX_CPUS)
            topology->cores.kind_of[cpu->os_index] = (uint8_t)wn_min(kinds - rank, WN_MAX_CORE_KINDS);
    }
}

wn_status wn_topology_open(wn_topology *topology, wn_error *error) {
    *topology = (wn_topology){.allowed = hwloc_bitmap_alloc()};
    const wn_status status = topology->allowed && hwloc_topology_init(&topology->hwloc) == 0
                                 ? load(topology->hwloc, error)
                                 : wn_out_of_memory(error);
    if (status != WN_OK) {
        wn_topology_close(topology);
        return status;
    }
    topology->real = hwloc_topology_is_thissystem(topology->hwloc);
    if (topology->real)
        wn_sysfs_map_cores("", &topology->cores);
    else
        map_described_cores(topology);
    if (!topology->real || hwloc_get_cpubind(topology->hwloc, topology->allowed, HWLOC_CPUBIND_PROCESS) != 0)
        hwloc_bitmap_fill(topology->allowed);
    hwloc_bitmap_and(topology->allowed, topology->allowed, hwloc_topology_get_allowed_cpuset(topology->hwloc));
    return WN_OK;
}

void wn_topology_close(wn_topology *topology) {
    if (topology->hwloc)
        hwloc_topology_destroy(topology->hwloc);
    hwloc_bitmap_free(topology->allowed);
    *topology = (wn_topology){0};
}

int wn_topology_kind_of(const wn_topology *topology, int cpu) {
    return cpu >= 0 && cpu < WN_MAX_CPUS ? topology->cores.kind_of[cpu] : 0;
}

int wn_topology_core_kind(const wn_topology *topology) {
    unsigned kinds = 0;
    for (int cpu = hwloc_bitmap_first(topology->allowed); cpu >= 0; cpu = hwloc_bitmap_next(topology->allowed, cpu))
        kinds |= 1U << wn_topology_kind_of(topology, cpu);
    return wn_core_kind_of(&topology->cores, kinds);
}

void wn_topology_cpus_of(const wn_topology *topology, int kind, hwloc_bitmap_t cpus) {
    hwloc_bitmap_zero(cpus);
    for (unsigned cpu = 0; cpu < WN_MAX_CPUS; cpu++)
        if (topology->cores.kind_of[cpu] == kind)
            hwloc_bitmap_set(cpus, cpu);
}

const char *wn_core_kind_name(const wn_topology *topology, int kind) {
    if (topology->cores.kinds < 2)
        return NULL;
    return kind == 1 ? "big" : kind == topology->cores.kinds ? "little" : NULL;
}

wn_cpu_list wn_cpu_list_of(hwloc_const_bitmap_t cpus) {
    wn_cpu_list list = {""};
    hwloc_bitmap_list_snprintf(list.text, sizeof list.text, cpus);
    return list;
}
