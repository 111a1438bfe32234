#include "tuner/measure/placement.h"

#include <ctype.h>
#include <errno.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "core/platform.h"

/* --cores */

/* hwloc writes a comma after every 32 bits, and taskset does not. This reads from the end. */
static bool scan_mask(const char *text, cpu_set_t *cpus) {
    CPU_ZERO(cpus);
    if (strncmp(text, "0x", 2) != 0 || strchr("x,", text[strlen(text) - 1]))
        return false;
    static const char digits[] = "0123456789abcdef";
    size_t bit = 0, word = 0;
    for (size_t at = strlen(text); at-- > 0;) {
        const char *digit = strchr(digits, tolower((unsigned char)text[at]));
        if (text[at] == ',') {
            bit = word += 32;
        } else if (text[at] == 'x' && text[at - 1] == '0' && (at == 1 || text[at - 2] == ',')) {
            at--;
        } else if (!digit) {
            return false;
        }
        for (int i = 0; digit && i < 4; i++, bit++)
            if ((digit - digits) >> i & 1 && bit < WN_MAX_CPUS)
                CPU_SET(bit, cpus);
    }
    return true;
}

static wn_status read_cores(const wn_topology *topology, const char *text, cpu_set_t *cpus, wn_error *error) {
    const int kinds = topology->cores.kinds;
    const bool big = strcmp(text, "big") == 0, little = strcmp(text, "little") == 0;
    const char *rest = text;
    int64_t kind = little ? kinds : 1;
    if (kinds < 2 && little)
        return wn_fail(error, WN_ERROR_ARGUMENT, "this device's cores are all alike; name CPUs, as in 0-1");
    if (kinds < 2 && big) {
        *cpus = topology->allowed;
    } else if (big || little || (kinds >= 2 && wn_scan_int(&rest, &kind) && !*rest)) {
        if (kind < 1 || kind > kinds)
            return wn_fail(error, WN_ERROR_ARGUMENT,
                           "this device's kinds of core are 1 to %d; for one CPU, write a range such as 4-4", kinds);
        *cpus = wn_topology_cpus_of(topology, (int)kind);
    } else if (!wn_scan_cpu_list(text, cpus) && !scan_mask(text, cpus)) {
        return wn_fail(error, WN_ERROR_ARGUMENT,
                       "expected big, little, a kind that winnow doctor lists, or CPUs as in 0-3,8 or 0xf0");
    }
    CPU_AND(cpus, cpus, &topology->allowed);
    if (!CPU_COUNT(cpus))
        return wn_fail(error, WN_ERROR_ARGUMENT, "this process may use none of these CPUs; choose among %s",
                       wn_cpu_list_of(&topology->allowed).text);
    return WN_OK;
}

wn_status wn_select_cores(wn_topology *topology, const char *text, wn_error *error) {
    cpu_set_t cpus;
    const wn_status status = read_cores(topology, text, &cpus, error);
    if (status == WN_OK)
        topology->allowed = cpus;
    else
        wn_error_prefix(error, "--cores %s", text);
    return status;
}

static wn_status restrict_to(wn_topology *topology, const char *text, wn_cores *cores, wn_error *error) {
    if (text)
        WN_TRY(wn_select_cores(topology, text, error));
    if (text && topology->real && !wn_topology_bind(topology, &topology->allowed, true))
        return wn_fail(error, WN_ERROR_IO, "--cores %s: the process cannot be bound: %s", text, strerror(errno));
    cores->kind = wn_topology_core_kind(topology);
    cores->count = (int)wn_min(CPU_COUNT(&topology->allowed), wn_platform_cpu_count());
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
static int drawbacks(const wn_topology *topology, const cpu_set_t *busy, int cpu, const int *taken, int count) {
    const int core = topology->core_of[cpu];
    int ours = 0;
    for (int i = 0; i < count; i++) {
        if (taken[i] == cpu)
            return -1;
        ours += topology->core_of[taken[i]] == core;
    }
    bool core_is_busy = false;
    for (const short *other = topology->cpus; other < topology->cpus + topology->cpu_count; other++)
        core_is_busy |= topology->core_of[*other] == core && CPU_ISSET(*other, busy);
    return 100 * ours + 10 * wn_topology_kind_of(topology, cpu) + core_is_busy + (CPU_ISSET(cpu, busy) != 0);
}

/* -1 if none is left. */
static int best_free_cpu(const wn_topology *topology, const cpu_set_t *busy, int first, const int *taken, int count) {
    int best = -1, fewest = 0;
    for (int i = 0; i < topology->cpu_count; i++) {
        const int cpu = topology->cpus[(first + i) % topology->cpu_count];
        const int score = CPU_ISSET(cpu, &topology->allowed) ? drawbacks(topology, busy, cpu, taken, count) : -1;
        if (score >= 0 && (best < 0 || score < fewest)) {
            best = cpu;
            fewest = score;
        }
    }
    return best;
}

int wn_choose_cpus(const wn_topology *topology, const cpu_set_t *busy, int near, int threads, int *cpus) {
    int first = 0, count = 0;
    for (int i = 0; i < topology->cpu_count; i++)
        first = topology->cpus[i] == near ? i : first;
    for (; count < threads; count++) {
        const int cpu = best_free_cpu(topology, busy, first, cpus, count);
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
cpu_set_t wn_find_busy_cpus(void) {
    cpu_set_t busy = {0};
    int64_t idle[WN_MAX_CPUS] = {0};
    add_idle_ticks(idle, -1);
    nanosleep(&(struct timespec){.tv_nsec = 30000000}, NULL);
    add_idle_ticks(idle, 1);
    for (unsigned cpu = 0; cpu < WN_MAX_CPUS; cpu++)
        if (idle[cpu] < 2)
            CPU_SET(cpu, &busy);
    return busy;
}

typedef struct seating {
    wn_topology topology;
    int cpus[WN_MAX_THREADS];
} seating;

/* Starting from the CPU that the scheduler gave us keeps apart two tuners that look at the same moment. */
static bool choose_seats(seating *seats, int threads) {
    const cpu_set_t busy = threads < CPU_COUNT(&seats->topology.allowed) ? wn_find_busy_cpus() : (cpu_set_t){0};
    return wn_choose_cpus(&seats->topology, &busy, sched_getcpu(), threads, seats->cpus) == threads;
}

static void take_seat(void *argument, const wn_member *member) {
    const seating *seats = argument;
    cpu_set_t seat = {0};
    CPU_SET(seats->cpus[member->number], &seat);
    wn_topology_bind(&seats->topology, &seat, false);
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
