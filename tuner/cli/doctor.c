#include <math.h>
#include <unistd.h>

#include "dispatch/gpu.h"
#include "tuner/cli/device.h"
#include "tuner/cli/gpu.h"
#include "tuner/measure/counters.h"
#include "tuner/measure/hazards.h"
#include "tuner/measure/roofline.h"

static const wn_option options[] = {
    WN_OPTION("db", "FILE", TEXT, db, "take the device's name from here (default: $WINNOW_DB, then winnow.db)"),
    WN_OPTION("cores", "KIND|SET", TEXT, cores, "measure these cores: big, little, or a set such as 4-7"),
    WN_GPU_OPTION,
};

static json_t *known(int64_t value) {
    return value > 0 ? json_integer(value) : json_null();
}

static json_t *known_text(const char *text) {
    return wn_json_text(*text ? text : NULL);
}

/* A database that was not asked for must not keep the doctor away. */
static wn_status find_stored_device(wn_session *session, wn_stored_device *stored, wn_error *error) {
    *stored = (wn_stored_device){""};
    const char *path = wn_session_db_path(session);
    if (!session->arguments.db && access(path, F_OK) != 0)
        return WN_OK;
    wn_status status = wn_db_open(&session->allocator, path, WN_DB_READ, &session->db, error);
    if (status == WN_OK)
        status = wn_session_stored_device(session, stored, error);
    if (status == WN_OK)
        return wn_warn_of_other_devices(session, error);
    if (session->arguments.db)
        return status;
    wn_say(stderr, "winnow: %s\n", error->message);
    return WN_OK;
}

static wn_status describe_device(wn_session *session, json_t *report, wn_error *error) {
    const wn_device *device = &session->context->device;
    wn_stored_device stored;
    WN_TRY(find_stored_device(session, &stored, error));
    json_t *row =
        json_pack("{s:o, s:o, s:o, s:o, s:[], s:o, s:o, s:o, s:o, s:o}", "id",
                  wn_json_text(*stored.id ? stored.id : device->id), "name", known_text(stored.name), "architecture",
                  wn_json_text(device->architecture), "cpu", wn_json_text(device->cpu), "features", "l1_bytes",
                  known(device->cache_bytes[0]), "l2_bytes", known(device->cache_bytes[1]), "l3_bytes",
                  known(device->cache_bytes[2]), "board", known_text(device->board), "top_mhz", known(device->top_mhz));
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

static wn_status describe_kinds(const wn_topology *topology, json_t *kinds, wn_error *error) {
    for (int kind = 1; topology->cores.kinds > 1 && kind <= topology->cores.kinds; kind++) {
        const cpu_set_t cpus = wn_topology_cpus_of(topology, kind);
        json_t *row = json_pack("{s:i, s:o, s:s}", "kind", kind, "name",
                                wn_json_text(wn_core_kind_name(topology, kind)), "cpus", wn_cpu_list_of(&cpus).text);
        WN_TRY(wn_json_append(kinds, row, error));
    }
    return WN_OK;
}

/* The process is bound to `cores` already, but not on a described topology. */
static wn_status describe_topology(wn_topology *topology, const char *cores, json_t *report, wn_error *error) {
    if (cores)
        WN_TRY(wn_select_cores(topology, cores, error));
    json_t *row = json_pack("{s:i, s:i, s:i, s:i, s:i, s:[], s:s}", "packages", topology->packages, "numa_nodes",
                            topology->numa_nodes, "cores", topology->core_count, "cpus", topology->cpu_count,
                            "core_kinds", (int)wn_max(topology->cores.kinds, 1), "kinds", "allowed_cpus",
                            wn_cpu_list_of(&topology->allowed).text);
    WN_TRY(wn_json_set(report, "topology", row, error));
    WN_TRY(describe_kinds(topology, json_object_get(row, "kinds"), error));
    WN_TRY(wn_json_set(report, "warnings", json_array(), error));
    return wn_list_hazards(topology, json_object_get(report, "warnings"), error);
}

/* This binds the process's threads, so it comes last. */
static wn_status describe_rooflines(const wn_context *context, json_t *report, wn_error *error) {
    wn_place_team(context);
    wn_roofline roofline;
    wn_measure_roofline(context, false, &roofline);
    WN_TRY(wn_json_set(report, "peak_gflops", wn_json_figure(roofline.f32_gflops), error));
    WN_TRY(wn_json_set(report, "rooflines", json_pack("[o]", wn_roofline_json(&roofline)), error));
    if (!context->team || context->setting.threads == 1)
        return WN_OK;
    wn_measure_roofline(context, true, &roofline);
    return wn_json_append(json_object_get(report, "rooflines"), wn_roofline_json(&roofline), error);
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

static wn_status describe_gpus(const wn_context *context, json_t *report, wn_error *error) {
    const wn_gpu_link *link = wn_context_gpu(context);
    WN_TRY(wn_json_set(report, "gpus", json_array(), error));
    for (const wn_gpu_info *gpu = link->infos; gpu < link->infos + link->count; gpu++) {
        json_t *row = wn_describe_gpu(gpu);
        WN_TRY(wn_json_append(json_object_get(report, "gpus"), row, error));
        WN_TRY(wn_json_set(row, "number", json_integer(gpu - link->infos), error));
        WN_TRY(wn_json_set(row, "picked", json_boolean(gpu == link->picked), error));
    }
    return wn_json_set(report, "no_gpu", wn_json_text(link->picked ? NULL : link->absence), error);
}

static wn_status examine(wn_session *session, json_t *report, wn_error *error) {
    WN_TRY(wn_session_start(session, error));
    const wn_context *context = session->context;
    WN_TRY(wn_json_set(report, "version", json_string(wn_version()), error));
    WN_TRY(describe_device(session, report, error));
    WN_TRY(wn_json_set(report, "usable_cpus", json_integer(wn_context_threads(context)), error));
    WN_TRY(wn_json_set(report, "openmp", json_boolean(context->team), error));
    WN_TRY(wn_json_set(report, "core_kind", json_integer(context->setting.core_kind), error));

    wn_topology topology;
    WN_TRY(wn_topology_open(&topology, error));
    wn_status status = describe_topology(&topology, session->arguments.cores, report, error);
    wn_topology_close(&topology);
    WN_TRY(status);

    wn_counters counters;
    wn_counters_open(&counters);
    status = describe_counters(&counters, report, error);
    wn_counters_close(&counters);
    WN_TRY(status);
    wn_session_vet_gpu(session);
    WN_TRY(describe_gpus(context, report, error));
    return describe_rooflines(context, report, error);
}

static void print_device(const json_t *device) {
    static const char *const levels[] = {"l1_bytes", "l2_bytes", "l3_bytes"};
    wn_say(stdout, "device    %s (%s), id %s\n", wn_text_at(device, "cpu"), wn_text_at(device, "architecture"),
           wn_text_at(device, "id"));
    if (wn_text_at(device, "name"))
        wn_say(stdout, "name      %s\n", wn_text_at(device, "name"));
    wn_say(stdout, "board     %s", wn_text_at(device, "board") ? wn_text_at(device, "board") : "unknown");
    if (wn_count_at(device, "top_mhz"))
        printf(", up to %lld MHz", wn_count_at(device, "top_mhz"));
    printf("\nfeatures  %s\ncaches   ", wn_list_phrase(json_object_get(device, "features")).text);
    for (size_t i = 0; i < WN_COUNT(levels); i++) {
        if (wn_count_at(device, levels[i]))
            printf("%s L%zu %lld KiB", i ? "," : "", i + 1, wn_count_at(device, levels[i]) / 1024);
        else
            printf("%s L%zu unknown", i ? "," : "", i + 1);
    }
    putchar('\n');
}

static void print_kind(const json_t *kind) {
    printf("kind %-4lld CPUs %s", wn_count_at(kind, "kind"), wn_text_at(kind, "cpus"));
    if (wn_text_at(kind, "name"))
        printf(" (%s)", wn_text_at(kind, "name"));
    putchar('\n');
}

static void print_figure(const char *before, double value, const char *after) {
    if (isfinite(value))
        printf("%s%.1f%s", before, value, after);
    else
        printf("%s-%s", before, after);
}

static void print_roofline(const json_t *json) {
    const wn_roofline roofline = wn_roofline_of(json);
    printf("peak      %d thread%s:", roofline.threads, roofline.threads == 1 ? "" : "s");
    print_figure(" ", roofline.f32_gflops, " GFLOP/s in f32");
    print_figure(", ", roofline.f64_gflops, " in f64");
    for (int level = 0; level < WN_LEVEL_COUNT; level++) {
        print_figure(level ? ", " : "; reads ", roofline.gbps[level], level ? " from " : " GB/s from ");
        printf("%s", wn_level_name(level));
    }
    putchar('\n');
}

static void print_gpus(const json_t *report) {
    const json_t *gpus = json_object_get(report, "gpus");
    for (size_t i = 0; i < json_array_size(gpus); i++) {
        const json_t *gpu = json_array_get(gpus, i);
        printf("GPU %-5zu ", i);
        wn_print_gpu(gpu);
        if (wn_text_at(gpu, "unusable"))
            printf("\n          it %s\n", wn_text_at(gpu, "unusable"));
        else
            printf("\n          subgroups of %lld, %s cooperative matrices, %s memory%s\n",
                   wn_count_at(gpu, "subgroup"), json_is_array(json_object_get(gpu, "f16_matrix")) ? "with" : "without",
                   wn_flag_at(gpu, "unified") ? "unified" : "its own",
                   wn_flag_at(gpu, "picked") ? "; this one is used" : "");
    }
    if (wn_text_at(report, "no_gpu"))
        wn_say(stdout, "shaders   are not used: each %s\n", wn_text_at(report, "no_gpu"));
}

static void print_each(const json_t *rows, void (*print)(const json_t *row)) {
    for (size_t i = 0; i < json_array_size(rows); i++)
        print(json_array_get(rows, i));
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
    print_each(json_object_get(topology, "kinds"), print_kind);
    printf("usable    %lld of the CPUs %s\n", wn_count_at(report, "usable_cpus"), wn_text_at(topology, "allowed_cpus"));
    print_each(json_object_get(report, "rooflines"), print_roofline);
    print_gpus(report);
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
    .summary = "Describe the device, its GPUs and counters, and what will disturb timing.",
    .options = WN_LIST(options),
    .run = examine,
    .print = print_examination,
};
