/* Running a choice on a case, and judging what it did. */
#include <float.h>
#include <math.h>
#include <string.h>

#include "tuner/check/case.h"

const char *wn_outcome_name(wn_outcome outcome) {
    static const char *const names[] = {"passed", "declined", "wrong_value", "stray_write", "failed"};
    return (size_t)outcome < WN_COUNT(names) ? names[outcome] : NULL;
}

/* One run of a plan. */
typedef struct attempt {
    wn_case *subject;
    wn_round round;
    const wn_plan *plan;
    wn_guarded scratch;
    int shared_input; /* the one that lies in the output's memory, or -1 */
    bool bad_data;    /* the last input holds a value that must fail the run */
    wn_verdict *verdict;
} attempt;

WN_PRINTF(3, 4) static bool reject(const attempt *a, wn_outcome outcome, const char *format, ...) {
    static const char *const rounds[] = {"ordinary", "turned", "extreme"};
    a->verdict->outcome = outcome;
    wn_text text = wn_text_over(a->verdict->detail, sizeof a->verdict->detail);
    va_list arguments;
    va_start(arguments, format);
    wn_print_list(&text, format, arguments);
    va_end(arguments);
    wn_print(&text, " (%s inputs%s%s)", a->bad_data ? "bad" : rounds[a->round],
             a->shared_input >= 0 ? ", in place" : "",
             a->subject->rounds < WN_ROUND_COUNT ? ", other attribute values" : "");
    return false;
}

/* The error as a share of what is allowed. A NaN must be met by a NaN, and an infinity by itself, unless the exact
 * result is within its tolerance of overflowing. */
static double error_share(double got, double expected, double allowed, wn_dtype dtype) {
    const double rounded = dtype == WN_F32 ? (float)expected : expected;
    if (got == rounded || (isnan(got) && isnan(expected)))
        return 0;
    if (isinf(got))
        got = copysign(dtype == WN_F32 ? FLT_MAX : DBL_MAX, got);
    const double share = fabs(got - expected) / allowed;
    return isfinite(expected) && allowed > 0 && !isnan(share) ? share : INFINITY;
}

static bool compare(const attempt *a, const void *output) {
    const wn_trial *trial = &a->subject->trials[a->round];
    const wn_operand *operand = &a->subject->problem.outputs[0];
    const wn_dtype dtype = operand->dtype;
    const int64_t count = wn_elements(operand), size = (int64_t)wn_dtype_size(dtype);
    if (!wn_dtype_is_float(dtype)) {
        const bool same = memcmp(output, trial->expected, (size_t)(count * size)) == 0;
        for (int64_t i = 0; i < count && !same; i++)
            if (memcmp((const char *)output + i * size, (const char *)trial->expected + i * size, (size_t)size) != 0)
                return reject(a, WN_OUTCOME_WRONG_VALUE, "output %lld is %lld, not %lld", (long long)i,
                              (long long)wn_load_int(dtype == WN_BOOL ? WN_U8 : dtype, output, i),
                              (long long)wn_load_int(dtype, trial->expected, i));
        return true;
    }
    double worst = a->verdict->worst;
    for (int64_t i = 0; i < count; i++) {
        const double got = dtype == WN_F32 ? ((const float *)output)[i] : wn_load_float(dtype, output, i);
        const double expected = ((const double *)trial->expected)[i], allowed = trial->allowed ? trial->allowed[i] : 0;
        if (fabs(got - expected) <= worst * allowed && isfinite(expected))
            continue;
        if (isnan(got) && trial->may_be_nan && trial->may_be_nan[i])
            continue;
        const double share = error_share(got, expected, allowed, dtype);
        a->verdict->worst = worst = fmax(worst, share);
        if (share > 1)
            return reject(a, WN_OUTCOME_WRONG_VALUE, "output %lld is %g, not %g within %g", (long long)i, got, expected,
                          allowed);
    }
    return true;
}

/* Of each input that is not constant, and last of all the constant memory that the plan reads. */
typedef struct checksums {
    uint64_t of[WN_MAX_INPUTS + 1];
} checksums;

static checksums checksums_of(const attempt *a) {
    checksums sums = {{0}};
    const wn_guarded *inputs = a->subject->trials[a->round].inputs;
    for (int i = 0; i < WN_MAX_INPUTS; i++)
        sums.of[i] = inputs[i].operand.constant ? 0 : wn_checksum(inputs[i].block, inputs[i].bytes);
    for (size_t i = 0; i < a->plan->regions.count; i++)
        sums.of[WN_MAX_INPUTS] += wn_checksum(a->plan->regions.items[i].data, a->plan->regions.items[i].bytes);
    return sums;
}

static bool inputs_unchanged(const attempt *a, const checksums *before) {
    const checksums after = checksums_of(a);
    for (int i = 0; i < WN_MAX_INPUTS; i++)
        if (after.of[i] != before->of[i])
            return reject(a, WN_OUTCOME_STRAY_WRITE, "it changed its input %s", a->subject->problem.op->inputs[i].name);
    return after.of[WN_MAX_INPUTS] == before->of[WN_MAX_INPUTS] ||
           reject(a, WN_OUTCOME_STRAY_WRITE, "it changed its packed constants");
}

static bool run_once(const attempt *a) {
    wn_case *subject = a->subject;
    const wn_trial *trial = &subject->trials[a->round];
    const wn_guarded *output = a->round == WN_ROUND_ORDINARY ? &subject->output : &subject->shifted;
    const void *inputs[WN_MAX_INPUTS];
    memcpy((void *)inputs, (const void *)trial->pointers, sizeof inputs);
    wn_guarded_poison(output);
    wn_guarded_poison(&a->scratch);
    if (a->shared_input >= 0) {
        wn_guarded_read(&trial->inputs[a->shared_input], subject->dense);
        wn_guarded_write(output, subject->dense);
        inputs[a->shared_input] = output->data;
    }
    const checksums before = checksums_of(a);
    wn_error error;
    const wn_status status = wn_plan_run(a->plan, inputs, &output->data, a->scratch.data, &error);
    wn_guarded_read(output, subject->dense);
    if (!inputs_unchanged(a, &before))
        return false;
    if (!wn_guarded_intact(output))
        return reject(a, WN_OUTCOME_STRAY_WRITE, "it wrote outside its output");
    if (!wn_guarded_intact(&a->scratch))
        return reject(a, WN_OUTCOME_STRAY_WRITE, "it wrote outside its scratch");
    if (a->bad_data)
        return status == WN_ERROR_DATA ||
               reject(a, WN_OUTCOME_WRONG_VALUE, "it gave no error although %s", subject->problem.op->bad_data);
    return status == WN_OK ? compare(a, subject->dense) : reject(a, WN_OUTCOME_FAILED, "%s", error.message);
}

static wn_status check_round(attempt *a, const wn_choice *choice, bool streamed, wn_error *error) {
    const wn_allocator *allocator = &a->subject->context->allocator;
    const wn_problem *problem = &a->subject->problem;
    wn_plan *plan;
    WN_TRY(wn_case_plan_round(a->subject, a->round, choice, streamed, NULL, &plan, error));
    /* One byte past an aligned address, so that aligning uses up the slack and the scratch ends at its band. */
    const int64_t bytes = (int64_t)wn_plan_scratch_size(plan);
    const wn_operand scratch = wn_dense(WN_U8, 1, &bytes);
    const bool allocated = wn_guarded_create(allocator, &scratch, 1, &a->scratch);
    a->plan = plan;
    bool passed = allocated && run_once(a);
    for (a->shared_input = 0; a->shared_input < problem->input_count; a->shared_input++)
        if (passed && a->round != WN_ROUND_EXTREME && !a->bad_data && wn_problem_in_place(problem, a->shared_input))
            passed = run_once(a);
    wn_guarded_release(allocator, &a->scratch);
    wn_plan_destroy(plan);
    if (!allocated)
        return wn_out_of_memory(error);
    const bool spoilt = a->bad_data || a->verdict->outcome == WN_OUTCOME_STRAY_WRITE;
    return spoilt ? wn_case_restore_inputs(a->subject, a->round, error) : WN_OK;
}

static wn_status check_rounds(wn_case *subject, const wn_choice *choice, bool streamed, wn_verdict *verdict,
                              wn_error *error) {
    for (wn_round round = 0; round < subject->rounds && verdict->outcome == WN_OUTCOME_PASSED; round++) {
        attempt a = {.subject = subject, .round = round, .shared_input = -1, .verdict = verdict};
        WN_TRY(check_round(&a, choice, streamed, error));
    }
    return WN_OK;
}

/* Each bad value is tried as the last element, where a kernel's tail meets it. */
static wn_status check_bad_data(wn_case *subject, const wn_choice *choice, bool streamed, wn_verdict *verdict,
                                wn_error *error) {
    const wn_problem *problem = &subject->problem;
    const wn_guarded *last = &subject->trials[WN_ROUND_ORDINARY].inputs[problem->input_count - 1];
    int64_t values[2];
    const int count =
        problem->op->bad_values && wn_elements(problem->outputs) ? problem->op->bad_values(problem, values) : 0;
    for (int i = 0; i < count && verdict->outcome == WN_OUTCOME_PASSED; i++) {
        wn_store_int(last->operand.dtype, last->data, wn_offset_of(&last->operand, wn_elements(&last->operand) - 1),
                     values[i]);
        attempt a = {.subject = subject, .shared_input = -1, .bad_data = true, .verdict = verdict};
        WN_TRY(check_round(&a, choice, streamed, error));
    }
    return WN_OK;
}

wn_status wn_case_check(wn_case *subject, const wn_choice *choice, bool streamed, wn_verdict *verdict,
                        wn_error *error) {
    *verdict = (wn_verdict){WN_OUTCOME_PASSED};
    const char *declined = wn_plan_probe(subject->context, &subject->problem, choice, streamed).declined;
    if (declined) {
        verdict->outcome = WN_OUTCOME_DECLINED;
        wn_text text = wn_text_over(verdict->detail, sizeof verdict->detail);
        wn_print(&text, "%s", declined);
    }
    WN_TRY(check_rounds(subject, choice, streamed, verdict, error));
    if (subject->varied && !wn_plan_probe(subject->context, &subject->varied->problem, choice, streamed).declined)
        WN_TRY(check_rounds(subject->varied, choice, streamed, verdict, error));
    return check_bad_data(subject, choice, streamed, verdict, error);
}
