#include "tuner/measure/placement.h"

#include <errno.h>
#include <sched.h>
#include <string.h>

wn_status wn_topology_open(wn_topology *topology, wn_error *error) {
    *topology = (wn_topology){.allowed = hwloc_bitmap_alloc()};
    if (!topology->allowed || hwloc_topology_init(&topology->hwloc) != 0 || hwloc_topology_load(topology->hwloc) != 0) {
        wn_error_set(error, WN_ERROR_IO, "hwloc cannot read the topology: %s", strerror(errno));
        wn_topology_close(topology);
        return WN_ERROR_IO;
    }
    topology->real = hwloc_topology_is_thissystem(topology->hwloc);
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

static bool is_among(const int *cpus, int count, int cpu) {
    for (int i = 0; i < count; i++)
        if (cpus[i] == cpu)
            return true;
    return false;
}

static int threads_on_core(hwloc_topology_t hwloc, hwloc_obj_t cpu, const int *taken, int count) {
    hwloc_obj_t core = hwloc_get_ancestor_obj_by_type(hwloc, HWLOC_OBJ_CORE, cpu);
    int threads = 0;
    for (int i = 0; core && i < count; i++)
        threads += hwloc_bitmap_isset(core->cpuset, (unsigned)taken[i]);
    return threads;
}

/* -1 if none is left. hwloc numbers the kinds from the slowest up, and gives -1 where it knows none. */
static int best_free_cpu(const wn_topology *topology, int first, const int *taken, int count) {
    const int total = hwloc_get_nbobjs_by_type(topology->hwloc, HWLOC_OBJ_PU);
    int best = -1, best_load = 0, best_kind = 0;
    for (int i = 0; i < total; i++) {
        hwloc_obj_t cpu = hwloc_get_obj_by_type(topology->hwloc, HWLOC_OBJ_PU, (unsigned)((first + i) % total));
        if (!hwloc_bitmap_isset(topology->allowed, cpu->os_index) || is_among(taken, count, (int)cpu->os_index))
            continue;
        const int load = threads_on_core(topology->hwloc, cpu, taken, count);
        const int kind = hwloc_cpukinds_get_by_cpuset(topology->hwloc, cpu->cpuset, 0);
        if (best < 0 || load < best_load || (load == best_load && kind > best_kind)) {
            best = (int)cpu->os_index;
            best_load = load;
            best_kind = kind;
        }
    }
    return best;
}

int wn_choose_cpus(const wn_topology *topology, int near, int threads, int *cpus) {
    hwloc_obj_t start = near >= 0 ? hwloc_get_pu_obj_by_os_index(topology->hwloc, (unsigned)near) : NULL;
    int count = 0;
    for (; count < threads; count++) {
        const int cpu = best_free_cpu(topology, start ? (int)start->logical_index : 0, cpus, count);
        if (cpu < 0)
            break;
        cpus[count] = cpu;
    }
    return count;
}

typedef struct seating {
    wn_topology topology;
    int cpus[WN_MAX_THREADS];
} seating;

static void take_seat(void *argument, const wn_member *member) {
    const seating *seats = argument;
    hwloc_obj_t cpu = hwloc_get_pu_obj_by_os_index(seats->topology.hwloc, (unsigned)seats->cpus[member->number]);
    hwloc_set_cpubind(seats->topology.hwloc, cpu->cpuset, HWLOC_CPUBIND_THREAD);
}

/* Starting from the CPU that the scheduler gave us keeps two tuners on one machine apart. The binding lasts because a
 * team always has the same size, so OpenMP keeps its threads. */
void wn_place_team(const wn_context *context) {
    seating seats;
    if (wn_topology_open(&seats.topology, NULL) != WN_OK)
        return;
    const int threads = context->team ? context->setting.threads : 1;
    if (seats.topology.real && wn_choose_cpus(&seats.topology, sched_getcpu(), threads, seats.cpus) == threads) {
        if (threads > 1)
            context->team->run(threads, take_seat, &seats);
        else
            take_seat(&seats, &(wn_member){0, 1});
    }
    wn_topology_close(&seats.topology);
}
