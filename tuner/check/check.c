/* Running a choice on a case, and judging what it did. */
#include <math.h>
#include <string.h>

#include "tuner/check/case.h"

const char *wn_outcome_name(wn_outcome outcome) {
    static const char *const names[] = {"passed",      "declined",      "wrong_value",    "unwritten",
                                        "stale_read",  "unrepeatable",  "different_bits", "stray_read",
                                        "stray_write", "changed_input", "failed"};
    return (size_t)outcome < WN_COUNT(names) ? names[outcome] : NULL;
}

/* One run of a plan. */
typedef struct attempt {
    wn_case *subject;
    wn_round round;
    const wn_plan *plan;
    wn_guarded scratch;
    unsigned shared; /* a bit for each input that lies in an output's memory */
    bool bad_data;   /* an input holds a value that must fail the run */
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
    wn_print(&text, " (%s inputs%s%s)", a->bad_data ? "bad" : rounds[a->round], a->shared ? ", in place" : "",
             a->subject->rounds < WN_ROUND_COUNT ? ", other attribute values" : "");
    return false;
}

/* The error as a share of what is allowed. A NaN must be met by a NaN, and an infinity by itself, unless the exact
 * result is within its tolerance of overflowing. A narrow float may be anything within the tolerance, rounded. */
static double error_share(double got, double expected, double allowed, wn_dtype dtype) {
    const double rounded = wn_round_to(dtype, expected);
    if (got == rounded || (isnan(got) && isnan(rounded)))
        return 0;
    if (!isfinite(expected) || !(allowed > 0))
        return INFINITY;
    if (wn_dtype_size(dtype) < sizeof(float)) {
        const double low = wn_round_to(dtype, expected - allowed), high = wn_round_to(dtype, expected + allowed);
        if (isnan(low) || isnan(high)) /* a dtype with no infinity overflows to NaN */
            return isnan(got) || (got >= expected - allowed && got <= expected + allowed) || got == low || got == high
                       ? 1
                       : INFINITY;
        return got >= low && got <= high ? 1 : INFINITY;
    }
    const double share = fabs((isinf(got) ? copysign(wn_dtype_largest(dtype), got) : got) - expected) / allowed;
    return isnan(share) ? INFINITY : share;
}

typedef struct place {
    char text[64];
} place;

static place place_of(const attempt *a, int output, int64_t index) {
    place result;
    wn_text text = wn_text_over(result.text, sizeof result.text);
    if (a->subject->problem.output_count > 1)
        wn_print(&text, "in result %d, ", output);
    wn_print(&text, "output %lld", (long long)index);
    return result;
}

/* Bytes are compared, so a bool must be 0 or 1, and a narrow integer must be extended. */
static bool compare_ints(const attempt *a, int index) {
    const wn_operand *operand = &a->subject->problem.outputs[index];
    const char *got = a->subject->dense[index], *expected = a->subject->trials[a->round].outputs[index].values;
    const size_t size = wn_dtype_size(operand->dtype);
    if (memcmp(got, expected, wn_dense_bytes(operand)) == 0)
        return true;
    size_t at = 0;
    while (memcmp(got + at * size, expected + at * size, size) == 0)
        at++;
    const wn_dtype shown = size == 1 && wn_dtype_is_unsigned(operand->dtype) ? WN_U8 : operand->dtype;
    return reject(a, WN_OUTCOME_WRONG_VALUE, "%s is %lld, not %lld", place_of(a, index, (int64_t)at).text,
                  (long long)wn_load_int(shown, got, (int64_t)at),
                  (long long)wn_load_int(shown, expected, (int64_t)at));
}

static bool compare_floats(const attempt *a, int index) {
    const wn_trial *trial = &a->subject->trials[a->round];
    const wn_operand *operand = &a->subject->problem.outputs[index];
    const wn_expected *wanted = &trial->outputs[index];
    const void *output = a->subject->dense[index];
    const wn_dtype dtype = operand->dtype;
    if (wanted->dtype == dtype && memcmp(output, wanted->values, wn_dense_bytes(operand)) == 0)
        return true;
    double worst = a->verdict->worst;
    for (int64_t i = 0, count = wn_elements(operand); i < count; i++) {
        const double got = dtype == WN_F32 ? ((const float *)output)[i] : wn_load_float(dtype, output, i);
        const double expected =
            wanted->allowed ? ((const double *)wanted->values)[i] : wn_load_float(dtype, wanted->values, i);
        const double allowed = wanted->allowed ? wanted->allowed[i] : 0;
        if (fabs(got - expected) <= worst * allowed && isfinite(expected))
            continue;
        if (isnan(got) && index == 0 && trial->may_be_nan && trial->may_be_nan[i])
            continue;
        const double share = error_share(got, expected, allowed, dtype);
        a->verdict->worst = worst = fmax(worst, share);
        if (share > 1)
            return reject(a, WN_OUTCOME_WRONG_VALUE, "%s is %g, not %g within %g", place_of(a, index, i).text, got,
                          expected, allowed);
    }
    return true;
}

static bool compare(const attempt *a) {
    const wn_problem *problem = &a->subject->problem;
    for (int i = 0; i < problem->output_count; i++)
        if (!(wn_dtype_is_float(problem->outputs[i].dtype) ? compare_floats(a, i) : compare_ints(a, i)))
            return false;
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
    const wn_guarded *guarded = a->round == WN_ROUND_ORDINARY ? subject->aligned : subject->shifted;
    const int output_count = subject->problem.output_count;
    const void *inputs[WN_MAX_INPUTS];
    void *outputs[WN_MAX_OUTPUTS];
    for (int i = 0; i < output_count; i++) {
        wn_guarded_poison(&guarded[i]);
        outputs[i] = guarded[i].data;
    }
    wn_guarded_poison(&a->scratch);
    for (int i = 0; i < WN_MAX_INPUTS; i++)
        inputs[i] = a->shared & WN_INPUT_BIT(i) ? wn_case_share(subject, a->round, i, guarded) : trial->pointers[i];
    const checksums before = checksums_of(a);
    wn_error error;
    const wn_status status = wn_plan_run(a->plan, inputs, outputs, a->scratch.data, &error);
    if (!inputs_unchanged(a, &before))
        return false;
    for (int i = 0; i < output_count; i++) {
        wn_guarded_read(&guarded[i], subject->dense[i]);
        if (!wn_guarded_intact(&guarded[i]))
            return reject(a, WN_OUTCOME_STRAY_WRITE, "it wrote outside its output");
    }
    if (!wn_guarded_intact(&a->scratch))
        return reject(a, WN_OUTCOME_STRAY_WRITE, "it wrote outside its scratch");
    if (a->bad_data)
        return status == WN_ERROR_DATA ||
               reject(a, WN_OUTCOME_WRONG_VALUE, "it gave no error although %s", subject->problem.op->bad_data);
    return status == WN_OK ? compare(a) : reject(a, WN_OUTCOME_FAILED, "%s", error.message);
}

/* Each input that may be is tried alone, and then all state together. */
static void run_in_place(attempt *a) {
    const wn_problem *problem = &a->subject->problem;
    unsigned state = 0;
    for (int i = 0; i < problem->input_count; i++) {
        if (!wn_problem_in_place(problem, i))
            continue;
        a->shared = WN_INPUT_BIT(i);
        state |= problem->op->inputs[i].state ? a->shared : 0;
        if (!run_once(a))
            return;
    }
    a->shared = state;
    if (state & (state - 1))
        run_once(a);
}

static wn_status check_round(attempt *a, const wn_choice *choice, bool streamed, wn_error *error) {
    const wn_allocator *allocator = &a->subject->context->allocator;
    wn_plan *plan;
    WN_TRY(wn_case_plan_round(a->subject, a->round, choice, streamed, NULL, &plan, error));
    /* One byte past an aligned address, so that aligning uses up the slack and the scratch ends at its band. */
    const int64_t bytes = (int64_t)wn_plan_scratch_size(plan);
    const wn_operand scratch = wn_dense(WN_U8, 1, &bytes);
    const bool allocated = wn_guarded_create(allocator, &scratch, 1, &a->scratch);
    a->plan = plan;
    if (allocated && run_once(a) && a->round != WN_ROUND_EXTREME && !a->bad_data)
        run_in_place(a);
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
        attempt a = {.subject = subject, .round = round, .verdict = verdict};
        WN_TRY(check_round(&a, choice, streamed, error));
    }
    return WN_OK;
}

/* Each bad value is tried as the last element, where a kernel's tail meets it. */
static wn_status check_bad_data(wn_case *subject, const wn_choice *choice, bool streamed, wn_verdict *verdict,
                                wn_error *error) {
    const wn_problem *problem = &subject->problem;
    const int input = problem->op->bad_input ? problem->op->bad_input : problem->input_count - 1;
    const wn_guarded *last = &subject->trials[WN_ROUND_ORDINARY].inputs[wn_max(input, 0)];
    const bool has_place = last->block && wn_elements(&last->operand) > 0 && !wn_problem_is_empty(problem);
    int64_t values[2];
    const int count = problem->op->bad_values && has_place ? problem->op->bad_values(problem, values) : 0;
    for (int i = 0; i < count && verdict->outcome == WN_OUTCOME_PASSED; i++) {
        wn_store_int(last->operand.dtype, last->data, wn_offset_of(&last->operand, wn_elements(&last->operand) - 1),
                     values[i]);
        attempt a = {.subject = subject, .bad_data = true, .verdict = verdict};
        WN_TRY(check_round(&a, choice, streamed, error));
    }
    return WN_OK;
}

wn_status wn_case_check(wn_case *subject, const wn_choice *choice, bool streamed, wn_depth depth, wn_verdict *verdict,
                        wn_error *error) {
    *verdict = (wn_verdict){WN_OUTCOME_PASSED};
    const char *declined = wn_plan_probe(subject->context, &subject->problem, choice, streamed).declined;
    if (declined) {
        verdict->outcome = WN_OUTCOME_DECLINED;
        wn_text text = wn_text_over(verdict->detail, sizeof verdict->detail);
        wn_print(&text, "%s", declined);
    }
    if (depth == WN_CHECK_SCREEN && !declined)
        return check_round(&(attempt){.subject = subject, .verdict = verdict}, choice, streamed, error);
    WN_TRY(check_rounds(subject, choice, streamed, verdict, error));
    if (subject->varied && !wn_plan_probe(subject->context, &subject->varied->problem, choice, streamed).declined)
        WN_TRY(check_rounds(subject->varied, choice, streamed, verdict, error));
    return check_bad_data(subject, choice, streamed, verdict, error);
}
