/* A case's life, and the inputs of its trials. */
#include "tuner/check/case.h"

#include <float.h>
#include <math.h>

/* Turned trials have the seed of the ones that they turn. */
static const struct {
    wn_round round;
    uint32_t seed;
    wn_placing placing;
} recipes[WN_TRIAL_COUNT] = {
    [WN_TRIAL_ORDINARY] = {WN_ROUND_ORDINARY, 0, WN_PLACE_ALIGNED},
    [WN_TRIAL_TURNED] = {WN_ROUND_TURNED, 0, WN_PLACE_SHIFTED},
    [WN_TRIAL_EXTREME] = {WN_ROUND_EXTREME, 1, WN_PLACE_AT_END},
    [WN_TRIAL_VARIED] = {WN_ROUND_ORDINARY, 2, WN_PLACE_AT_END},
    [WN_TRIAL_SIGNS] = {WN_ROUND_ORDINARY, 3, WN_PLACE_SHIFTED},
    [WN_TRIAL_TURNED_SIGNS] = {WN_ROUND_TURNED, 3, WN_PLACE_SHIFTED},
};

wn_site wn_case_site(const wn_case *subject, wn_placing placing, unsigned char poison) {
    return (wn_site){&subject->context->allocator, subject->options.fences, placing, poison};
}

wn_placing wn_trial_placing(wn_trial_kind kind) {
    return recipes[kind].placing;
}

/* Inputs */

static void keep_signs(const wn_operand *operand, void *values) {
    double total = 0;
    const int64_t count = wn_elements(operand);
    for (int64_t i = 0; i < count; i++)
        total += fabs(wn_load_float(operand->dtype, values, i));
    const double size = exp2(round(log2(total / (double)wn_max(count, 1))));
    for (int64_t i = 0; i < count; i++)
        wn_store_float(operand->dtype, values, i, copysign(size, wn_load_float(operand->dtype, values, i)));
}

/* Where denormals are flushed, a kernel may take one for 0 or not, and so none is given. */
static void flush(const wn_operand *operand, void *values) {
    const double smallest = operand->dtype == WN_F64 ? DBL_MIN : FLT_MIN;
    for (int64_t i = wn_elements(operand); i-- > 0;) {
        const double value = wn_load_float(operand->dtype, values, i);
        if (fabs(value) < smallest)
            wn_store_float(operand->dtype, values, i, copysign(0, value));
    }
}

static bool fill_input(const wn_case *subject, wn_trial *trial, int input) {
    const wn_allocator *allocator = &subject->context->allocator;
    const wn_operand *operand = &trial->problem->inputs[input];
    const wn_site site = wn_case_site(subject, recipes[trial->kind].placing, WN_POISON);
    wn_guarded *guarded = &trial->inputs[input];
    if (guarded->block)
        wn_guarded_poison(guarded, WN_POISON);
    else if (!wn_guarded_create(&site, operand, input, guarded))
        return false;
    void *spare = wn_is_dense(operand) ? NULL : wn_allocate(allocator, wn_dense_bytes(operand));
    void *values = wn_is_dense(operand) ? guarded->data : spare;
    if (!values)
        return false;
    wn_random random = {subject->options.seed + ((uint64_t)recipes[trial->kind].seed << 32)};
    random.state = wn_random_bits(&random) + (uint64_t)input;
    trial->problem->op->make_input(trial->problem, input, recipes[trial->kind].round, &random, values);
    if (wn_dtype_is_float(operand->dtype) && wn_trial_has_signs(trial))
        keep_signs(operand, values);
    if (wn_dtype_is_float(operand->dtype) && subject->context->flush_denormals)
        flush(operand, values);
    if (spare)
        wn_guarded_write(guarded, spare);
    wn_release(allocator, spare);
    return true;
}

wn_status wn_trial_fill(wn_case *subject, wn_trial_kind kind, wn_error *error) {
    wn_trial *trial = &subject->trials[kind];
    trial->kind = kind;
    trial->problem = kind == WN_TRIAL_VARIED ? &subject->varied : &subject->problem;
    for (int i = 0; i < trial->problem->input_count; i++) {
        if (wn_is_present(&trial->problem->inputs[i]) && !fill_input(subject, trial, i)) {
            trial->problem = NULL;
            return wn_out_of_memory(error);
        }
    }
    return WN_OK;
}

void wn_trial_release(wn_case *subject, wn_trial *trial) {
    const wn_allocator *allocator = &subject->context->allocator;
    for (int i = 0; i < WN_MAX_INPUTS; i++)
        wn_guarded_release(&trial->inputs[i]);
    for (int i = 0; i < WN_MAX_OUTPUTS; i++)
        wn_release(allocator, trial->canonical[i]);
    wn_expected_release(allocator, &trial->expected);
    *trial = (wn_trial){0};
}

wn_status wn_trial_plan(const wn_case *subject, const wn_trial *trial, const wn_choice *choice, bool streamed,
                        wn_store *store, wn_plan **plan, wn_error *error) {
    wn_constant constants[WN_MAX_INPUTS];
    for (int i = 0; i < WN_MAX_INPUTS; i++)
        constants[i] = (wn_constant){.id = (uint64_t)i, .data = trial->inputs[i].data, .lasting = true};
    const wn_plan_request request = {
        .problem = trial->problem, .streamed = streamed, .choice = choice, .constants = constants, .store = store};
    return wn_plan_build(subject->context, &request, plan, error);
}

const void *wn_trial_share(const wn_trial *trial, int input, const wn_guarded *outputs) {
    const wn_guarded *from = &trial->inputs[input], *to = &outputs[trial->problem->op->inputs[input].output];
    wn_copy_elements(&to->operand, from->data, &to->operand, to->data, 0, wn_elements(&to->operand));
    return to->data;
}

/* The case */

wn_status wn_case_renew_store(wn_case *subject, wn_error *error) {
    wn_case_store *fresh = wn_allocate(&subject->context->allocator, sizeof *fresh);
    if (!fresh)
        return wn_out_of_memory(error);
    *fresh = (wn_case_store){wn_store_over(&subject->context->allocator), subject->packed};
    subject->packed = fresh;
    return WN_OK;
}

size_t wn_case_packed_bytes(const wn_case *subject) {
    return subject->packed->store.bytes;
}

void wn_case_drop_packings(wn_case *subject) {
    const wn_allocator *allocator = &subject->context->allocator;
    wn_case_store *newest = subject->packed;
    while (newest->spoilt) {
        wn_case_store *spoilt = newest->spoilt;
        newest->spoilt = spoilt->spoilt;
        wn_store_release(&spoilt->store);
        wn_release(allocator, spoilt);
    }
    wn_store_release(&newest->store);
    newest->store = wn_store_over(allocator);
}

void wn_case_reset_state(wn_case *subject) {
    const wn_trial *ordinary = &subject->trials[WN_TRIAL_ORDINARY];
    for (int i = 0; i < subject->problem.input_count; i++) {
        const bool shares = subject->problem.op->inputs[i].state && wn_problem_in_place(&subject->problem, i);
        subject->timed_inputs[i] = shares ? wn_trial_share(ordinary, i, subject->outputs) : ordinary->inputs[i].data;
    }
}

/* An upper bound: an element is met once for each index of a stride of 0, and of any stride that falls within another.
 */
static double repeats_of(const wn_operand *operand) {
    double repeats = 1;
    for (int i = 0; i < operand->shape.rank; i++) {
        const double stride = fabs((double)operand->strides[i]);
        double reach = 0;
        for (int j = 0; j < operand->shape.rank; j++)
            if (j != i && fabs((double)operand->strides[j]) <= stride)
                reach += (double)(operand->shape.dims[j] - 1) * fabs((double)operand->strides[j]);
        repeats *= stride <= reach ? (double)operand->shape.dims[i] : 1;
    }
    return repeats;
}

static wn_status fill_case(wn_case *subject, wn_error *error) {
    const wn_problem *problem = &subject->problem;
    if (!problem->op->make_input)
        return wn_fail(error, WN_ERROR_UNSUPPORTED, "%s cannot be checked: it does not make inputs", problem->op->name);
    wn_context_use_table(&subject->plain, NULL);
    subject->plain.max_memory = 0;
    subject->plain.setting.numerics = WN_NUMERICS_STANDARD;
    subject->varies = wn_vary_attributes(&subject->varied);
    subject->terms = problem->op->terms ? problem->op->terms(problem) : 0;
    for (int i = 0; i < problem->input_count; i++)
        subject->repeats = fmax(subject->repeats, repeats_of(&problem->inputs[i]));
    const wn_site site = wn_case_site(subject, WN_PLACE_ALIGNED, WN_POISON);
    for (int i = 0; i < problem->output_count; i++) {
        if (!wn_guarded_create(&site, &problem->outputs[i], WN_MAX_INPUTS + i, &subject->outputs[i]))
            return wn_out_of_memory(error);
        subject->timed_outputs[i] = subject->outputs[i].data;
    }
    WN_TRY(wn_case_renew_store(subject, error));
    WN_TRY(wn_trial_fill(subject, WN_TRIAL_ORDINARY, error));
    wn_case_reset_state(subject);
    return WN_OK;
}

wn_status wn_case_create_with(const wn_context *context, const wn_problem *problem, const wn_case_options *options,
                              wn_case **created, wn_error *error) {
    *created = wn_allocate(&context->allocator, sizeof **created);
    if (!*created)
        return wn_out_of_memory(error);
    **created = (wn_case){context, *options, *problem, *problem, *context};
    const wn_status status = fill_case(*created, error);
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
    for (wn_trial *trial = subject->trials; trial < subject->trials + WN_TRIAL_COUNT; trial++)
        wn_trial_release(subject, trial);
    for (int i = 0; i < WN_MAX_OUTPUTS; i++)
        wn_guarded_release(&subject->outputs[i]);
    if (subject->packed)
        wn_case_drop_packings(subject);
    wn_release(allocator, subject->packed);
    wn_release(allocator, subject);
}

wn_status wn_case_plan(wn_case *subject, const wn_choice *choice, bool streamed, wn_plan **plan, wn_error *error) {
    return wn_trial_plan(subject, &subject->trials[WN_TRIAL_ORDINARY], choice, streamed, &subject->packed->store, plan,
                         error);
}

const void *const *wn_case_inputs(const wn_case *subject) {
    return subject->timed_inputs;
}

void *const *wn_case_outputs(const wn_case *subject) {
    return subject->timed_outputs;
}
