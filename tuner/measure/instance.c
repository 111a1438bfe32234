#include "tuner/measure/instance.h"

#include <math.h>

#include "tuner/measure/agreement.h"
#include "tuner/measure/clock.h"
#include "tuner/measure/statistics.h"

#define MIN_BURST_SECONDS 1e-3

enum { MIN_PAIRS = 3, SURVEYED_BINDINGS = 1024 };

static void *allocate_tensor(wn_pool *pool, const wn_tensor_info *tensor) {
    return wn_pool_allocate_aligned(pool, (size_t)wn_shape_elements(&tensor->shape) * wn_dtype_size(tensor->dtype) + 1);
}

static wn_status make_inputs(wn_instance *instance, const wn_tensor *files, int64_t integer, wn_error *error) {
    wn_random random = {1};
    for (size_t i = 0; i < instance->input_count; i++) {
        const wn_tensor_info *input = wn_program_input(instance->program, i);
        void *data = files[i].data ? files[i].data : allocate_tensor(&instance->pool, input);
        if (!data)
            return wn_out_of_memory(error);
        instance->inputs[i] = data;
        const int64_t missing = files[i].data ? 0 : wn_shape_elements(&input->shape);
        for (int64_t e = 0; e < missing; e++) {
            if (wn_dtype_is_float(input->dtype))
                wn_store_float(input->dtype, data, e, wn_random_float(&random, 0, 1));
            else
                wn_store_int(input->dtype, data, e, integer);
        }
    }
    return WN_OK;
}

static wn_status run(const wn_instance *instance, wn_error *error) {
    wn_program_reset(instance->program);
    return wn_program_run(instance->program, instance->inputs, NULL, error);
}

/* 1 is a valid token, position, length and mask. Only a table of one row refuses it, and takes 0. */
static wn_status run_first(wn_instance *instance, const wn_tensor *files, wn_error *error) {
    bool integers = false;
    for (size_t i = 0; i < instance->input_count; i++) {
        instance->made_up |= !files[i].data && wn_program_depends_on_data(instance->program);
        integers |= !files[i].data && !wn_dtype_is_float(wn_program_input(instance->program, i)->dtype);
    }
    WN_TRY(make_inputs(instance, files, 1, error));
    const wn_status status = run(instance, error);
    if (status == WN_ERROR_DATA && integers && make_inputs(instance, files, 0, NULL) == WN_OK &&
        run(instance, NULL) == WN_OK)
        return WN_OK;
    if (status != WN_OK && instance->made_up)
        wn_error_prefix(error, "data decides its branches or shapes, so pass --input; on made-up inputs it failed");
    return status;
}

static wn_status start(wn_instance *instance, const wn_allocator *allocator, wn_model *model,
                       const wn_program_request *request, const wn_tensor *files, wn_error *error) {
    *instance = (wn_instance){.input_count = wn_model_input_count(model),
                              .output_count = wn_model_output_count(model),
                              .pool = {.allocator = allocator}};
    WN_TRY(wn_program_build(model, request, &instance->program, error));
    instance->inputs = wn_pool_allocate(&instance->pool, instance->input_count + 1, sizeof *instance->inputs);
    if (!instance->inputs)
        return wn_out_of_memory(error);
    return request->draft ? WN_OK : run_first(instance, files, error);
}

wn_status wn_instance_start(wn_instance *instance, const wn_allocator *allocator, wn_model *model,
                            const wn_shape *shapes, const wn_tensor *files, wn_error *error) {
    return start(instance, allocator, model, &(wn_program_request){shapes}, files, error);
}

wn_status wn_instance_survey(wn_instance *instance, const wn_allocator *allocator, wn_model *model,
                             const wn_shape *shapes, const wn_tensor *files, bool must_run, wn_error *error) {
    wn_program_request request = {shapes, .draft = !must_run, .kept_bindings = SURVEYED_BINDINGS};
    WN_TRY(start(instance, allocator, model, &request, files, error));
    if (must_run || !wn_program_depends_on_data(instance->program))
        return WN_OK;
    wn_instance_release(instance);
    request.draft = false;
    return start(instance, allocator, model, &request, files, error);
}

void wn_instance_release(wn_instance *instance) {
    wn_program_destroy(instance->program);
    if (instance->pool.allocator)
        wn_pool_release(&instance->pool);
    *instance = (wn_instance){0};
}

wn_status wn_instance_time(const wn_instance *instance, int runs, double *seconds, wn_error *error) {
    const double begun = wn_now();
    for (int i = 0; i < runs; i++)
        WN_TRY(run(instance, error));
    *seconds = fmax(wn_now() - begun, 1e-9) / runs;
    return WN_OK;
}

wn_status wn_instances_compare(const wn_instance *untuned, const wn_instance *tuned, double seconds,
                               wn_comparison *comparison, wn_error *error) {
    const double deadline = wn_now() + seconds;
    double once;
    WN_TRY(wn_instance_time(untuned, 1, &once, error));
    const int burst = (int)ceil(MIN_BURST_SECONDS / once);
    /* Weights that stay in the caches from run to run are displaced by the other program's, and must be fetched again.
     */
    const int warm_up = !wn_program_streamed(untuned->program);
    const wn_instance *instances[] = {untuned, tuned};
    wn_samples samples[2] = {{0}};
    wn_random random = {comparison->signature};
    for (int pair = 0; pair < WN_MAX_SAMPLES && (pair < MIN_PAIRS || wn_now() < deadline); pair++) {
        const int first = (int)wn_random_int(&random, 0, 1);
        for (int turn = 0; turn < 2; turn++) {
            const int side = first ^ turn;
            if (warm_up)
                WN_TRY(run(instances[side], error));
            WN_TRY(wn_instance_time(instances[side], burst, &samples[side].seconds[samples[side].count++], error));
        }
    }
    /* Last, so that what goes wrong only in later runs shows. */
    wn_compare_results(untuned->program, tuned->program, untuned->output_count, comparison);
    comparison->default_us = wn_summarise(&samples[0]).median * 1e6;
    comparison->tuned_us = wn_summarise(&samples[1]).median * 1e6;
    comparison->speedup = wn_paired_ratio(&samples[0], &samples[1]);
    return WN_OK;
}
