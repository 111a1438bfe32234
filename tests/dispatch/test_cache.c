/* The cache of plans, through the public interface. */
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <winnow/cache.h>

#include "tests/support/support.h"

enum { DEPTH = 8, COLUMNS = 32, MOST_ROWS = 40 };

static atomic_long live, allocations;
static long refused; /* the number of the allocation to refuse */

static void *allocate(void *user, size_t bytes, size_t alignment) {
    (void)user;
    if (++allocations == refused)
        return NULL;
    live++;
    return aligned_alloc(alignment, wn_align(bytes));
}

static void release(void *user, void *memory) {
    (void)user;
    live--;
    free(memory);
}

static wn_context *context;
static wn_cache *cache;
static float weights[3][DEPTH * COLUMNS]; /* each is full of its index plus 1 */

static void start(size_t max_plans, size_t max_bytes) {
    static const wn_allocator counting = {sizeof counting, allocate, release};
    const wn_context_options options = {sizeof options, wn_builtin_catalog(), .allocator = &counting, .threads = 1};
    assert_ok(wn_context_create(&options, &context, &error));
    assert_ok(
        wn_cache_create(context, &(wn_cache_options){sizeof(wn_cache_options), max_plans, max_bytes}, &cache, &error));
    for (size_t i = 0; i < WN_COUNT(weights); i++)
        for (size_t k = 0; k < WN_COUNT(*weights); k++)
            weights[i][k] = (float)i + 1;
}

static void finish(void) {
    wn_cache_destroy(cache);
    wn_context_destroy(context);
    cr_assert_eq(live, 0);
}

static const wn_cached_plan *acquire(int64_t rows, size_t which) {
    const wn_operand_spec inputs[] = {{sizeof *inputs, WN_F32, {2, {rows, DEPTH}}},
                                      {sizeof *inputs, WN_F32, {2, {DEPTH, COLUMNS}}, .flags = WN_OPERAND_CONSTANT}};
    const wn_cached_plan *cached;
    wn_cache_acquire(cache, &(wn_problem_spec){sizeof(wn_problem_spec), "matmul", WN_LIST(inputs)},
                     (const void *[]){NULL, weights[which]}, &cached, NULL);
    return cached;
}

/* Whether ones times weights of this value give exactly these rows. */
static bool gives(const wn_cached_plan *cached, int64_t rows, float weight) {
    float x[MOST_ROWS * DEPTH], y[MOST_ROWS * COLUMNS] = {0};
    for (size_t i = 0; i < WN_COUNT(x); i++)
        x[i] = 1;
    void *scratch = cached ? malloc(wn_plan_scratch_size(cached->plan) + 1) : NULL;
    bool right = scratch && wn_problem_output_shape(cached->problem, 0)->dims[0] == rows &&
                 wn_plan_run(cached->plan, (const void *[]){x, NULL}, (void *[]){y}, scratch, NULL) == WN_OK;
    free(scratch);
    for (size_t i = 0; i < WN_COUNT(y); i++)
        right &= y[i] == ((int64_t)i < rows * COLUMNS ? weight * DEPTH : 0);
    return right;
}

static bool call(int64_t rows, size_t which) {
    const wn_cached_plan *cached = acquire(rows, which);
    const bool right = gives(cached, rows, weights[which][0]);
    wn_cache_release(cache, cached);
    return right;
}

#define COUNT(name) wn_cache_count(cache, WN_CACHE_##name)

Test(cache, a_hit_allocates_nothing_and_shapes_share_their_packed_weights) {
    start(0, 0);
    cr_assert(call(24, 0));
    const uint64_t bytes = COUNT(BYTES);
    cr_assert(call(36, 0) && bytes > 0 && COUNT(BYTES) == bytes);
    cr_assert(call(24, 1) && COUNT(BYTES) == 2 * bytes);
    const long before = allocations;
    cr_assert(call(24, 0) && call(36, 0) && call(24, 1));
    cr_assert(allocations == before && COUNT(MISSES) == 3 && COUNT(PLANS) == 3);
    finish();
}

Test(cache, the_limits_hold_and_a_plan_in_steady_use_stays) {
    start(4, 0);
    for (int64_t rows = 2; rows <= MOST_ROWS; rows++)
        cr_assert(call(1, 0) && call(1, 0) && call(rows, 0) && COUNT(PLANS) <= 4);
    cr_assert(COUNT(MISSES) == MOST_ROWS && COUNT(EVICTIONS) == MOST_ROWS - 4);
    finish();
    start(0, sizeof *weights * 5 / 2);
    for (size_t i = 0; i < 9; i++)
        cr_assert(call(24, i % 3) && COUNT(BYTES) <= sizeof *weights * 5 / 2);
    cr_assert_eq(COUNT(PLANS), 2);
    finish();
}

Test(cache, plans_in_use_outlive_a_full_cache_and_forgetting) {
    start(1, 0);
    const wn_cached_plan *first = acquire(5, 0), *second = acquire(6, 0);
    memcpy(weights[0], weights[1], sizeof *weights);
    wn_cache_forget(cache, weights[0]);
    cr_assert(COUNT(PLANS) == 0 && call(5, 0), "the new values are packed");
    cr_assert(gives(first, 5, 1) && gives(second, 6, 1));
    wn_cache_release(cache, first);
    wn_cache_release(cache, second);
    cr_assert(COUNT(PLANS) == 0 && COUNT(BYTES) == 0);
    finish();
}

static const char *planned(const wn_problem_spec *spec) {
    const wn_cached_plan *cached;
    if (wn_cache_acquire(cache, spec, NULL, &cached, &error) != WN_OK)
        return error.message;
    const char *text = wn_plan_describe(cached->plan)->problem;
    wn_cache_release(cache, cached);
    return text;
}

Test(cache, all_that_a_spec_says_tells_plans_apart) {
    start(0, 0);
    wn_operand_spec x = {sizeof x, WN_F32, {2, {2, 3}}};
    wn_attribute_spec bound = {sizeof bound, "min", .floats = (float[]){1}, 1};
    wn_output_spec y = {sizeof y, .strides = (int64_t[]){3, 1}};
    wn_problem_spec spec = {sizeof spec, "clamp", &x, 1, &bound, 1, &y, 1};
    const char *seen[8] = {planned(&spec)};
    size_t count = 1;
#define CHANGE(assignment) ((assignment), seen[count++] = planned(&spec))
    CHANGE(x.dtype = WN_F64);
    CHANGE(x.shape.dims[0] = 4);
    CHANGE(x.strides = ((int64_t[]){5, 1}));
    CHANGE(bound.floats = (float[]){2});
    CHANGE(bound.name = "max");
    CHANGE(y.strides = ((int64_t[]){7, 1}));
    cr_assert_eq(COUNT(PLANS), count, "%s", error.message);
    for (size_t i = 1; i < count; i++)
        cr_assert_str_neq(seen[i], seen[i - 1]);
    cr_assert_eq(planned(&spec), seen[count - 1]);

    spec.op = "clamps";
    assert_contains(planned(&spec), "there is no op \"clamps\"");
    spec.op = "clamp";
    x.shape.rank = 99;
    assert_contains(planned(&spec), "input x");
    assert_contains(planned(NULL), "is NULL");
    finish();
}

Test(cache, each_refused_allocation_is_an_error_that_leaks_nothing) {
    bool done = false;
    long tries = 0;
    for (; !done; refused = 0) {
        start(2, 0);
        refused = allocations + ++tries;
        done = call(24, 0);
        finish();
    }
    cr_assert_gt(tries, 5);
}

static void *hammer(void *seed) {
    wn_random random = {*(uint64_t *)seed};
    bool right = true;
    for (int i = 0; i < 3000; i++) {
        right &= call(wn_random_int(&random, 1, 6), (size_t)wn_random_int(&random, 0, 1));
        if (wn_random_int(&random, 0, 200) == 0)
            wn_cache_forget(cache, i % 2 ? weights[0] : NULL);
    }
    return right ? seed : NULL;
}

Test(cache, eight_threads_hit_evict_and_forget_at_once) {
    start(9, 0);
    pthread_t threads[8];
    uint64_t seeds[8] = {1, 2, 3, 4, 5, 6, 7, 8};
    for (size_t i = 0; i < WN_COUNT(threads); i++)
        cr_assert_eq(pthread_create(&threads[i], NULL, hammer, &seeds[i]), 0);
    for (size_t i = 0; i < WN_COUNT(threads); i++) {
        void *right;
        cr_assert(pthread_join(threads[i], &right) == 0 && right);
    }
    cr_assert(COUNT(PLANS) <= 9 && COUNT(EVICTIONS) > 0);
    finish();
}

Test(cache, many_views_of_one_constant_stay_within_the_limit) {
    enum { LIMIT = 4096 };
    start(4, LIMIT);
    for (int64_t columns = 1; columns <= COLUMNS; columns++) {
        const wn_operand_spec inputs[] = {
            {sizeof *inputs, WN_F32, {2, {4, DEPTH}}},
            {sizeof *inputs, WN_F32, {2, {DEPTH, columns}}, .flags = WN_OPERAND_CONSTANT}};
        const wn_cached_plan *cached;
        assert_ok(wn_cache_acquire(cache, &(wn_problem_spec){sizeof(wn_problem_spec), "matmul", WN_LIST(inputs)},
                                   (const void *[]){NULL, weights[0]}, &cached, &error));
        wn_cache_release(cache, cached);
        cr_assert_leq(wn_cache_count(cache, WN_CACHE_BYTES), LIMIT + 2 * sizeof *weights);
    }
    finish();
}
