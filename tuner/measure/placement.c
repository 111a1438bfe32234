#include "tuner/measure/placement.h"

#include <errno.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "core/platform.h"

/* --cores */

/* hwloc's own reader takes "3-1" and "2-", and allocates for any number. */
static bool scan_list(const char *at, hwloc_bitmap_t cpus) {
    do {
        int64_t first, last;
        if (!wn_scan_int(&at, &first))
            return false;
        last = first;
        if (wn_scan_literal(&at, "-") && !wn_scan_int(&at, &last))
            return false;
        if (first < 0 || last < first || last >= 1 << 16)
            return false;
        hwloc_bitmap_set_range(cpus, (unsigned)first, (int)last);
    } while (wn_scan_literal(&at, ","));
    return !*at;
}

/* hwloc writes a comma after every 32 bits, and taskset does not. */
static bool scan_mask(const char *text, hwloc_bitmap_t cpus) {
    if (strncmp(text, "0x", 2) != 0 || text[strspn(text, "0123456789abcdefABCDEFx,")] || text[strlen(text) - 1] == ',')
        return false;
    return (strchr(text, ',') ? hwloc_bitmap_sscanf(cpus, text) : hwloc_bitmap_taskset_sscanf(cpus, text)) == 0;
}

static wn_status read_cores(const wn_topology *topology, const char *text, hwloc_bitmap_t cpus, wn_error *error) {
    const int kinds = topology->cores.kinds;
    const bool big = strcmp(text, "big") == 0, little = strcmp(text, "little") == 0;
    const char *rest = text;
    int64_t kind = little ? kinds : 1;
    if (kinds < 2 && little)
        return wn_fail(error, WN_ERROR_ARGUMENT, "this device's cores are all alike; name CPUs, as in 0-1");
    if (kinds < 2 && big) {
        hwloc_bitmap_fill(cpus);
    } else if (big || little || (kinds >= 2 && wn_scan_int(&rest, &kind) && !*rest)) {
        if (kind < 1 || kind > kinds)
            return wn_fail(error, WN_ERROR_ARGUMENT,
                           "this device's kinds of core are 1 to %d; for one CPU, write a range such as 4-4", kinds);
        wn_topology_cpus_of(topology, (int)kind, cpus);
    } else if (!scan_list(text, cpus) && !scan_mask(text, cpus)) {
        return wn_fail(error, WN_ERROR_ARGUMENT,
                       "expected big, little, a kind that winnow doctor lists, or CPUs as in 0-3,8 or 0xf0");
    }
    if (!hwloc_bitmap_intersects(cpus, topology->allowed))
        return wn_fail(error, WN_ERROR_ARGUMENT, "this process may use none of these CPUs; choose among %s",
                       wn_cpu_list_of(topology->allowed).text);
    return WN_OK;
}

wn_status wn_select_cores(wn_topology *topology, const char *text, wn_error *error) {
    hwloc_bitmap_t cpus = hwloc_bitmap_alloc();
    const wn_status status = cpus ? read_cores(topology, text, cpus, error) : wn_out_of_memory(error);
    if (status == WN_OK)
        hwloc_bitmap_and(topology->allowed, topology->allowed, cpus);
    else
        wn_error_prefix(error, "--cores %s", text);
    hwloc_bitmap_free(cpus);
    return status;
}

static wn_status restrict_to(wn_topology *topology, const char *text, wn_cores *cores, wn_error *error) {
    if (text)
        WN_TRY(wn_select_cores(topology, text, error));
    if (text && topology->real && hwloc_set_cpubind(topology->hwloc, topology->allowed, HWLOC_CPUBIND_PROCESS) != 0)
        return wn_fail(error, WN_ERROR_IO, "--cores %s: the process cannot be bound: %s", text, strerror(errno));
    cores->kind = wn_topology_core_kind(topology);
    cores->count = (int)wn_min(hwloc_bitmap_weight(topology->allowed), wn_platform_cpu_count());
    return WN_OK;
}

wn_status wn_restrict_cores(const char *text, wn_cores *cores, wn_error *error) {
    /* Loading a large machine's topology would take longer than many a run. */
    if (!text && !getenv("HWLOC_XMLFILE") && !getenv("HWLOC_SYNTHETIC")) {
        *cores = (wn_cores){wn_platform_core_kind(), wn_platform_cpu_count()};
        return WN_OK;
    }
    wn_topology topology;
    WN_TRY(wn_topology_open(&topology, error));
    const wn_status status = restrict_to(&topology, text, cores, error);
    wn_topology_close(&topology);
    return status;
}

/* Choosing CPUs */

/* Lower is better; -1 for a CPU that is taken. */
static int drawbacks(const wn_topology *topology, hwloc_const_bitmap_t busy, hwloc_obj_t cpu, const int *taken,
                     int count) {
    hwloc_obj_t core = hwloc_get_ancestor_obj_by_type(topology->hwloc, HWLOC_OBJ_CORE, cpu);
    hwloc_const_bitmap_t siblings = core ? core->cpuset : cpu->cpuset;
    int ours = 0;
    for (int i = 0; i < count; i++) {
        if (taken[i] == (int)cpu->os_index)
            return -1;
        ours += hwloc_bitmap_isset(siblings, (unsigned)taken[i]);
    }
    const int others = hwloc_bitmap_intersects(siblings, busy) + hwloc_bitmap_isset(busy, cpu->os_index);
    return 100 * ours + 10 * wn_topology_kind_of(topology, (int)cpu->os_index) + others;
}

/* -1 if none is left. */
static int best_free_cpu(const wn_topology *topology, hwloc_const_bitmap_t busy, int first, const int *taken,
                         int count) {
    const int total = hwloc_get_nbobjs_by_type(topology->hwloc, HWLOC_OBJ_PU);
    int best = -1, fewest = 0;
    for (int i = 0; i < total; i++) {
        hwloc_obj_t cpu = hwloc_get_obj_by_type(topology->hwloc, HWLOC_OBJ_PU, (unsigned)((first + i) % total));
        const int score =
            hwloc_bitmap_isset(topology->allowed, cpu->os_index) ? drawbacks(topology, busy, cpu, taken, count) : -1;
        if (score >= 0 && (best < 0 || score < fewest)) {
            best = (int)cpu->os_index;
            fewest = score;
        }
    }
    return best;
}

int wn_choose_cpus(const wn_topology *topology, hwloc_const_bitmap_t busy, int near, int threads, int *cpus) {
    hwloc_obj_t start = near >= 0 ? hwloc_get_pu_obj_by_os_index(topology->hwloc, (unsigned)near) : NULL;
    int count = 0;
    for (; count < threads; count++) {
        const int cpu = best_free_cpu(topology, busy, start ? (int)start->logical_index : 0, cpus, count);
        if (cpu < 0)
            break;
        cpus[count] = cpu;
    }
    return count;
}

/* Adds to each CPU's entry `sign` times the ticks for which it has had nothing to run: the fourth and fifth figures of
 * its line in /proc/stat. */
static void add_idle_ticks(int64_t *ticks, int sign) {
    FILE *file = fopen("/proc/stat", "re");
    char line[512];
    while (file && fgets(line, sizeof line, file)) {
        const char *at = line;
        int64_t cpu, figure;
        if (!wn_scan_literal(&at, "cpu") || !wn_scan_int(&at, &cpu) || cpu < 0 || cpu >= WN_MAX_CPUS)
            continue;
        for (int i = 0; i < 5 && wn_scan_literal(&at, " ") && wn_scan_int(&at, &figure); i++)
            ticks[cpu] += i >= 3 ? sign * figure : 0;
    }
    if (file)
        fclose(file);
}

/* We sleep for three ticks, so that what runs meanwhile is other work. */
void wn_find_busy_cpus(hwloc_bitmap_t busy) {
    int64_t idle[WN_MAX_CPUS] = {0};
    add_idle_ticks(idle, -1);
    nanosleep(&(struct timespec){.tv_nsec = 30000000}, NULL);
    add_idle_ticks(idle, 1);
    for (unsigned cpu = 0; cpu < WN_MAX_CPUS; cpu++)
        if (idle[cpu] < 2)
            hwloc_bitmap_set(busy, cpu);
}

typedef struct seating {
    wn_topology topology;
    int cpus[WN_MAX_THREADS];
} seating;

/* Starting from the CPU that the scheduler gave us keeps apart two tuners that look at the same moment. */
static bool choose_seats(seating *seats, int threads) {
    hwloc_bitmap_t busy = hwloc_bitmap_alloc();
    if (busy && threads < hwloc_bitmap_weight(seats->topology.allowed))
        wn_find_busy_cpus(busy);
    const bool chosen = busy && wn_choose_cpus(&seats->topology, busy, sched_getcpu(), threads, seats->cpus) == threads;
    hwloc_bitmap_free(busy);
    return chosen;
}

static void take_seat(void *argument, const wn_member *member) {
    const seating *seats = argument;
    hwloc_obj_t cpu = hwloc_get_pu_obj_by_os_index(seats->topology.hwloc, (unsigned)seats->cpus[member->number]);
    hwloc_set_cpubind(seats->topology.hwloc, cpu->cpuset, HWLOC_CPUBIND_THREAD);
}

/* The binding lasts because a team always has the same size, so OpenMP keeps its threads. */
void wn_place_team(const wn_context *context) {
    seating seats;
    if (wn_topology_open(&seats.topology, NULL) != WN_OK)
        return;
    const int threads = context->team ? context->setting.threads : 1;
    if (seats.topology.real && choose_seats(&seats, threads)) {
        if (threads > 1)
            context->team->run(threads, take_seat, &seats);
        else
            take_seat(&seats, &(wn_member){0, 1});
    }
    wn_topology_close(&seats.topology);
}
