/* Plants one small fault after the default choice of any op, and sees which checks find it: at both depths, on samples
 * of the reference, against fences, and under each kind of numerics. */
#include <math.h>

#include "tests/support/support.h"
#include "tuner/check/case.h"
#include "tuner/measure/fences.h"

typedef enum fault {
    NO_FAULT,
    ADDS,         /* `amount`, to the output `index` */
    TIMES,        /* all outputs, by 1 + `amount` */
    NUDGES,       /* the output `index`, by its last bit */
    DROPS_TERM,   /* of a matmul's first output, the term `index` */
    FORGETS,      /* puts back what the output `index` held before */
    CAPS,         /* infinities */
    UNSIGNS_ZERO, /* by adding 0 */
    READS,        /* the float `index` of the buffer `target` */
    WRITES,
} fault;

enum { OUTPUT, FIRST_INPUT, SECOND_INPUT, PACKED, SCRATCH };

#define SCRATCH_FLOATS 32

typedef struct planted {
    fault kind;
    int64_t index;
    float amount;
    int target;
} planted;

static planted plant;
static int runs, packings;
static float before;

static wn_status remember(const wn_work *work, int64_t begin, int64_t end) {
    (void)begin, (void)end;
    if (plant.kind == FORGETS)
        before = ((const float *)work->buffers[0])[plant.index];
    return WN_OK;
}

static wn_status spoil(const wn_work *work, int64_t begin, int64_t end) {
    (void)begin, (void)end;
    const wn_problem *problem = work->params;
    const float *a = work->buffers[FIRST_INPUT], *b = work->buffers[SECOND_INPUT];
    float *output = work->buffers[OUTPUT];
    volatile float *target = work->buffers[plant.target];
    runs++;
    switch (plant.kind) {
    case ADDS:
        wn_store_float(problem->outputs[0].dtype, output, plant.index,
                       wn_load_float(problem->outputs[0].dtype, output, plant.index) + plant.amount);
        break;
    case FORGETS: output[plant.index] = before; break;
    case NUDGES: output[plant.index] = nextafterf(output[plant.index], 0); break;
    case DROPS_TERM: output[0] -= a[plant.index] * b[plant.index * wn_dim(problem->outputs, -1)]; break;
    case READS: (void)target[plant.index]; break;
    case WRITES: target[plant.index] = 0; break;
    default: break;
    }
    const bool spoils_all = plant.kind == TIMES || plant.kind == CAPS || plant.kind == UNSIGNS_ZERO;
    for (int64_t i = spoils_all ? wn_elements(problem->outputs) : 0; i-- > 0;)
        output[i] = plant.kind == TIMES  ? output[i] * (1 + plant.amount)
                    : plant.kind == CAPS ? (isinf(output[i]) ? copysignf(1e38F, output[i]) : output[i])
                                         : output[i] + 0;
    return WN_OK;
}

static void count_packing(const wn_pack_layout *layout, const void *source, void *target, int64_t begin, int64_t end) {
    packings++;
    wn_packing_dense.pack(layout, source, target, begin, end);
}

static wn_status prepare(const wn_problem *problem, const int *knobs, wn_plan_builder *plan) {
    (void)knobs;
    static wn_packing counted;
    counted = (wn_packing){"counted", wn_packing_dense.bytes, wn_packing_dense.units, count_packing};
    wn_buffer inputs[WN_MAX_INPUTS], outputs[WN_MAX_OUTPUTS];
    for (int i = 0; i < WN_MAX_INPUTS; i++)
        inputs[i] = wn_input(plan, i);
    for (int i = 0; i < WN_MAX_OUTPUTS; i++)
        outputs[i] = wn_output(plan, i);
    WN_TRY(wn_add_step(plan, &(wn_step){remember, 1, .buffers = {outputs[0]}}));
    WN_TRY(wn_add_child(plan, problem, inputs, outputs));
    const wn_operand *second = &problem->inputs[1];
    const wn_buffer packed = second->constant ? wn_pack(plan, 1, &counted, &(wn_pack_layout){*second}) : inputs[1];
    const wn_buffer scratch = wn_scratch(plan, SCRATCH_FLOATS * sizeof(float));
    return wn_add_step(plan,
                       &(wn_step){spoil, 1, WN_PARAMS(*problem), {outputs[0], inputs[0], inputs[1], packed, scratch}});
}

static wn_variant variant;
static wn_numerics claimed; /* by the variant */
static wn_context *context;
static wn_case *subject;
static wn_case_options options = {.seed = 1};
static wn_context_options policy;

static void close_case(void) {
    wn_case_destroy(subject);
    wn_context_destroy(context);
    subject = NULL;
    context = NULL;
}

static void open_case(const char *text) {
    static char op[32];
    static const wn_variant *const variants[] = {&variant};
    static const wn_catalog catalog = CATALOG_OF(variants), *const plugins[] = {&catalog};
    close_case();
    memset(op, 0, sizeof op);
    memcpy(op, text, strcspn(text, " "));
    variant = (wn_variant){sizeof variant, "planted", op, .numerics = claimed, .prepare = prepare};
    policy.threads = 1;
    policy.plugins = plugins;
    policy.plugin_count = 1;
    assert_ok(wn_context_create(&policy, &context, &error));
    const wn_problem problem = problem_of(context, text);
    assert_ok(wn_case_create_with(context, &problem, &options, &subject, &error));
}

static void expect(wn_depth depth, planted wanted, wn_outcome outcome, const char *detail) {
    plant = wanted;
    const wn_choice choice = choice_of(context, "planted");
    wn_verdict verdict;
    assert_ok(wn_case_check(subject, &choice, false, depth, &verdict, &error));
    cr_assert_eq(verdict.outcome, outcome, "%s, fault %d at %lld: %s %s", variant.op, plant.kind,
                 (long long)plant.index, wn_outcome_name(verdict.outcome), verdict.detail);
    assert_contains(verdict.detail, detail);
}

#define PASSES(depth, ...) expect(WN_CHECK_##depth, (planted){__VA_ARGS__}, WN_OUTCOME_PASSED, "")
#define FAILS(depth, outcome, detail, ...)                                                                             \
    expect(WN_CHECK_##depth, (planted){__VA_ARGS__}, WN_OUTCOME_##outcome, detail)

static void set_up(void) {
    policy = (wn_context_options)WN_CONTEXT_OPTIONS_INIT;
}

TestSuite(depths, .init = set_up, .fini = close_case);

Test(depths, a_screen_runs_once_and_packs_for_the_timed_plan) {
    open_case("matmul f32[9,20] f32[20,32]:const");
    PASSES(SCREEN, NO_FAULT);
    cr_assert_eq(runs, 1);
    cr_assert_null(subject->trials[WN_TRIAL_TURNED].problem);
    const wn_choice choice = choice_of(context, "planted");
    wn_plan *plan;
    assert_ok(wn_case_plan(subject, &choice, false, &plan, &error));
    wn_plan_destroy(plan);
    cr_assert_eq(packings, 1);
    cr_assert_geq(wn_case_packed_bytes(subject), sizeof(float[20][32]));
    wn_case_drop_packings(subject);
    cr_assert_eq(wn_case_packed_bytes(subject), 0);
}

Test(depths, special_values_must_come_through) {
    static const char *const sums[] = {"matmul f32[9,20] f32[20,32]", "conv2d f32[1,20,20,4] f32[8,1,1,4]",
                                       "reduce_sum f32[40,20] axes=1", "cumulative_sum f32[40,20]"};
    for (size_t i = 0; i < WN_COUNT(sums); i++) {
        open_case(sums[i]);
        PASSES(SCREEN, CAPS);
        FAILS(THOROUGH, WRONG_VALUE, "inf within", CAPS);
    }
    open_case("mul f32[300] f32[300]");
    FAILS(THOROUGH, WRONG_VALUE, "a zero of the wrong sign", UNSIGNS_ZERO);
}

Test(depths, errors_that_each_pass_may_be_too_large_together) {
    open_case("matmul f32[40,32] f32[32,40]");
    PASSES(SCREEN, TIMES, .amount = 0x1p-22F);
    FAILS(SCREEN, WRONG_VALUE, "mean square", TIMES, .amount = 0x1.4p-18F);
}

Test(depths, one_term_dropped_from_a_very_long_sum_shows) {
    open_case("matmul f32[1,400000] f32[400000,2]");
    PASSES(SCREEN, DROPS_TERM, 123456);
    FAILS(THOROUGH, WRONG_VALUE, "inputs of one size", DROPS_TERM, 123456);
    PASSES(THOROUGH, NO_FAULT);
    open_case("avg_pool2d f32[1,500,500,1] window=500,500");
    FAILS(THOROUGH, WRONG_VALUE, "output 0", ADDS, 0, 0.5F / 250000);
    open_case("cumulative_sum f32[300000]");
    FAILS(THOROUGH, WRONG_VALUE, "output 299999", ADDS, 299999, 0.5F);
}

Test(depths, inputs_that_repeat_one_element_condemn_no_correct_kernel) {
    static const char *const problems[] = {
        "matmul f32[5,4608]:strides=1,0 f32[4608,9]:strides=0,1", "cumulative_product f32[4,4000]:strides=1,0",
        "fft2d f32[1,16,67]:strides=0,0,0 f32[1,16,67]:strides=0,0,1", "layer_norm f32[6,4099]:strides=1,0"};
    for (size_t i = 0; i < WN_COUNT(problems); i++) {
        open_case(problems[i]);
        PASSES(THOROUGH, NO_FAULT);
    }
    open_case(problems[0]);
    FAILS(THOROUGH, WRONG_VALUE, "output 0", DROPS_TERM, 77);
}

/* Samples */

static double share_of_reference(void) {
    const wn_answer *values = &subject->trials[WN_TRIAL_ORDINARY].expected.values;
    const int64_t count = wn_elements(subject->problem.outputs);
    int64_t given = 0;
    for (int64_t i = 0; i < count; i++)
        given += wn_basis_of(values, 0, i) == WN_BASIS_REFERENCE;
    return (double)given / (double)count;
}

Test(depths, one_wrong_element_anywhere_shows_though_the_reference_gives_few) {
    static const char *const problems[] = {"matmul f32[70,64] f32[64,90]:const f32[90]",
                                           "matmul i8[70,64] i8[64,90]:const",
                                           "conv2d f32[1,18,19,16] f32[24,3,3,16]:const pad=1,1,1,1",
                                           "attention f32[1,3,90,16] f32[1,3,40,16] f32[1,3,40,16] causal=1 position=0",
                                           "fft2d f32[1,1,1024] f32[1,1,1024]"};
    options.reference_cycles = 1e5;
    for (size_t i = 0; i < WN_COUNT(problems); i++) {
        open_case(problems[i]);
        PASSES(THOROUGH, NO_FAULT);
        cr_assert_lt(share_of_reference(), 0.2, "%s", problems[i]);
        const int64_t count = wn_elements(subject->problem.outputs);
        for (int64_t index = count - 1; index >= 0; index -= count / 7)
            FAILS(THOROUGH, WRONG_VALUE, "(ordinary inputs)", ADDS, index, 1);
        cr_assert_lt(share_of_reference(), 0.5, "%s", problems[i]);
    }
}

Test(depths, the_reference_overrules_a_witness) {
    options.reference_cycles = 1e5;
    open_case("matmul f32[70,64] f32[64,90]:const");
    PASSES(SCREEN, NO_FAULT);
    wn_answer *values = &subject->trials[WN_TRIAL_ORDINARY].expected.values;
    for (int64_t i = 0; i < wn_elements(subject->problem.outputs); i += 3)
        ((double *)values->outputs[0])[i] += wn_basis_of(values, 0, i) == WN_BASIS_WITNESS;
    PASSES(SCREEN, NO_FAULT);
    cr_assert_gt(share_of_reference(), 0.33);
}

Test(depths, with_no_witness_edges_are_checked_and_all_is_shown_written) {
    options.reference_cycles = 6e5;
    policy.bans = (const char *const[]){"simd.*"};
    policy.ban_count = 1;
    open_case("matmul f32[70,64] f32[64,90]:const");
    PASSES(THOROUGH, NO_FAULT);
    cr_assert_lt(share_of_reference(), 0.2);
    for (int64_t row = 0; row < 70; row += 3)
        for (int64_t column = 0; column < 90; column += row == 0 || row == 69 ? 11 : 89)
            FAILS(SCREEN, WRONG_VALUE, "is", ADDS, row * 90 + column, 1);
    for (int64_t index = 3000; index < 3100; index += 9)
        FAILS(SCREEN, UNWRITTEN, "1 of 6300", FORGETS, index);
}

/* Fences */

Test(depths, stray_reads_and_writes_are_put_down_to_their_buffer) {
    static const struct {
        int target;
        int64_t floats;
        const char *name;
    } buffers[] = {
        {OUTPUT, 144, "output"},
        {FIRST_INPUT, 180, "input a"},
        {SECOND_INPUT, 320, "input b"},

#ifndef __SANITIZE_ADDRESS__ /* which stops the first run, when they are still on the heap */
        {PACKED, 320, "packed constants"},
#endif
    };
    options.fences = wn_page_fences();
    open_case("matmul f32[9,20] f32[20,16]:const");
    for (size_t i = 0; i < WN_COUNT(buffers); i++) {
        char detail[80];
        for (int side = 0; side < 2; side++) {
            wn_text text = wn_text_over(detail, sizeof detail);
            wn_print(&text, "it read %s of its %s", side ? "past the end" : "before the start", buffers[i].name);
            FAILS(THOROUGH, STRAY_READ, detail, READS, side ? buffers[i].floats : -1, .target = buffers[i].target);
        }
    }
    FAILS(SCREEN, STRAY_WRITE, "wrote past the end of its output", WRITES, 100000);
    FAILS(SCREEN, STRAY_WRITE, "wrote before the start of its input a", WRITES, -100000, .target = FIRST_INPUT);
    PASSES(THOROUGH, NO_FAULT);
    open_case("add f32[9] f32[9]");
    FAILS(THOROUGH, STRAY_READ, "read past the end of its scratch", READS, SCRATCH_FLOATS, .target = SCRATCH);
    FAILS(SCREEN, STRAY_WRITE, "wrote past the end of its scratch", WRITES, SCRATCH_FLOATS, .target = SCRATCH);
}

Test(depths, timed_buffers_are_aligned_and_do_not_alias) {
    options.fences = wn_page_fences();
    open_case("add f32[4096] f32[4096]");
    const uintptr_t places[] = {(uintptr_t)wn_case_inputs(subject)[0], (uintptr_t)wn_case_inputs(subject)[1],
                                (uintptr_t)wn_case_outputs(subject)[0]};
    for (size_t i = 0; i < WN_COUNT(places); i++) {
        cr_assert_eq(places[i] % WN_ALIGNMENT, 0);
        cr_assert_neq(places[i] % 4096, places[(i + 1) % WN_COUNT(places)] % 4096);
    }
}

/* Numerics */

Test(depths, reproducible_numerics_ask_for_the_canonical_bits) {
    open_case("matmul f32[9,20] f32[20,16]:const");
    PASSES(SCREEN, NUDGES, 7);
    policy.numerics = claimed = WN_NUMERICS_REPRODUCIBLE;
    open_case("matmul f32[9,20] f32[20,16]:const");
    PASSES(THOROUGH, NO_FAULT);
    FAILS(SCREEN, DIFFERENT_BITS, "output 7 has other bits", NUDGES, 7);
}

Test(depths, only_a_fast_variant_may_be_as_coarse_as_bf16) {
    policy.numerics = claimed = WN_NUMERICS_FAST;
    open_case("matmul f32[9,4608] f32[4608,5]");
    PASSES(THOROUGH, TIMES, .amount = 0x1p-9F);
    FAILS(THOROUGH, WRONG_VALUE, "are wrong", TIMES, .amount = 0x1p-4F);
    FAILS(THOROUGH, WRONG_VALUE, "output 0", DROPS_TERM, 99);
    claimed = WN_NUMERICS_STANDARD;
    open_case("matmul f32[9,4608] f32[4608,5]");
    FAILS(SCREEN, WRONG_VALUE, "are wrong", TIMES, .amount = 0x1p-9F);
}

Test(depths, flushed_denormals_are_allowed_for) {
    policy.flush_denormals = true;
    open_case("mul f32[3000] f32[3000]");
    PASSES(THOROUGH, NO_FAULT);
    FAILS(SCREEN, WRONG_VALUE, "output 5", ADDS, 5, 0x1p-16F);
}

Test(depths, layer_norm_of_a_constant_row_is_its_bias) {
    open_case("layer_norm f32[8,4096]");
    static float x[8][4096], y[8][4096];
    for (int row = 0; row < 8; row++)
        for (int i = 0; i < 4096; i++)
            x[row][i] = 0.7F + 1.1F * (float)row;
    wn_plan *plan;
    assert_ok(wn_plan_create(context, &subject->problem, NULL, &plan, &error));
    assert_ok(wn_plan_run(plan, (const void *[]){x, NULL, NULL}, (void *[]){y}, NULL, &error));
    wn_plan_destroy(plan);
    cr_assert(wn_filled_with(y, sizeof y, 0));
}
