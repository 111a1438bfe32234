/* The error of the vector math functions, against the C library's f64 ones, over the whole range of f32. */
#include <float.h>
#include <math.h>

#include "ops/testing.h"
#include "tests/support/support.h"

/* Every 4099th bit pattern, which meets each exponent about 2,000 times with each sign. */
#define SPACING 4099
#define COUNT 1047808

static double sigmoid(double x) {
    return 1 / (1 + exp(-x));
}

static double gelu(double x) {
    return x / 2 * erfc(-x / sqrt(2));
}

typedef struct function {
    const char *name;
    double (*exact)(double x);
    double ulps;
    bool gated; /* its error is in ULPs of x, because a gate near 0 has only absolute precision */
} function;

static double worst_error(const function *f, const float *inputs, const float *outputs) {
    double worst = 0;
    for (size_t i = 0; i < COUNT; i++) {
        const double exact = f->exact(inputs[i]);
        if (outputs[i] == (float)exact || (isnan(exact) && isnan(outputs[i])) || fabs(outputs[i] - exact) < FLT_MIN)
            continue;
        const double ulps = fabs(outputs[i] - exact) / wn_ulps(1, f->gated ? inputs[i] : exact);
        worst = isnan(ulps) ? INFINITY : fmax(worst, ulps);
    }
    return worst;
}

Test(functions, errors_in_ulps_are_as_documented) {
    static const function functions[] = {{"exp", exp, 2},         {"log", log, 3},  {"tanh", tanh, 3},
                                         {"sigmoid", sigmoid, 4}, {"erf", erf, 3},  {"gelu", gelu, 4, true},
                                         {"floor", floor, 0},     {"ceil", ceil, 0}};
    static float inputs[COUNT], outputs[COUNT];
    for (uint32_t i = 0; i < COUNT; i++)
        memcpy(&inputs[i], &(uint32_t){i * SPACING}, sizeof inputs[i]);
    wn_context *context = make_context(1, NULL, NULL);
    int measured = 0;
    for (const function *f = functions; f < functions + WN_COUNT(functions); f++) {
        char problem[64];
        wn_text text = wn_text_over(problem, sizeof problem);
        wn_print(&text, "%s f32[%d]", f->name, COUNT);
        const wn_entry_range entries = wn_context_entries(context, wn_context_op(context, f->name));
        for (const wn_entry *entry = entries.items; entry < entries.items + entries.count; entry++) {
            if (entry->family != WN_FAMILY_SIMD || !entry->available)
                continue;
            wn_plan *plan = draft_of(context, problem, entry->name);
            assert_ok(wn_plan_run(plan, (const void *[]){inputs}, (void *[]){outputs}, NULL, &error));
            wn_plan_destroy(plan);
            const double worst = worst_error(f, inputs, outputs);
            cr_expect_leq(worst, f->ulps, "%s is off by %.2f ULPs", entry->name, worst);
            measured++;
        }
    }
    cr_assert_geq(measured, (int)WN_COUNT(functions));
    wn_context_destroy(context);
}
