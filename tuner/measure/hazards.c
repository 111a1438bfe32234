#include "tuner/measure/hazards.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#if defined(__x86_64__)
#include <cpuid.h>
#endif

#include "core/platform.h"
#include "tuner/measure/counters.h"
#include "tuner/measure/emulator.h"

/* Each of these writes its sentence, or nothing. */
typedef void hazard_function(const wn_topology *topology, wn_text *text);

typedef struct setting_text {
    char text[64];
} setting_text;

/* The first line of a file; empty if there is none. */
static setting_text read_setting(const char *path) {
    setting_text line = {""};
    FILE *file = fopen(path, "r");
    if (file && fgets(line.text, sizeof line.text, file))
        line.text[strcspn(line.text, "\n")] = '\0';
    if (file)
        fclose(file);
    return line;
}

static void governor(const wn_topology *topology, wn_text *text) {
    char path[96];
    snprintf(path, sizeof path, "/sys/devices/system/cpu/cpu%d/cpufreq/scaling_governor",
             wn_first_cpu(&topology->allowed));
    const setting_text name = read_setting(path);
    if (*name.text && strcmp(name.text, "performance") != 0)
        wn_print(text, "the frequency governor is \"%s\", so speed follows load; tune under the one that you deploy",
                 name.text);
}

static void boost(const wn_topology *topology, wn_text *text) {
    (void)topology;
    if (strcmp(read_setting("/sys/devices/system/cpu/cpufreq/boost").text, "1") == 0 ||
        strcmp(read_setting("/sys/devices/system/cpu/intel_pstate/no_turbo").text, "0") == 0)
        wn_print(text, "frequency boost is on, so times drift with temperature; compare only interleaved runs");
}

static void hypervisor(const wn_topology *topology, wn_text *text) {
    (void)topology;
    bool present = *read_setting("/sys/hypervisor/type").text;
#if defined(__x86_64__)
    unsigned a, b, c, d;
    present |= __get_cpuid(1, &a, &b, &c, &d) && c >> 31;
#endif
    if (present)
        wn_print(text, "this is a virtual machine: other guests may share its cores, caches and memory bandwidth");
}

static void load(const wn_topology *topology, wn_text *text) {
    double average;
    const int cpus = topology->cpu_count;
    if (getloadavg(&average, 1) == 1 && average > 0.25 * cpus)
        wn_print(text, "the load average is %g on %d CPUs; stop other work before tuning", (int)(average * 10) / 10.0,
                 cpus);
}

static void quota(const wn_topology *topology, wn_text *text) {
    const int usable = wn_platform_cpu_count(), allowed = CPU_COUNT(&topology->allowed);
    if (topology->real && usable < allowed)
        wn_print(
            text,
            "a cgroup quota allows %d of these %d CPUs, and pauses the process beyond that; pass no more --threads",
            usable, allowed);
}

static void shared_cores(const wn_topology *topology, wn_text *text) {
    const int cores = topology->core_count;
    if (cores > 0 && cores < topology->cpu_count)
        wn_print(text, "cores run several hardware threads, which slow one another; --threads %d may be faster", cores);
}

static void core_kinds(const wn_topology *topology, wn_text *text) {
    if (wn_topology_core_kind(topology) > WN_MAX_CORE_KINDS)
        wn_print(text, "the CPUs are of several kinds, and the slowest holds a team back; pass --cores big or "
                       "--cores little, and keep the application to the same cores");
}

static void described_topology(const wn_topology *topology, wn_text *text) {
    if (!topology->real)
        wn_print(text, "hwloc describes another machine, so the worker is not bound; unset HWLOC_XMLFILE and "
                       "HWLOC_SYNTHETIC");
}

static void sleeping_threads(const wn_topology *topology, wn_text *text) {
    (void)topology;
    const char *policy = getenv("OMP_WAIT_POLICY");
    if (policy && strcasecmp(policy, "passive") == 0)
        wn_print(text, "OMP_WAIT_POLICY is passive, so threads sleep between steps and take long to wake");
}

static void bound_threads(const wn_topology *topology, wn_text *text) {
    (void)topology;
    const char *bind = getenv("OMP_PROC_BIND");
    if (bind ? strcasecmp(bind, "false") != 0 : getenv("OMP_PLACES") || getenv("GOMP_CPU_AFFINITY"))
        wn_print(text, "OpenMP binds threads itself, which may leave the worker one CPU; unset OMP_PROC_BIND, "
                       "OMP_PLACES and GOMP_CPU_AFFINITY");
}

static void misnamed_counter(const wn_topology *topology, wn_text *text) {
    (void)topology;
    const char *entry = wn_counters_bad_mapping();
    if (entry)
        wn_print(text, "\"%.*s\" in WINNOW_COUNTERS is ignored; write COUNTER=EVENT, as in cache_misses=PAPI_L2_DCM",
                 (int)wn_min((int64_t)strcspn(entry, ","), 100), entry);
}

static void emulation(const wn_topology *topology, wn_text *text) {
    (void)topology;
    if (wn_is_emulated())
        wn_print(text, "this runs under an emulator, so its times say nothing of a real CPU; tune on the device");
}

static void slow_build(const wn_topology *topology, wn_text *text) {
    (void)topology, (void)text;
#if defined(__SANITIZE_ADDRESS__) || !defined(__OPTIMIZE__)
    wn_print(text, "this build has sanitizers or no optimisation, so its winners mean little; use a release build");
#endif
}

wn_status wn_list_hazards(const wn_topology *topology, json_t *hazards, wn_error *error) {
    static hazard_function *const looks[] = {slow_build,
                                             emulation,
                                             load,
                                             quota,
                                             governor,
                                             boost,
                                             hypervisor,
                                             shared_cores,
                                             core_kinds,
                                             described_topology,
                                             sleeping_threads,
                                             bound_threads,
                                             misnamed_counter};
    for (size_t i = 0; i < WN_COUNT(looks); i++) {
        char sentence[256];
        wn_text text = wn_text_over(sentence, sizeof sentence);
        looks[i](topology, &text);
        if (text.length)
            WN_TRY(wn_json_append(hazards, wn_json_text(sentence), error));
    }
    return WN_OK;
}
