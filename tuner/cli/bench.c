#include <math.h>

#include "tuner/cli/output.h"
#include "tuner/measure/clock.h"
#include "tuner/measure/instance.h"
#include "tuner/measure/sampler.h"
#include "tuner/measure/statistics.h"

#define DEFAULT_SECONDS 1.0

/* Of the time that is measured, this much again is spent warming up first. */
#define WARM_UP_SHARE 0.1

#define MIN_SAMPLE_SECONDS 20e-6

enum { MIN_SAMPLES = 3 };

static const wn_option options[] = {
    WN_OPTION("time", "TIME", DURATION, time, "how long to measure, as in 500ms or 5s (default: 1s)"),
    WN_MODEL_OPTIONS,
    WN_DISPATCH_OPTIONS,
};

/* A program or a plan, and how to take one sample of it. */
typedef struct subject {
    const wn_instance *instance;
    const wn_sampler *sampler;
    int batch;
} subject;

typedef struct timing {
    double median, min; /* seconds per run */
    int64_t runs;
} timing;

static wn_status sample(const subject *timed, double *seconds, wn_error *error) {
    if (timed->instance)
        return wn_instance_time(timed->instance, timed->batch, seconds, error);
    wn_reading reading;
    WN_TRY(wn_stopwatch(&timed->sampler->timed, &reading, error));
    *seconds = reading.seconds;
    return WN_OK;
}

static wn_status measure(const wn_session *session, const subject *timed, double seconds, timing *result,
                         wn_error *error) {
    struct {
        double *items;
        size_t count, capacity;
    } samples = {0};
    double ignored;
    for (const double warm = wn_now() + seconds * WARM_UP_SHARE; wn_now() < warm;)
        WN_TRY(sample(timed, &ignored, error));
    wn_status status = WN_OK;
    for (const double end = wn_now() + seconds; status == WN_OK && (samples.count < MIN_SAMPLES || wn_now() < end);)
        status = WN_GROW(&session->allocator, &samples) ? sample(timed, &samples.items[samples.count++], error)
                                                        : wn_out_of_memory(error);
    if (status == WN_OK) {
        result->median = wn_median_in_place(samples.items, samples.count);
        result->min = samples.items[0];
        result->runs = (int64_t)samples.count * timed->batch;
    }
    wn_release(&session->allocator, samples.items);
    return status;
}

static wn_status bench_model(const wn_session *session, double seconds, json_t *report, timing *result,
                             wn_error *error) {
    const wn_target *target = session->targets;
    const wn_binding *binding;
    WN_TRY(wn_target_only_binding(target, &binding, error));
    wn_instance instance;
    wn_status status = wn_target_survey(session, target, binding, &instance, error);
    if (status == WN_OK)
        wn_count_program(report, instance.program);
    wn_instance_release(&instance);
    WN_TRY(status);
    double once;
    status = wn_instance_start(&instance, &session->allocator, target->model, binding->shapes, target->files, error);
    if (status == WN_OK)
        status = wn_instance_time(&instance, 1, &once, error);
    if (status == WN_OK) {
        const subject timed = {.instance = &instance, .batch = (int)ceil(MIN_SAMPLE_SECONDS / once)};
        status = measure(session, &timed, seconds, result, error);
    }
    wn_instance_release(&instance);
    return wn_blame(target->name, status, error);
}

static wn_status describe_problem(const wn_workload_item *item, const wn_plan *plan, const timing *result,
                                  json_t *report, wn_error *error) {
    const double gflops = wn_problem_cost(&item->problem).operations / result->median * 1e-9;
    wn_count_plan(report, &plan->info, item->count);
    json_t *row =
        json_pack("{s:s, s:I, s:o, s:s, s:f, s:f, s:o}", "problem", item->text, "count", (json_int_t)item->count,
                  "choice", wn_json_text(plan->info.choice), "source", wn_source_name(plan->info.source), "median_us",
                  result->median * 1e6, "min_us", result->min * 1e6, "gflops", wn_json_figure(gflops));
    return wn_json_append(json_object_get(report, "problems"), row, error);
}

/* Returns the address of the element at index 0, or NULL if memory is refused. */
static void *allocate_operand(wn_pool *pool, const wn_operand *operand) {
    const wn_span span = wn_span_of(operand);
    const int64_t size = (int64_t)wn_dtype_size(operand->dtype);
    char *memory = wn_pool_allocate_aligned(pool, (size_t)((span.high - span.low) * size) + 1);
    return memory ? memory - span.low * size : NULL;
}

static void *make_input(wn_pool *pool, const wn_problem *problem, int index) {
    const wn_operand *operand = &problem->inputs[index];
    const wn_operand dense = wn_dense(operand->dtype, operand->shape.rank, operand->shape.dims);
    void *values = allocate_operand(pool, &dense);
    void *data = wn_is_dense(operand) ? values : allocate_operand(pool, operand);
    if (!values || !data)
        return NULL;
    problem->op->make_input(problem, index, WN_ROUND_ORDINARY, &(wn_random){(uint64_t)index}, values);
    if (data != values)
        wn_copy_elements(&dense, values, operand, data, 0, wn_elements(operand));
    return data;
}

/* A checker's case would serve too, but computes references, which take far longer than the benchmark. */
typedef struct operands {
    const void *inputs[WN_MAX_INPUTS];
    void *outputs[WN_MAX_OUTPUTS];
    wn_pool pool;
} operands;

static wn_status make_plan(const wn_context *context, const wn_workload_item *item, operands *data, wn_plan **plan,
                           wn_error *error) {
    const wn_problem *problem = &item->problem;
    if (!problem->op->make_input)
        return wn_fail(error, WN_ERROR_UNSUPPORTED, "%s cannot make its own inputs", problem->op->name);
    wn_constant constants[WN_MAX_INPUTS] = {0};
    bool allocated = true;
    for (int i = 0; i < problem->input_count && allocated; i++) {
        if (!wn_is_present(&problem->inputs[i]))
            continue;
        data->inputs[i] = make_input(&data->pool, problem, i);
        constants[i] = (wn_constant){.id = (uint64_t)i, .data = data->inputs[i], .lasting = true};
        allocated = data->inputs[i];
    }
    for (int i = 0; i < problem->output_count && allocated; i++) {
        data->outputs[i] = allocate_operand(&data->pool, &problem->outputs[i]);
        allocated = data->outputs[i];
    }
    for (int i = 0; i < problem->input_count && allocated; i++)
        if (problem->op->inputs[i].state && wn_problem_in_place(problem, i))
            data->outputs[problem->op->inputs[i].output] = (void *)data->inputs[i];
    if (!allocated)
        return wn_fail(error, WN_ERROR_MEMORY, "%s: out of memory for its operands", item->text);
    return wn_plan_build(context, &(wn_plan_request){problem, item->streamed, .constants = constants}, plan, error);
}

static wn_status bench_problem(const wn_session *session, const wn_workload_item *item, double seconds, json_t *report,
                               timing *result, wn_error *error) {
    operands data = {.pool = {.allocator = &session->allocator}};
    wn_rig rig = {&item->problem, data.inputs, data.outputs, item->streamed, .alone = true};
    wn_plan *plan = NULL;
    wn_sampler sampler;
    wn_status status = make_plan(session->context, item, &data, &plan, error);
    if (status == WN_OK)
        status = wn_sampler_start(&sampler, &rig, plan, error);
    if (status == WN_OK) {
        sampler.timed.warm_up = false; /* nothing else runs between its samples */
        status =
            measure(session, &(subject){.sampler = &sampler, .batch = sampler.timed.batch}, seconds, result, error);
    }
    if (status == WN_OK)
        status = describe_problem(item, plan, result, report, error);
    wn_rig_release(&rig);
    wn_plan_destroy(plan);
    wn_pool_release(&data.pool);
    return status;
}

/* One run of a workload is each problem as often as its count says. */
static wn_status bench_workload(const wn_session *session, double seconds, json_t *report, timing *total,
                                wn_error *error) {
    const wn_workload *workload = &session->targets->problems;
    WN_TRY(wn_json_set(report, "problems", json_array(), error));
    for (size_t i = 0; i < workload->count; i++) {
        const wn_workload_item *item = workload->items[i];
        timing one;
        WN_TRY(bench_problem(session, item, seconds / (double)workload->count, report, &one, error));
        total->median += one.median * (double)item->count;
        total->min += one.min * (double)item->count;
        total->runs = i ? wn_min(total->runs, one.runs) : one.runs;
    }
    return WN_OK;
}

static wn_status bench(wn_session *session, json_t *report, wn_error *error) {
    const double seconds = session->arguments.time > 0 ? session->arguments.time : DEFAULT_SECONDS;
    WN_TRY(wn_session_start_tuned(session, error));
    WN_TRY(wn_report_dispatch(session, report, error));
    timing result = {0};
    WN_TRY((session->targets->model ? bench_model : bench_workload)(session, seconds, report, &result, error));
    WN_TRY(wn_json_set(report, "median_us", json_real(result.median * 1e6), error));
    WN_TRY(wn_json_set(report, "min_us", json_real(result.min * 1e6), error));
    return wn_json_set(report, "runs", json_integer(result.runs), error);
}

static void print_bench(const json_t *report) {
    const json_t *problems = json_object_get(report, "problems");
    for (size_t i = 0; i < json_array_size(problems); i++) {
        const json_t *row = json_array_get(problems, i);
        printf("%lld x %s\n", wn_count_at(row, "count"), wn_text_at(row, "problem"));
        wn_say(stdout, "    %s, %.1f GFLOP/s, %s (%s)\n", wn_time_phrase(wn_figure_at(row, "median_us")).text,
               wn_figure_at(row, "gflops"), wn_text_at(row, "choice"), wn_text_at(row, "source"));
    }
    printf("median    %s\n", wn_time_phrase(wn_figure_at(report, "median_us")).text);
    printf("minimum   %s\n", wn_time_phrase(wn_figure_at(report, "min_us")).text);
    printf("runs      %lld\n", wn_count_at(report, "runs"));
    wn_print_dispatch(report);
}

const wn_command wn_command_bench = {
    .name = "bench",
    .operands = "TARGET",
    .min_targets = 1,
    .max_targets = 1,
    .summary = "Time warm runs of a target. Inputs that are not given are made up.",
    .options = WN_LIST(options),
    .run = bench,
    .print = print_bench,
};
