#include "tuner/measure/topology.h"

int wn_topology_kind_of(const wn_topology *topology, int cpu) {
    return cpu >= 0 && cpu < WN_MAX_CPUS ? topology->cores.kind_of[cpu] : 0;
}

int wn_topology_core_kind(const wn_topology *topology) {
    unsigned kinds = 0;
    for (int cpu = 0; cpu < WN_MAX_CPUS; cpu++)
        if (CPU_ISSET(cpu, &topology->allowed))
            kinds |= 1U << wn_topology_kind_of(topology, cpu);
    return wn_core_kind_of(&topology->cores, kinds);
}

cpu_set_t wn_topology_cpus_of(const wn_topology *topology, int kind) {
    cpu_set_t cpus = {0};
    for (int cpu = 0; cpu < WN_MAX_CPUS; cpu++)
        if (topology->cores.kind_of[cpu] == kind)
            CPU_SET(cpu, &cpus);
    return cpus;
}

const char *wn_core_kind_name(const wn_topology *topology, int kind) {
    if (topology->cores.kinds < 2)
        return NULL;
    return kind == 1 ? "big" : kind == topology->cores.kinds ? "little" : NULL;
}

int wn_first_cpu(const cpu_set_t *cpus) {
    for (int cpu = 0; cpu < WN_MAX_CPUS; cpu++)
        if (CPU_ISSET(cpu, cpus))
            return cpu;
    return -1;
}

wn_cpu_list wn_cpu_list_of(const cpu_set_t *cpus) {
    wn_cpu_list list;
    wn_text text = wn_text_over(list.text, sizeof list.text);
    for (int cpu = 0; cpu < WN_MAX_CPUS; cpu++) {
        if (!CPU_ISSET(cpu, cpus))
            continue;
        const int first = cpu;
        while (cpu + 1 < WN_MAX_CPUS && CPU_ISSET(cpu + 1, cpus))
            cpu++;
        wn_print(&text, "%s%d", text.length ? "," : "", first);
        if (cpu > first)
            wn_print(&text, "-%d", cpu);
    }
    return list;
}

bool wn_scan_cpu_list(const char *text, cpu_set_t *cpus) {
    CPU_ZERO(cpus);
    do {
        int64_t first, last;
        if (!wn_scan_int(&text, &first))
            return false;
        last = first;
        if (wn_scan_literal(&text, "-") && !wn_scan_int(&text, &last))
            return false;
        if (first < 0 || last < first || last >= 1 << 16)
            return false;
        for (int cpu = (int)first; cpu <= last && cpu < WN_MAX_CPUS; cpu++)
            CPU_SET(cpu, cpus);
    } while (wn_scan_literal(&text, ","));
    return !*text;
}
