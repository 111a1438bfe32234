/* Where precision is given up for speed: flushed denormals, and weights in bf16. */
#include <fenv.h>
#include <float.h>
#include <math.h>

#include "dispatch/float_mode.h"
#include "tests/dispatch/policy_fixture.h"

#define COUNT 65536
#define PRODUCTS "mul f32[65536] f32[65536]"
#define SHARED .threads = 3, PINS("openmp.*:threads=3")

TestSuite(precision, .init = clear_environment, .fini = release_all);

static wn_status run(const wn_context *context, const char *text, const void *a, const void *b, void *output) {
    const wn_problem problem = problem_of(context, text);
    const void *inputs[WN_MAX_INPUTS] = {a, b};
    wn_plan *plan;
    const wn_constant constants[WN_MAX_INPUTS] = {[1] = {.id = 1, .data = b, .lasting = true}};
    assert_ok(wn_plan_build(context, &(wn_plan_request){&problem, .constants = constants}, &plan, &error));
    void *scratch = wn_allocate(NULL, wn_plan_scratch_size(plan));
    const wn_status status = wn_plan_run(plan, inputs, &output, scratch, &error);
    wn_release(NULL, scratch);
    wn_plan_destroy(plan);
    return status;
}

static uint32_t bits_of(float value) {
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

/* How many of COUNT products of a and b have the expected bits. */
static int count_products(const wn_context *context, float a, float b, float expected) {
    static float left[COUNT], right[COUNT], products[COUNT];
    for (int i = 0; i < COUNT; i++)
        left[i] = a, right[i] = b;
    assert_ok(run(context, PRODUCTS, left, right, products));
    int count = 0;
    for (int i = 0; i < COUNT; i++)
        count += bits_of(products[i]) == bits_of(expected);
    return count;
}

static bool flushes(void) {
    volatile float least = FLT_MIN;
    return bits_of(least / 2) == 0;
}

Test(precision, every_thread_flushes_during_a_run_and_none_afterwards) {
    const wn_context *flushing[] = {context_with(OPTIONS(.threads = 1, .flush_denormals = true)),
                                    context_with(OPTIONS(SHARED, .flush_denormals = true))};
    const wn_context *plain = context_with(OPTIONS(SHARED));
    cr_assert_eq(dispatched(plain, PRODUCTS)->schedule.threads, 3);
    for (size_t i = 0; i < WN_COUNT(flushing); i++) {
        cr_assert_eq(count_products(flushing[i], FLT_MIN, 0.5F, 0), COUNT);
        cr_assert_eq(count_products(flushing[i], 0x1p-130F, 1024, 0), COUNT);
        cr_assert_not(flushes());
        cr_assert_eq(count_products(plain, FLT_MIN, 0.5F, 0x1p-127F), COUNT);
    }
}

Test(precision, a_run_that_fails_restores_every_mode) {
    static float table[8 * 64], rows[1024 * 64];
    static const int32_t indices[1024] = {[0] = 99, [1023] = 99};
    for (int threads = 1; threads <= 3; threads += 2) {
        const wn_context *context =
            context_with(OPTIONS(.threads = threads, PINS("openmp.*"), .flush_denormals = true));
        cr_assert_eq(run(context, "gather f32[8,64] i32[1024]", table, indices, rows), WN_ERROR_DATA);
        cr_assert_eq(count_products(context_with(OPTIONS(SHARED)), FLT_MIN, 0.5F, 0x1p-127F), COUNT);
    }
}

Test(precision, a_caller_that_flushes_still_does_after_a_run) {
    const wn_context *context = context_with(OPTIONS(.threads = 1, .flush_denormals = true));
    const wn_float_mode own = wn_switch_float_mode(wn_float_mode_for(true, false));
    cr_assert_eq(count_products(context, FLT_MIN, 0.5F, 0), COUNT);
    cr_assert(flushes());
    wn_switch_float_mode(own);
}

Test(precision, a_reproducible_team_computes_in_the_mode_of_its_caller) {
    const wn_context *context = context_with(OPTIONS(SHARED, .numerics = WN_NUMERICS_REPRODUCIBLE));
    cr_assert_eq(count_products(context, FLT_MIN, 0.5F, 0x1p-127F), COUNT); /* which creates the threads */
    const wn_float_mode own = wn_switch_float_mode(wn_float_mode_for(true, false));
    cr_assert_eq(count_products(context, FLT_MIN, 0.5F, 0), COUNT);
    wn_switch_float_mode(own);
    cr_assert_eq(fesetround(FE_UPWARD), 0);
    cr_assert_eq(count_products(context, 0x1.000002p0F, 0x1.000002p0F, 0x1.000006p0F), COUNT);
    cr_assert_eq(fesetround(FE_TONEAREST), 0);
    cr_assert_eq(count_products(context_with(OPTIONS(SHARED)), 0x1.000002p0F, 0x1.000002p0F, 0x1.000004p0F), COUNT);
}

Test(precision, flushing_leaves_the_denormals_of_f16_alone) {
    static uint16_t codes[1024], again[1024];
    static float values[1024];
    for (uint16_t i = 0; i < 1024; i++)
        codes[i] = i;
    const wn_context *context = context_with(OPTIONS(.threads = 1, .flush_denormals = true));
    assert_ok(run(context, "cast f16[1023] out=f32", codes, NULL, values));
    assert_ok(run(context, "cast f32[1023] out=f16", values, NULL, again));
    for (int i = 0; i < 1023; i++)
        cr_assert(values[i] == (float)i * 0x1p-24F && again[i] == i, "code %d", i);
}

/* Each row of a picks one row of the weights. */
Test(precision, fast_products_round_each_weight_to_the_nearest_bf16) {
    enum { DEPTH = 4, COLUMNS = 203 };
    static const float a[DEPTH][DEPTH] = {{1}, {0, 1}, {0, 0, 1}, {0, 0, 0, 1}};
    float weights[DEPTH * COLUMNS], products[DEPTH * COLUMNS];
    wn_random random = {1};
    for (int i = 0; i < DEPTH * COLUMNS; i++)
        weights[i] = (float)ldexp(wn_random_float(&random, -1, 1), i % 200 - 100);
    const wn_context *context = context_with(OPTIONS(.threads = 1, .numerics = WN_NUMERICS_FAST, PINS("*bf16")));
    assert_ok(run(context, "matmul f32[4,4] f32[4,203]:const", a, weights, products));
    for (int i = 0; i < DEPTH * COLUMNS; i++)
        cr_assert_eq(products[i], (float)wn_round_to(WN_BF16, weights[i]), "weight %d", i);
}

Test(precision, winograd_never_multiplies_by_rounded_weights) {
    const wn_context *context =
        context_with(OPTIONS(.threads = 1, .numerics = WN_NUMERICS_FAST, PINS("*winograd", "*bf16")));
    const wn_plan *plan = dispatched(context, "conv2d f32[1,4,4,64] f32[64,3,3,64]:const pad=1,1,1,1");
    cr_assert_null(strstr(plan->children.items[0].choice, "bf16"));
}

Test(precision, weights_are_flushed_alike_whether_packed_once_or_on_each_run) {
    static float x[4 * 4 * 16], weights[16 * 3 * 3 * 16], once[4 * 4 * 16], each[4 * 4 * 16];
    for (size_t i = 0; i < WN_COUNT(x); i++)
        x[i] = 0x1p60F;
    for (size_t i = 0; i < WN_COUNT(weights); i++)
        weights[i] = 0x1.8p-127F;
    const char *text = "conv2d f32[1,4,4,16] f32[16,3,3,16]:const pad=1,1,1,1";
    assert_ok(run(context_with(OPTIONS(.threads = 1, .flush_denormals = true, PINS("*winograd:tile=2"))), text, x,
                  weights, once));
    assert_ok(run(context_with(OPTIONS(.threads = 1, .flush_denormals = true, PINS("*winograd:tile=2,repack=1"))), text,
                  x, weights, each));
    cr_assert_arr_eq(once, each, sizeof once);
}
