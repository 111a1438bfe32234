/* The harness is only as good as the checker, so this plants faults in a correct matmul and expects each to be caught.
 */
#include <math.h>

#include "ops/epilogue.h"
#include "tests/support/support.h"

typedef enum fault {
    NO_FAULT,
    WRONG_LAST_ELEMENT,
    DROPS_ONE_TERM,
    HALF_PRECISION,
    LOSES_NAN,
    NO_UPPER_CLIP,
    READS_OLD_OUTPUT,
    READS_OLD_SCRATCH,
    SKIPS_LAST_ELEMENT,
    CLEARS_OUTPUT_FIRST,
    ASSUMES_RELU6,
    CHANGES_INPUT,
    CHANGES_PACKED_WEIGHTS,
    FILLS_GAP_IN_OUTPUT,
    GIVES_ERROR,
} fault;

typedef struct planted {
    fault kind;
    int64_t rows, columns, depth, stride;
    float low, high;
} planted;

static float with_11_bits(float value) {
    int exponent;
    const float fraction = frexpf(value, &exponent);
    return ldexpf(roundf(fraction * 2048), exponent - 11);
}

static float element(const planted *p, const wn_work *work, int64_t row, int64_t column, bool last) {
    const float *a = work->buffers[WN_SOURCE], *b = work->buffers[WN_WEIGHTS], *residual = work->buffers[WN_RESIDUAL];
    float sum = residual[row * p->stride + column];
    for (int64_t k = p->kind == DROPS_ONE_TERM && last; k < p->depth; k++) {
        sum += a[row * p->depth + k] * b[k * p->columns + column];
        sum = p->kind == HALF_PRECISION ? with_11_bits(sum) : sum;
    }
    if (p->kind == WRONG_LAST_ELEMENT && last)
        sum += 0.03F;
    if (p->kind == LOSES_NAN && isnan(sum))
        return 0;
    return sum < p->low ? p->low : sum > p->high && p->kind != NO_UPPER_CLIP ? p->high : sum;
}

static wn_status run(const wn_work *work, int64_t begin, int64_t end) {
    const planted *p = work->params;
    float *output = work->buffers[WN_RESULT];
    for (int64_t row = begin; row < end; row++) {
        for (int64_t column = 0; column < p->columns; column++) {
            float *to = &output[row * p->stride + column];
            const bool last = row + 1 == p->rows && column + 1 == p->columns;
            const float stale = p->kind == READS_OLD_OUTPUT    ? *to
                                : p->kind == READS_OLD_SCRATCH ? *(float *)work->scratch
                                                               : 0;
            if (p->kind == CLEARS_OUTPUT_FIRST)
                *to = 0;
            if (p->kind != SKIPS_LAST_ELEMENT || !last)
                *to = element(p, work, row, column, last) + 0 * stale;
        }
    }
    if (p->kind == CHANGES_INPUT)
        *(float *)work->buffers[WN_SOURCE] += 1;
    if (p->kind == CHANGES_PACKED_WEIGHTS)
        *(float *)work->buffers[WN_WEIGHTS] += 1;
    if (p->kind == FILLS_GAP_IN_OUTPUT)
        output[p->columns] = 0;
    return p->kind == GIVES_ERROR ? WN_ERROR_DATA : WN_OK;
}

static wn_status prepare(const wn_problem *problem, const int *knobs, wn_plan_builder *plan) {
    const wn_activation clamp = knobs[0] == ASSUMES_RELU6 ? (wn_activation){.args = {0, 6}} : wn_activation_of(problem);
    const planted p = {(fault)knobs[0],
                       wn_dim(problem->outputs, 0),
                       wn_dim(problem->outputs, 1),
                       wn_dim(problem->inputs, 1),
                       wn_stride(problem->outputs, 0),
                       clamp.args[0],
                       clamp.args[1]};
    const wn_buffer weights =
        wn_pack(plan, WN_WEIGHTS, &wn_packing_dense, &(wn_pack_layout){problem->inputs[WN_WEIGHTS]});
    return wn_add_step(plan, &(wn_step){run, p.rows, WN_PARAMS(p), WN_EPILOGUE_BUFFERS(plan, weights),
                                        .thread_scratch = sizeof(float)});
}

static const wn_knob knobs[] = {{"fault", WN_VALUES(NO_FAULT)}};
static const wn_variant variant = {sizeof variant,          "planted",         "matmul", .takes_strides = true,
                                   .knobs = WN_LIST(knobs), .prepare = prepare};

Test(checker, each_planted_fault_is_caught_with_its_reason) {
    static const struct {
        wn_outcome outcome;
        const char *detail;
    } expected[] = {
        [NO_FAULT] = {WN_OUTCOME_PASSED, ""},
        [WRONG_LAST_ELEMENT] = {WN_OUTCOME_WRONG_VALUE, "output 38 is"},
        [DROPS_ONE_TERM] = {WN_OUTCOME_WRONG_VALUE, "output 38 is"},
        [HALF_PRECISION] = {WN_OUTCOME_WRONG_VALUE, "ordinary inputs"},
        [LOSES_NAN] = {WN_OUTCOME_WRONG_VALUE, "is 0, not nan"},
        [NO_UPPER_CLIP] = {WN_OUTCOME_WRONG_VALUE, "not 6"},
        [READS_OLD_OUTPUT] = {WN_OUTCOME_STALE_READ, "output 0 depends on what its output held"},
        [READS_OLD_SCRATCH] = {WN_OUTCOME_STALE_READ, "output 0 depends on what its scratch held"},
        [SKIPS_LAST_ELEMENT] = {WN_OUTCOME_UNWRITTEN, "output 38 was not written; 1 of 39"},
        [CLEARS_OUTPUT_FIRST] = {WN_OUTCOME_WRONG_VALUE, "in place"},
        [ASSUMES_RELU6] = {WN_OUTCOME_WRONG_VALUE, "other attribute values"},
        [CHANGES_PACKED_WEIGHTS] = {WN_OUTCOME_CHANGED_INPUT, "changed its packed constants"},
        [CHANGES_INPUT] = {WN_OUTCOME_CHANGED_INPUT, "changed its input a"},
        [FILLS_GAP_IN_OUTPUT] = {WN_OUTCOME_STRAY_WRITE, "between the elements of its output"},
        [GIVES_ERROR] = {WN_OUTCOME_FAILED, "matmul: "},
    };
    static const wn_variant *const variants[] = {&variant};
    static const wn_catalog plugin = CATALOG_OF(variants);
    wn_context *context = make_context(1, &plugin, NULL);
    const wn_problem problem = problem_of(
        context,
        "matmul f32[3,4608] f32[4608,13]:const none f32[3,13]:strides=16,1 act=clamp act_args=0,6 out_strides=16,1");
    wn_choice choice = choice_of(context, "planted");
    /* Whatever the seed: under the clamp, half of all outputs are 0 in any one round. */
    for (uint64_t seed = 1; seed <= 8; seed++) {
        wn_case *subject;
        assert_ok(wn_case_create(context, &problem, seed, &subject, &error));
        /* The correct one comes last, to show that the others left the case sound. */
        for (choice.knobs[0] = GIVES_ERROR; choice.knobs[0] >= NO_FAULT; choice.knobs[0]--) {
            wn_verdict verdict;
            assert_ok(wn_case_check(subject, &choice, false, WN_CHECK_THOROUGH, &verdict, &error));
            cr_assert_eq(verdict.outcome, expected[choice.knobs[0]].outcome, "fault %d, seed %d: %s %s",
                         choice.knobs[0], (int)seed, wn_outcome_name(verdict.outcome), verdict.detail);
            assert_contains(verdict.detail, expected[choice.knobs[0]].detail);
        }
        wn_case_destroy(subject);
    }
    wn_context_destroy(context);
}

/* Two faults of other ops: a gather that clamps its indices, and sums that are careless about long runs. */

static wn_status gather_unchecked(const wn_work *work, int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; i++)
        ((float *)work->buffers[2])[i] = ((const float *)work->buffers[0])[((const int64_t *)work->buffers[1])[i] & 63];
    return WN_OK;
}

static wn_status sum_in_one_float(const wn_work *work, int64_t begin, int64_t end) {
    (void)begin;
    float sum = 0;
    for (int64_t i = 0; i < end; i++)
        sum += ((const float *)work->buffers[0])[i];
    *(float *)work->buffers[2] = sum;
    return WN_OK;
}

static wn_status sum_without_tail(const wn_work *work, int64_t begin, int64_t end) {
    (void)begin;
    double sum = 0;
    for (int64_t i = 0; i + 1 < end; i++)
        sum += ((const float *)work->buffers[0])[i];
    *(float *)work->buffers[2] = (float)sum;
    return WN_OK;
}

static wn_status prepare_loop(const wn_problem *problem, const int *values, wn_plan_builder *plan) {
    static wn_step_function *const loops[] = {gather_unchecked, sum_in_one_float, sum_without_tail};
    const int last = problem->input_count - 1;
    return wn_add_step(plan, &(wn_step){loops[values[0]], wn_elements(&problem->inputs[last]),
                                        .buffers = {wn_input(plan, 0), wn_input(plan, last), wn_output(plan, 0)}});
}

Test(checker, unchecked_indices_and_careless_long_sums_are_caught) {
    const wn_knob loop[] = {{"loop", WN_VALUES(0, 1, 2)}};
    const wn_variant gather = {sizeof gather, "lax_gather", "gather", .knobs = WN_LIST(loop), .prepare = prepare_loop};
    const wn_variant sum = {sizeof sum, "lax_sum", "reduce_sum", .knobs = WN_LIST(loop), .prepare = prepare_loop};
    const wn_variant *const variants[] = {&gather, &sum};
    const wn_catalog plugin = CATALOG_OF(variants);
    wn_context *context = make_context(1, &plugin, NULL);
    static const char *const cases[][3] = {
        {"gather f32[64] i64[100]", "lax_gather:loop=0", "no error although an index is out of range"},
        {"reduce_sum f32[4000000]", "lax_sum:loop=1", "turned inputs"},
        {"reduce_sum f32[4000000]", "lax_sum:loop=2", "extreme inputs"},
        {"reduce_sum f32[4000000]", "simd." BASE_ISA ".reduce_sum", ""},
        {"reduce_mean f32[300000,3] axes=0", "simd." BASE_ISA ".reduce_mean", ""}};
    for (size_t i = 0; i < WN_COUNT(cases); i++) {
        const wn_verdict verdict = verdict_of(context, cases[i][0], cases[i][1]);
        cr_assert_eq(verdict.outcome, cases[i][2][0] ? WN_OUTCOME_WRONG_VALUE : WN_OUTCOME_PASSED, "%s", cases[i][1]);
        assert_contains(verdict.detail, cases[i][2]);
    }
    wn_context_destroy(context);
}
