/* Making a case: seeded inputs, and the reference's outputs and tolerances for them. */
#include "tuner/check/case.h"

/* The problem as the reference runs it for a check: dense, with no constants, and with f64 for every float. */
typedef struct widened {
    wn_problem problem;
    void *inputs[WN_MAX_INPUTS];
    double *magnitudes;
} widened;

static void widen(wn_operand *operand) {
    operand->dtype = wn_dtype_is_float(operand->dtype) ? WN_F64 : operand->dtype;
    operand->constant = false;
    wn_make_dense(operand);
}

static wn_status run_reference(const wn_context *context, const wn_problem *problem, void *const *inputs, void *output,
                               wn_error *error) {
    wn_plan *plan;
    WN_TRY(wn_plan_build(context, &(wn_plan_request){.problem = problem, .reference = true}, &plan, error));
    void *scratch = wn_allocate(&context->allocator, wn_plan_scratch_size(plan));
    const wn_status status =
        scratch ? wn_plan_run(plan, (const void *const *)inputs, &output, scratch, error) : wn_out_of_memory(error);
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

static bool make_input(wn_case *subject, wn_round round, int input, void *wide) {
    const wn_operand *operand = &subject->problem.inputs[input];
    wn_trial *trial = &subject->trials[round];
    wn_guarded *guarded = &trial->inputs[input];
    if (!wn_guarded_create(&subject->context->allocator, operand, round == WN_ROUND_ORDINARY ? 0 : 1 + input, guarded))
        return false;
    write_input(subject, round, input, wide);
    trial->pointers[input] = guarded->data;
    for (int64_t i = wn_dtype_is_float(operand->dtype) ? wn_elements(operand) : 0; i-- > 0;)
        wn_store_float(WN_F64, wide, i, wn_load_float(operand->dtype, wide, i));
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

static wn_status make_tolerances(wn_case *subject, wn_round round, widened *wide, wn_error *error) {
    const wn_problem *problem = &subject->problem;
    const wn_operand *output = &problem->outputs[0], *first = &problem->inputs[0];
    wn_trial *trial = &subject->trials[round];
    const int64_t count = wn_elements(output);
    trial->allowed = wn_allocate(&subject->context->allocator, (size_t)count * sizeof *trial->allowed);
    if (!trial->allowed)
        return wn_out_of_memory(error);
    if (problem->op->magnitude && round != WN_ROUND_TURNED) {
        wn_problem scales = wide->problem;
        problem->op->magnitude(&scales, (double *const *)wide->inputs);
        WN_TRY(run_reference(subject->context, &scales, wide->inputs, wide->magnitudes, error));
    }
    const double precision = output->dtype == WN_F64 ? 0x1p-29 : 1;
    const bool aligned = wn_same_shape(&first->shape, &output->shape);
    for (int64_t i = 0; i < count; i++) {
        const wn_expectation expected = {
            .value = ((const double *)trial->expected)[i],
            .magnitude = wide->magnitudes[i],
            .input = aligned ? wn_load_float(first->dtype, trial->pointers[0], wn_offset_of(first, i)) : 0};
        trial->allowed[i] = precision * problem->op->tolerance(problem, expected);
    }
    return WN_OK;
}

static wn_status make_trials(wn_case *subject, widened *wide, wn_error *error) {
    const wn_allocator *allocator = &subject->context->allocator;
    const wn_problem *problem = &subject->problem;
    const size_t output_bytes = wn_dense_bytes(&wide->problem.outputs[0]);
    const bool inexact = problem->op->tolerance && wn_dtype_is_float(problem->outputs[0].dtype);
    for (int i = 0; i < problem->input_count; i++) {
        wide->inputs[i] = wn_allocate(allocator, wn_dense_bytes(&wide->problem.inputs[i]));
        if (!wide->inputs[i])
            return wn_out_of_memory(error);
    }
    wide->magnitudes = wn_allocate_zeroed(allocator, inexact ? output_bytes : 0, 1);
    for (wn_round round = 0; round < subject->rounds; round++) {
        wn_trial *trial = &subject->trials[round];
        trial->expected = wn_allocate(allocator, output_bytes);
        if (!trial->expected || !wide->magnitudes)
            return wn_out_of_memory(error);
        for (int i = 0; i < problem->input_count; i++)
            if (wn_is_present(&problem->inputs[i]) && !make_input(subject, round, i, wide->inputs[i]))
                return wn_out_of_memory(error);
        WN_TRY(run_reference(subject->context, &wide->problem, wide->inputs, trial->expected, error));
        if (inexact)
            WN_TRY(make_tolerances(subject, round, wide, error));
        if (problem->op->spread) {
            trial->may_be_nan = wn_allocate_zeroed(allocator, (size_t)wn_elements(problem->outputs), sizeof(bool));
            if (!trial->may_be_nan)
                return wn_out_of_memory(error);
            problem->op->spread(problem, trial->expected, trial->may_be_nan);
        }
    }
    return WN_OK;
}

static wn_status fill_case(wn_case *subject, wn_error *error) {
    const wn_allocator *allocator = &subject->context->allocator;
    const wn_operand *output = &subject->problem.outputs[0];
    if (!subject->problem.op->make_input || subject->problem.output_count != 1)
        return wn_fail(error, WN_ERROR_UNSUPPORTED, "%s cannot be checked: that needs make_input, and one output",
                       subject->problem.op->name);
    subject->dense = wn_allocate(allocator, wn_dense_bytes(output));
    if (!subject->dense || !wn_guarded_create(allocator, output, 0, &subject->output) ||
        !wn_guarded_create(allocator, output, 3, &subject->shifted))
        return wn_out_of_memory(error);

    widened wide = {.problem = subject->problem};
    for (int i = 0; i < wide.problem.input_count; i++)
        widen(&wide.problem.inputs[i]);
    widen(&wide.problem.outputs[0]);
    const wn_status status = make_trials(subject, &wide, error);
    for (int i = 0; i < WN_MAX_INPUTS; i++)
        wn_release(allocator, wide.inputs[i]);
    wn_release(allocator, wide.magnitudes);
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

/* Moves the first value of each attribute that keys leave out to the other side of 1, and the next ones just above it,
 * so that a pair of bounds stays in order and near the results. Returns whether there is any. */
static bool vary_attributes(wn_problem *problem) {
    float next = 0;
    for (int i = 0; i < WN_MAX_ATTRIBUTES; i++) {
        const wn_attribute *attribute = &problem->op->attributes[i];
        wn_attribute_value *value = &problem->attributes[i];
        for (int v = 0; attribute->left_out_of_key && attribute->kind == WN_ATTRIBUTE_FLOATS && v < value->count; v++)
            value->floats[v] = next = next > 0 ? next + 0.375F : value->floats[v] < 1 ? 1.125F : 0.25F;
    }
    return next > 0;
}

wn_status wn_case_create(const wn_context *context, const wn_problem *problem, uint64_t seed, wn_case **created,
                         wn_error *error) {
    wn_problem varied = *problem;
    wn_status status = create(context, problem, seed, WN_ROUND_COUNT, created, error);
    if (status == WN_OK && vary_attributes(&varied) && wn_problem_finish(&varied, NULL) == WN_OK)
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
        wn_release(allocator, trial->expected);
        wn_release(allocator, trial->allowed);
        wn_release(allocator, trial->may_be_nan);
    }
    wn_guarded_release(allocator, &subject->output);
    wn_guarded_release(allocator, &subject->shifted);
    wn_release(allocator, subject->dense);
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

wn_status wn_case_plan(wn_case *subject, const wn_choice *choice, bool streamed, wn_plan **plan, wn_error *error) {
    return wn_case_plan_round(subject, WN_ROUND_ORDINARY, choice, streamed, &subject->store, plan, error);
}

const void *const *wn_case_inputs(const wn_case *subject) {
    return subject->trials[WN_ROUND_ORDINARY].pointers;
}

void *const *wn_case_outputs(const wn_case *subject) {
    return &subject->output.data;
}
