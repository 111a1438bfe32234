#include <math.h>

#include "tuner/cli/output.h"
#include "tuner/measure/clock.h"
#include "tuner/measure/counters.h"
#include "tuner/measure/hazards.h"
#include "variants/simd/peak.h"

/* The peak is the best of many short bursts, so that some see no interruption and the clock has risen. */
#define PEAK_SECONDS 0.25
#define BURST_SECONDS 1e-3

static double measure_peak_gflops(wn_features features) {
    double peak = 0;
    int64_t iterations = 1024;
    for (const double end = wn_now() + PEAK_SECONDS; peak == 0 || wn_now() < end;) {
        const double start = wn_now(), operations = wn_simd_peak_work(features, iterations);
        const double seconds = wn_now() - start;
        if (seconds < BURST_SECONDS)
            iterations *= 2;
        else
            peak = fmax(peak, operations / seconds * 1e-9);
    }
    return peak;
}

static json_t *known(int64_t value) {
    return value > 0 ? json_integer(value) : json_null();
}

static wn_status describe_device(const wn_device *device, json_t *report, wn_error *error) {
    json_t *row = json_pack("{s:s, s:o, s:o, s:[], s:o, s:o, s:o}", "id", device->id, "architecture",
                            wn_json_text(device->architecture), "cpu", wn_json_text(device->cpu), "features",
                            "l1_bytes", known(device->cache_bytes[0]), "l2_bytes", known(device->cache_bytes[1]),
                            "l3_bytes", known(device->cache_bytes[2]));
    WN_TRY(wn_json_set(report, "device", row, error));
    for (wn_features feature = 1; feature; feature <<= 1) {
        char name[32];
        wn_text text = wn_text_over(name, sizeof name);
        if (!(device->features & feature))
            continue;
        wn_print_features(&text, feature);
        WN_TRY(wn_json_append(json_object_get(row, "features"), json_string(name), error));
    }
    return WN_OK;
}

static wn_status describe_topology(const wn_topology *topology, json_t *report, wn_error *error) {
    char allowed[512];
    hwloc_bitmap_list_snprintf(allowed, sizeof allowed, topology->allowed);
    hwloc_topology_t hwloc = topology->hwloc;
    json_t *row = json_pack(
        "{s:i, s:i, s:i, s:i, s:i, s:s}", "packages", hwloc_get_nbobjs_by_type(hwloc, HWLOC_OBJ_PACKAGE), "numa_nodes",
        hwloc_get_nbobjs_by_type(hwloc, HWLOC_OBJ_NUMANODE), "cores", hwloc_get_nbobjs_by_type(hwloc, HWLOC_OBJ_CORE),
        "cpus", hwloc_get_nbobjs_by_type(hwloc, HWLOC_OBJ_PU), "core_kinds",
        (int)wn_max(hwloc_cpukinds_get_nr(hwloc, 0), 1), "allowed_cpus", allowed);
    WN_TRY(wn_json_set(report, "topology", row, error));
    WN_TRY(wn_json_set(report, "warnings", json_array(), error));
    return wn_list_hazards(topology, json_object_get(report, "warnings"), error);
}

static wn_status describe_counters(const wn_counters *counters, json_t *report, wn_error *error) {
    json_t *row = json_pack("{s:[], s:[], s:o}", "available", "missing", "reason",
                            wn_json_text(counters->missing_count ? counters->reason : NULL));
    WN_TRY(wn_json_set(report, "counters", row, error));
    for (size_t i = 0; i < counters->count; i++)
        WN_TRY(wn_json_append(json_object_get(row, "available"), json_string(counters->names[i]), error));
    for (size_t i = 0; i < counters->missing_count; i++)
        WN_TRY(wn_json_append(json_object_get(row, "missing"), json_string(counters->missing[i]), error));
    return WN_OK;
}

static wn_status examine(wn_session *session, json_t *report, wn_error *error) {
    WN_TRY(wn_session_start(session, error));
    const wn_context *context = session->context;
    WN_TRY(wn_json_set(report, "version", json_string(wn_version()), error));
    WN_TRY(describe_device(&context->device, report, error));
    WN_TRY(wn_json_set(report, "usable_cpus", json_integer(wn_context_threads(context)), error));
    WN_TRY(wn_json_set(report, "openmp", json_boolean(context->team), error));
    WN_TRY(wn_json_set(report, "peak_gflops", json_real(measure_peak_gflops(context->device.features)), error));

    wn_topology topology;
    WN_TRY(wn_topology_open(&topology, error));
    wn_status status = describe_topology(&topology, report, error);
    wn_topology_close(&topology);
    WN_TRY(status);

    wn_counters counters;
    wn_counters_open(&counters);
    status = describe_counters(&counters, report, error);
    wn_counters_close(&counters);
    return status;
}

static void print_device(const json_t *device) {
    static const char *const levels[] = {"l1_bytes", "l2_bytes", "l3_bytes"};
    wn_say(stdout, "device    %s (%s), id %s\n", wn_text_at(device, "cpu"), wn_text_at(device, "architecture"),
           wn_text_at(device, "id"));
    printf("features  %s\ncaches   ", wn_list_phrase(json_object_get(device, "features")).text);
    for (size_t i = 0; i < WN_COUNT(levels); i++) {
        if (wn_count_at(device, levels[i]))
            printf("%s L%zu %lld KiB", i ? "," : "", i + 1, wn_count_at(device, levels[i]) / 1024);
        else
            printf("%s L%zu unknown", i ? "," : "", i + 1);
    }
    putchar('\n');
}

static void print_examination(const json_t *report) {
    const json_t *topology = json_object_get(report, "topology"), *counters = json_object_get(report, "counters");
    const json_t *warnings = json_object_get(report, "warnings");
    printf("winnow    %s, %s OpenMP\n", wn_text_at(report, "version"),
           wn_flag_at(report, "openmp") ? "with" : "without");
    print_device(json_object_get(report, "device"));
    printf("topology  packages %lld, NUMA nodes %lld, cores %lld, CPUs %lld, kinds of core %lld\n",
           wn_count_at(topology, "packages"), wn_count_at(topology, "numa_nodes"), wn_count_at(topology, "cores"),
           wn_count_at(topology, "cpus"), wn_count_at(topology, "core_kinds"));
    printf("usable    %lld of the CPUs %s\n", wn_count_at(report, "usable_cpus"), wn_text_at(topology, "allowed_cpus"));
    printf("peak      %.1f GFLOP/s, measured in f32 on one core\n", wn_figure_at(report, "peak_gflops"));
    printf("counters  %s\n", wn_list_phrase(json_object_get(counters, "available")).text);
    if (wn_text_at(counters, "reason")) {
        printf("          missing: %s; tuning works without them\n",
               wn_list_phrase(json_object_get(counters, "missing")).text);
        wn_say(stdout, "          %s\n", wn_text_at(counters, "reason"));
    }
    for (size_t i = 0; i < json_array_size(warnings); i++)
        wn_say(stdout, "warning   %s\n", json_string_value(json_array_get(warnings, i)));
}

const wn_command wn_command_doctor = {
    .name = "doctor",
    .operands = "",
    .summary = "Describe the device, its counters, and what will disturb timing.",
    .run = examine,
    .print = print_examination,
};
