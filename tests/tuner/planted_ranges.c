/* `winnow` with three forms of a small matmul. Each is quick for some numbers of rows, and over a hundred times slower
 * for the rest. With $PLANTED set, the form for few rows is wrong at the top of the range, where it loses anyway. */
#include <stdlib.h>

#include "ops/variant.h"
#include <winnow/tuner.h>

enum { DEPTH = 4, COLUMNS = 3, CROSSOVER = 100, WRONG_FROM = 200, DAWDLES_PER_ROW = 1000, LEAST_DAWDLES = 50000 };

/* Nothing ties with the default, which is SLOW, or noise would decide what the rules are. */
enum { QUICK = 0, SLOW = 1, SLOWEST = 4 };

typedef struct product {
    int64_t rows, dawdles;
    float error;
} product;

static wn_status multiply(const wn_work *work, int64_t begin, int64_t end) {
    (void)begin, (void)end;
    const product *p = work->params;
    const float *a = work->buffers[0], *b = work->buffers[1];
    float *c = work->buffers[2];
    for (int64_t i = 0; i < p->rows * COLUMNS; i++) {
        float sum = p->error;
        for (int k = 0; k < DEPTH; k++)
            sum += a[i / COLUMNS * DEPTH + k] * b[k * (int64_t)COLUMNS + i % COLUMNS];
        c[i] = sum;
    }
    volatile float idle = 1;
    for (int64_t i = 0; i < p->dawdles; i++)
        idle = -idle;
    return WN_OK;
}

static int64_t rows_of(const wn_problem *problem) {
    return wn_elements(&problem->inputs[0]) / DEPTH;
}

static wn_status add_product(const wn_problem *problem, wn_plan_builder *plan, int slowness, bool wrong) {
    const wn_operand *b = &problem->inputs[1];
    if (b->shape.rank != 2 || wn_dim(b, 0) != DEPTH || wn_dim(b, 1) != COLUMNS)
        return wn_decline(plan, "needs the tests' weights");
    const int64_t rows = rows_of(problem);
    const product params = {rows, slowness * (LEAST_DAWDLES + rows * DAWDLES_PER_ROW), wrong};
    const wn_step step = {.run = multiply,
                          .units = 1,
                          WN_PARAMS(params),
                          .buffers = {wn_input(plan, 0), wn_input(plan, 1), wn_output(plan, 0)},
                          .cycles = 1};
    return wn_add_step(plan, &step);
}

static wn_status prepare_few(const wn_problem *problem, const int *knobs, wn_plan_builder *plan) {
    (void)knobs;
    return add_product(problem, plan, rows_of(problem) <= CROSSOVER ? QUICK : SLOWEST,
                       getenv("PLANTED") && rows_of(problem) >= WRONG_FROM);
}

static wn_status prepare_many(const wn_problem *problem, const int *knobs, wn_plan_builder *plan) {
    (void)knobs;
    return add_product(problem, plan, rows_of(problem) > CROSSOVER ? QUICK : SLOWEST, false);
}

static wn_status prepare_sluggish(const wn_problem *problem, const int *knobs, wn_plan_builder *plan) {
    (void)knobs;
    return add_product(problem, plan, SLOW, false);
}

#define MATMUL(id, ...)                                                                                                \
    static const wn_variant id = {sizeof(wn_variant),      "planted." #id,          "matmul",                          \
                                  .dtypes = WN_DTYPES_F32, .prepare = prepare_##id, __VA_ARGS__}

MATMUL(few, .serial = true);
MATMUL(many, .serial = true);
MATMUL(sluggish, .serial = true, .family = WN_FAMILY_SIMD);

const wn_catalog *real_catalog(void) __asm__("__real_wn_builtin_catalog");
const wn_catalog *catalog_with_slow_default(void) __asm__("__wrap_wn_builtin_catalog");

/* Only a built-in variant can be the default, so the linker is told to put this in the built-in catalog's place. */
const wn_catalog *catalog_with_slow_default(void) {
    static const wn_variant *variants[4096] = {&sluggish};
    static wn_catalog catalog;
    catalog = *real_catalog();
    for (size_t i = 0; i < catalog.variant_count && i + 1 < WN_COUNT(variants); i++)
        variants[i + 1] = catalog.variants[i];
    catalog.variants = variants;
    catalog.variant_count++;
    catalog.fingerprints = NULL;
    return &catalog;
}

int main(int argc, char **argv) {
    static const wn_variant *const variants[] = {&few, &many};
    const wn_catalog catalog = {sizeof catalog, .variants = variants, .variant_count = WN_COUNT(variants)};
    return wn_tuner_main(argc, argv, (const wn_catalog *const[]){&catalog}, 1);
}
