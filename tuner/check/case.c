/* Making a case: seeded inputs, and the reference's outputs and tolerances for them. */
#include "tuner/check/case.h"

/* The problem as the reference runs it for a check: dense, with no constants, and with f64 for every float where the op
 * has a tolerance. */
typedef struct widened {
    wn_problem problem;
    void *inputs[WN_MAX_INPUTS];
    void *magnitudes[WN_MAX_OUTPUTS];
} widened;

static bool is_inexact(const wn_problem *problem) {
    bool gives_floats = false;
    for (int i = 0; i < problem->output_count; i++)
        gives_floats |= wn_dtype_is_float(problem->outputs[i].dtype);
    return gives_floats && problem->op->tolerance;
}

static void widen(wn_operand *operand, bool to_f64) {
    operand->dtype = to_f64 && wn_is_present(operand) ? WN_F64 : operand->dtype;
    operand->constant = false;
    wn_make_dense(operand);
}

static wn_problem widened_problem(const wn_problem *problem) {
    wn_problem wide = *problem;
    const bool inexact = is_inexact(problem);
    for (int i = 0; i < wide.input_count; i++)
        widen(&wide.inputs[i], inexact && (problem->op->promotes || wn_dtype_is_float(wide.inputs[i].dtype)));
    for (int i = 0; i < wide.output_count; i++)
        widen(&wide.outputs[i], inexact && wn_dtype_is_float(wide.outputs[i].dtype));
    return wide;
}

static wn_status run_reference(const wn_context *context, const wn_problem *problem, void *const *inputs,
                               void *const *outputs, wn_error *error) {
    wn_plan *plan;
    WN_TRY(wn_plan_build(context, &(wn_plan_request){.problem = problem, .reference = true}, &plan, error));
    void *scratch = wn_allocate(&context->allocator, wn_plan_scratch_size(plan));
    const wn_status status =
        scratch ? wn_plan_run(plan, (const void *const *)inputs, outputs, scratch, error) : wn_out_of_memory(error);
    wn_release(&context->allocator, scratch);
    wn_plan_destroy(plan);
    return status;
}

/* Leaves the values in `dense` too. They are read back from where kernels find them, so a stride of 0 repeats them for
 * the reference as well. */
static void write_input(const wn_case *subject, wn_round round, int input, void *dense) {
    const wn_guarded *guarded = &subject->trials[round].inputs[input];
    wn_random random = {subject->seed};
    random.state = wn_random_bits(&random) + (uint64_t)input;
    subject->problem.op->make_input(&subject->problem, input, round, &random, dense);
    wn_guarded_write(guarded, dense);
    wn_guarded_read(guarded, dense);
}

static bool make_input(wn_case *subject, wn_round round, int input, widened *wide) {
    const wn_problem *problem = &subject->problem;
    const wn_operand *operand = &problem->inputs[input];
    wn_trial *trial = &subject->trials[round];
    wn_guarded *guarded = &trial->inputs[input];
    if (!wn_guarded_create(&subject->context->allocator, operand, round == WN_ROUND_ORDINARY ? 0 : 1 + input, guarded))
        return false;
    void *values = wide->inputs[input];
    write_input(subject, round, input, values);
    trial->pointers[input] = guarded->data;
    const wn_dtype rounded = wn_dtype_is_float(operand->dtype) ? operand->dtype : problem->outputs[0].dtype;
    /* Backwards, since they grow where they lie. */
    for (int64_t i = wide->problem.inputs[input].dtype != operand->dtype ? wn_elements(operand) : 0; i-- > 0;) {
        double value;
        wn_convert(operand->dtype, values, i, rounded, &value, 0);
        ((double *)values)[i] = wn_load_float(rounded, &value, 0);
    }
    return true;
}

wn_status wn_case_restore_inputs(wn_case *subject, wn_round round, wn_error *error) {
    for (int i = 0; i < subject->problem.input_count; i++) {
        const wn_guarded *guarded = &subject->trials[round].inputs[i];
        if (!guarded->block)
            continue;
        void *dense = wn_allocate(&subject->context->allocator, wn_dense_bytes(&guarded->operand));
        if (!dense)
            return wn_out_of_memory(error);
        wn_guarded_poison(guarded);
        write_input(subject, round, i, dense);
        wn_release(&subject->context->allocator, dense);
    }
    return WN_OK;
}

static bool make_tolerances(wn_case *subject, wn_trial *trial, int index, const double *magnitudes) {
    const wn_problem *problem = &subject->problem;
    const wn_operand *output = &problem->outputs[index], *first = &problem->inputs[0];
    wn_expected *result = &trial->outputs[index];
    const int64_t count = wn_elements(output);
    result->allowed = wn_allocate(&subject->context->allocator, (size_t)count * sizeof *result->allowed);
    if (!result->allowed)
        return false;
    const double precision = output->dtype == WN_F64 ? 0x1p-29 : 1;
    const bool aligned = wn_is_present(first) && wn_same_shape(&first->shape, &output->shape);
    for (int64_t i = 0; i < count; i++) {
        const wn_expectation expected = {
            .value = ((const double *)result->values)[i],
            .magnitude = magnitudes[i],
            .input = aligned ? wn_load_float(first->dtype, trial->pointers[0], wn_offset_of(first, i)) : 0,
            .output = index};
        result->allowed[i] = precision * problem->op->tolerance(problem, expected);
    }
    return true;
}

static wn_status add_tolerances(wn_case *subject, wn_round round, widened *wide, wn_error *error) {
    const wn_problem *problem = &subject->problem;
    wn_trial *trial = &subject->trials[round];
    if (problem->op->magnitude && round != WN_ROUND_TURNED) {
        wn_problem scales = wide->problem;
        problem->op->magnitude(&scales, (double *const *)wide->inputs);
        WN_TRY(run_reference(subject->context, &scales, wide->inputs, wide->magnitudes, error));
    }
    for (int i = 0; i < problem->output_count; i++)
        if (trial->outputs[i].dtype == WN_F64 && !make_tolerances(subject, trial, i, wide->magnitudes[i]))
            return wn_out_of_memory(error);
    if (!problem->op->spread || trial->outputs[0].dtype != WN_F64)
        return WN_OK;
    trial->may_be_nan =
        wn_allocate_zeroed(&subject->context->allocator, (size_t)wn_elements(problem->outputs), sizeof(bool));
    if (!trial->may_be_nan)
        return wn_out_of_memory(error);
    problem->op->spread(problem, trial->outputs[0].values, trial->may_be_nan);
    return WN_OK;
}

static wn_status make_trial(wn_case *subject, wn_round round, widened *wide, wn_error *error) {
    const wn_problem *problem = &subject->problem;
    void *values[WN_MAX_OUTPUTS];
    for (int i = 0; i < problem->output_count; i++) {
        const wn_operand *output = &wide->problem.outputs[i];
        values[i] = wn_allocate(&subject->context->allocator, wn_dense_bytes(output));
        subject->trials[round].outputs[i] = (wn_expected){output->dtype, values[i]};
        if (!values[i])
            return wn_out_of_memory(error);
    }
    for (int i = 0; i < problem->input_count; i++)
        if (wn_is_present(&problem->inputs[i]) && !make_input(subject, round, i, wide))
            return wn_out_of_memory(error);
    WN_TRY(run_reference(subject->context, &wide->problem, wide->inputs, values, error));
    return is_inexact(problem) ? add_tolerances(subject, round, wide, error) : WN_OK;
}

static bool allocate_buffers(wn_case *subject, widened *wide) {
    const wn_allocator *allocator = &subject->context->allocator;
    const wn_problem *problem = &subject->problem;
    for (int i = 0; i < WN_MAX_INPUTS; i++) {
        wide->inputs[i] = wn_allocate(allocator, wn_dense_bytes(&wide->problem.inputs[i]));
        if (!wide->inputs[i])
            return false;
    }
    for (int i = 0; i < problem->output_count; i++) {
        const wn_operand *output = &problem->outputs[i];
        subject->dense[i] = wn_allocate(allocator, wn_dense_bytes(output));
        wide->magnitudes[i] =
            wn_allocate_zeroed(allocator, is_inexact(problem) ? wn_dense_bytes(&wide->problem.outputs[i]) : 0, 1);
        if (!subject->dense[i] || !wide->magnitudes[i] ||
            !wn_guarded_create(allocator, output, 0, &subject->aligned[i]) ||
            !wn_guarded_create(allocator, output, 3, &subject->shifted[i]))
            return false;
        subject->timed_outputs[i] = subject->aligned[i].data;
    }
    return true;
}

static wn_status fill_case(wn_case *subject, wn_error *error) {
    const wn_allocator *allocator = &subject->context->allocator;
    if (!subject->problem.op->make_input)
        return wn_fail(error, WN_ERROR_UNSUPPORTED, "%s cannot be checked: it does not make inputs",
                       subject->problem.op->name);
    widened wide = {widened_problem(&subject->problem)};
    wn_status status = allocate_buffers(subject, &wide) ? WN_OK : wn_out_of_memory(error);
    for (wn_round round = 0; round < subject->rounds && status == WN_OK; round++)
        status = make_trial(subject, round, &wide, error);
    for (int i = 0; i < WN_MAX_INPUTS; i++) {
        subject->timed_inputs[i] = subject->trials[WN_ROUND_ORDINARY].pointers[i];
        wn_release(allocator, wide.inputs[i]);
    }
    for (int i = 0; i < WN_MAX_OUTPUTS; i++)
        wn_release(allocator, wide.magnitudes[i]);
    return status;
}

static wn_status create(const wn_context *context, const wn_problem *problem, uint64_t seed, wn_round rounds,
                        wn_case **created, wn_error *error) {
    *created = wn_allocate(&context->allocator, sizeof **created);
    if (!*created)
        return wn_out_of_memory(error);
    **created = (wn_case){context, *problem, seed, rounds, .store = wn_store_over(&context->allocator)};
    return fill_case(*created, error);
}

wn_status wn_case_create_with(const wn_context *context, const wn_problem *problem, const wn_case_options *options,
                              wn_case **created, wn_error *error) {
    const uint64_t seed = options->seed;
    wn_problem varied = *problem;
    wn_status status = create(context, problem, seed, WN_ROUND_COUNT, created, error);
    if (status == WN_OK && wn_vary_attributes(&varied))
        status = create(context, &varied, seed, WN_ROUND_ORDINARY + 1, &(*created)->varied, error);
    if (status != WN_OK) {
        wn_case_destroy(*created);
        *created = NULL;
    }
    return status;
}

void wn_case_destroy(wn_case *subject) {
    if (!subject)
        return;
    const wn_allocator *allocator = &subject->context->allocator;
    for (wn_trial *trial = subject->trials; trial < subject->trials + WN_ROUND_COUNT; trial++) {
        for (int i = 0; i < WN_MAX_INPUTS; i++)
            wn_guarded_release(allocator, &trial->inputs[i]);
        for (int i = 0; i < WN_MAX_OUTPUTS; i++) {
            wn_release(allocator, trial->outputs[i].values);
            wn_release(allocator, trial->outputs[i].allowed);
        }
        wn_release(allocator, trial->may_be_nan);
    }
    for (int i = 0; i < WN_MAX_OUTPUTS; i++) {
        wn_guarded_release(allocator, &subject->aligned[i]);
        wn_guarded_release(allocator, &subject->shifted[i]);
        wn_release(allocator, subject->dense[i]);
    }
    wn_store_release(&subject->store);
    wn_case_destroy(subject->varied);
    wn_release(allocator, subject);
}

wn_status wn_case_plan_round(wn_case *subject, wn_round round, const wn_choice *choice, bool streamed, wn_store *store,
                             wn_plan **plan, wn_error *error) {
    wn_constant constants[WN_MAX_INPUTS];
    for (int i = 0; i < WN_MAX_INPUTS; i++)
        constants[i] = (wn_constant){.id = (uint64_t)i, .data = subject->trials[round].pointers[i], .lasting = true};
    const wn_plan_request request = {
        .problem = &subject->problem, .streamed = streamed, .choice = choice, .constants = constants, .store = store};
    return wn_plan_build(subject->context, &request, plan, error);
}

const void *wn_case_share(wn_case *subject, wn_round round, int input, const wn_guarded *outputs) {
    const int index = subject->problem.op->inputs[input].output;
    wn_guarded_read(&subject->trials[round].inputs[input], subject->dense[index]);
    wn_guarded_write(&outputs[index], subject->dense[index]);
    return outputs[index].data;
}

wn_status wn_case_plan(wn_case *subject, const wn_choice *choice, bool streamed, wn_plan **plan, wn_error *error) {
    for (int i = 0; i < subject->problem.input_count; i++)
        if (subject->problem.op->inputs[i].state && wn_problem_in_place(&subject->problem, i))
            subject->timed_inputs[i] = wn_case_share(subject, WN_ROUND_ORDINARY, i, subject->aligned);
    return wn_case_plan_round(subject, WN_ROUND_ORDINARY, choice, streamed, &subject->store, plan, error);
}

const void *const *wn_case_inputs(const wn_case *subject) {
    return subject->timed_inputs;
}

void *const *wn_case_outputs(const wn_case *subject) {
    return subject->timed_outputs;
}
