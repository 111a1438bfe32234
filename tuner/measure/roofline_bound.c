/* Holding a problem's time against a roofline. */
#include <math.h>

#include "ops/op.h"
#include "tuner/measure/roofline.h"

/* From this share on, a limit explains a time whatever else might. */
#define NEAR_LIMIT 0.5

/* Below this, and a few starts of the team, calling and setting up loops take much of a run. */
#define SHORT_RUN_US 0.5

const char *wn_bound_name(wn_bound_kind kind) {
    static const char *const names[] = {"unknown", "compute", "memory", "overhead"};
    return names[kind];
}

/* Only where every operand with arithmetic on it has the one type. Integers and narrow floats have other instructions,
 * or conversions, whose peaks were not measured. Indices and masks do not count. */
static double peak_gflops(const wn_roofline *roofline, const wn_problem *problem) {
    const wn_dtype dtype = problem->inputs[0].dtype;
    for (int i = 1; i < problem->input_count; i++) {
        const wn_dtype other = problem->inputs[i].dtype;
        if (other != dtype && other != WN_DTYPE_NONE && other != WN_BOOL && other != WN_I32 && other != WN_I64)
            return NAN;
    }
    return dtype == WN_F32 ? roofline->f32_gflops : dtype == WN_F64 ? roofline->f64_gflops : NAN;
}

static double constant_bytes(const wn_problem *problem) {
    double bytes = 0;
    for (int i = 0; i < problem->input_count; i++)
        bytes += problem->inputs[i].constant ? (double)wn_dense_bytes(&problem->inputs[i]) : 0;
    return bytes;
}

/* With no cache known, there is no telling. */
static int level_holding(const wn_roofline *roofline, double bytes) {
    bool any = false;
    for (int level = 0; level < WN_LEVEL_MEMORY; level++) {
        any |= roofline->gbps[level] > 0;
        if (bytes <= roofline->cache_bytes[level] && roofline->gbps[level] > 0)
            return level;
    }
    return any || bytes > 1 << 20 ? WN_LEVEL_MEMORY : 0;
}

/* Streamed constants come from memory, and the rest from the first level that holds it. The two may overlap, so the
 * slower sets the limit. */
static double least_transfer_us(const wn_roofline *roofline, double bytes, double streamed, int *level) {
    *level = level_holding(roofline, bytes - streamed);
    if (*level == WN_LEVEL_MEMORY)
        return bytes / roofline->gbps[WN_LEVEL_MEMORY] * 1e-3;
    const double near = (bytes - streamed) / roofline->gbps[*level] * 1e-3;
    const double far = streamed / roofline->gbps[WN_LEVEL_MEMORY] * 1e-3;
    if (streamed == 0 || near > far)
        return near;
    *level = WN_LEVEL_MEMORY;
    return far;
}

static wn_bound_kind kind_of(const wn_bound *bound, bool is_short) {
    const double compute = bound->compute_share, memory = bound->memory_share;
    if (!(fmax(compute, memory) >= NEAR_LIMIT)) {
        if (is_short)
            return WN_BOUND_OVERHEAD;
        if (isnan(compute) || isnan(memory))
            return WN_BOUND_UNKNOWN;
    }
    return isnan(memory) || compute > memory ? WN_BOUND_COMPUTE : WN_BOUND_MEMORY;
}

wn_bound wn_bound_of(const wn_roofline *roofline, const wn_problem *problem, bool streamed, double microseconds) {
    const wn_cost cost = wn_problem_cost(problem);
    wn_bound bound = {.gflops = cost.operations / microseconds * 1e-3, .gbps = cost.bytes / microseconds * 1e-3};
    bound.compute_share = cost.operations > 0 ? bound.gflops / peak_gflops(roofline, problem) : 0;
    /* An op that looks up reads only some of its table, and its cost says so. */
    const double far = streamed ? fmin(constant_bytes(problem), cost.bytes) : 0;
    bound.memory_share = least_transfer_us(roofline, cost.bytes, far, &bound.level) / microseconds;
    bound.kind = kind_of(&bound, microseconds < SHORT_RUN_US + 3 * fmax(roofline->team_us, 0));
    return bound;
}

json_t *wn_bound_json(const wn_bound *bound, const wn_roofline *roofline) {
    return json_pack("{s:s, s:s, s:i, s:o, s:o, s:o, s:o}", "by", wn_bound_name(bound->kind), "level",
                     wn_level_name(bound->level), "threads", roofline->threads, "gflops", wn_json_figure(bound->gflops),
                     "gbps", wn_json_figure(bound->gbps), "compute_share", wn_json_figure(bound->compute_share),
                     "memory_share", wn_json_figure(bound->memory_share));
}
