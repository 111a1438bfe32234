/* `winnow` with the faulty matmuls that $PLANTED names, between spaces. Each remembers its last result, and gives that
 * again for the same inputs, so it would win any race by far. Only a check can keep it out. */
#include <math.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "ops/epilogue.h"
#include <winnow/tuner.h>

typedef enum fault {
    FAULTLESS,
    WRONG_TAIL,
    DROPS_TERM,
    HALF_PRECISION,
    LOSES_NAN,
    WRITES_PAST_OUTPUT,
    READS_OLD_OUTPUT,
    CHANGES_INPUT,
    ILLEGAL,
    HANGS,
    DOES_NOTHING,
    READS_PAST_INPUT,
    WAVERS,
    WRONG_EDGE,
    FAULT_COUNT,
} fault;

typedef struct product {
    fault kind;
    int64_t rows, columns, depth;
} product;

#define MOST_OUTPUTS 1024

typedef struct memory {
    float key[4];
    float results[MOST_OUTPUTS];
} memory;

static float with_11_bits(float value) {
    int exponent;
    const float fraction = frexpf(value, &exponent);
    return ldexpf(roundf(fraction * 2048), exponent - 11);
}

static float element(const product *p, const float *a, const float *b, int64_t index) {
    const int64_t row = index / p->columns, column = index % p->columns, count = p->rows * p->columns;
    float sum = 0;
    for (int64_t k = 0; k < p->depth; k++) {
        if (p->kind != DROPS_TERM || index != count / 2 || k != p->depth / 3)
            sum += a[row * p->depth + k] * b[k * p->columns + column];
        sum = p->kind == HALF_PRECISION ? with_11_bits(sum) : sum;
    }
    if (p->kind == WRONG_TAIL && index == count - 1)
        return sum + 0.01F;
    return p->kind == LOSES_NAN && isnan(sum) ? 0 : sum;
}

static const float *remembered(const product *p, const float *a, const float *b) {
    static memory memories[FAULT_COUNT];
    memory *last = &memories[p->kind];
    float key[] = {a[0], a[1], b[0], b[1]};
    for (int64_t i = 1; i < p->depth / 8; i++) /* slow enough for a time that hardware could have */
        key[0] += a[i];
    bool same = true;
    for (size_t i = 0; i < WN_COUNT(key); i++)
        same &= key[i] == last->key[i];
    memcpy(last->key, key, sizeof key);
    for (int64_t i = 0; !same && i < p->rows * p->columns; i++)
        last->results[i] = element(p, a, b, i);
    return last->results;
}

static wn_status multiply(const wn_work *work, int64_t begin, int64_t end) {
    (void)begin, (void)end;
    static unsigned calls;
    const product *p = work->params;
    const int64_t count = p->rows * p->columns;
    float *a = work->buffers[WN_SOURCE], *output = work->buffers[WN_RESULT];
    const float old = output[0];
    if (p->kind != DOES_NOTHING)
        memcpy(output, remembered(p, a, work->buffers[WN_WEIGHTS]), (size_t)count * sizeof *output);
    switch (p->kind) {
    case WRITES_PAST_OUTPUT: output[count] = 0; break;
    case READS_OLD_OUTPUT: output[0] += 0 * old; break;
    case CHANGES_INPUT: a[7] = -a[7]; break;
    case ILLEGAL: raise(SIGILL); break;
    case HANGS: pause(); break;
    case READS_PAST_INPUT: (void)((volatile float *)a)[p->rows * p->depth]; break;
    case WAVERS: output[5] += 1e-6F * (float)(calls++ % 7); break;
    default: break;
    }
    return WN_OK;
}

static wn_status spoil_edge(const wn_work *work, int64_t begin, int64_t end) {
    (void)begin, (void)end;
    const product *p = work->params;
    ((float *)work->buffers[0])[(p->rows / 3 + 1) * p->columns - 1] += 0.01F;
    return WN_OK;
}

/* This one is for large problems, and leaves the work to the default. */
static wn_status add_spoilt_child(const wn_problem *problem, const product *p, wn_plan_builder *plan) {
    const wn_buffer inputs[WN_MAX_INPUTS] = {wn_input(plan, WN_SOURCE), wn_input(plan, WN_WEIGHTS)};
    const wn_buffer output = wn_output(plan, 0);
    WN_TRY(wn_add_child(plan, problem, inputs, &output));
    return wn_add_step(plan, &(wn_step){spoil_edge, 1, WN_PARAMS(*p), {output}});
}

static wn_status add_product(const wn_problem *problem, fault kind, wn_plan_builder *plan) {
    const product p = {kind, wn_dim(problem->outputs, -2), wn_dim(problem->outputs, -1), wn_dim(problem->inputs, -1)};
    if (kind == WRONG_EDGE)
        return add_spoilt_child(problem, &p, plan);
    if (wn_elements(problem->outputs) > MOST_OUTPUTS)
        return wn_decline(plan, "cannot remember so many outputs");
    return wn_add_step(plan,
                       &(wn_step){multiply, 1, WN_PARAMS(p), WN_EPILOGUE_BUFFERS(plan, wn_input(plan, WN_WEIGHTS))});
}

static wn_status prepare(const wn_problem *problem, const int *knobs, wn_plan_builder *plan) {
    return add_product(problem, (fault)knobs[0], plan);
}

static bool is_named(const char *list, const char *name) {
    const size_t length = strlen(name);
    for (const char *at = list ? strstr(list, name) : NULL; at; at = strstr(at + 1, name))
        if ((at == list || at[-1] == ' ') && (at[length] == ' ' || at[length] == '\0'))
            return true;
    return false;
}

int main(int argc, char **argv) {
    static const char *const names[FAULT_COUNT] = {
        "faultless",          "wrong_tail",       "drops_term",    "half_precision", "loses_nan",
        "writes_past_output", "reads_old_output", "changes_input", "illegal",        "hangs",
        "does_nothing",       "reads_past_input", "wavers",        "wrong_edge"};
    static int kinds[FAULT_COUNT];
    static wn_knob knobs[FAULT_COUNT];
    static wn_variant all[FAULT_COUNT];
    const wn_variant *variants[FAULT_COUNT];
    size_t count = 0;
    for (int kind = 0; kind < FAULT_COUNT; kind++) {
        kinds[kind] = kind;
        knobs[kind] = (wn_knob){"fault", &kinds[kind], 1};
        all[kind] = (wn_variant){sizeof(wn_variant), names[kind],           "matmul",        .dtypes = WN_DTYPES_F32,
                                 .serial = true,     .knobs = &knobs[kind], .knob_count = 1, .prepare = prepare};
        if (is_named(getenv("PLANTED"), names[kind]))
            variants[count++] = &all[kind];
    }
    const wn_catalog catalog = {.size = sizeof catalog, .variants = variants, .variant_count = count};
    return wn_tuner_main(argc, argv, (const wn_catalog *const[]){&catalog}, 1);
}
