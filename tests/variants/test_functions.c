/* The error of the vector math functions, against the C library's long double ones, over the whole range of f32 and
 * f64. */
#include <float.h>
#include <math.h>

#include "ops/testing.h"
#include "tests/support/support.h"

#ifndef COUNT
#define COUNT 40000
#endif

static long double sigmoid(long double x) {
    return 1 / (1 + expl(-x));
}

static long double softplus(long double x) {
    return fmaxl(x, 0) + log1pl(expl(-fabsl(x)));
}

static long double gelu(long double x) {
    return x / 2 * erfcl(-x / sqrtl(2));
}

typedef struct function {
    const char *name;
    double ulps;
    long double (*of_one)(long double x);
    long double (*of_two)(long double a, long double b);
    const char *attributes;
    bool gated; /* its error is in ULPs of x, because a gate near 0 has only absolute precision */
} function;

static const function functions[] = {
    {"exp", 2, expl},
    {"expm1", 3, expm1l},
    {"log", 2, logl},
    {"log2", 3, log2l},
    {"log10", 3, log10l},
    {"log1p", 3, log1pl},
    {"sin", 3, sinl},
    {"cos", 3, cosl},
    {"tan", 5, tanl},
    {"asin", 4, asinl},
    {"acos", 4, acosl},
    {"atan", 3, atanl},
    {"sinh", 3, sinhl},
    {"cosh", 3, coshl},
    {"tanh", 3, tanhl},
    {"asinh", 3, asinhl},
    {"acosh", 3, acoshl},
    {"atanh", 3, atanhl},
    {"erf", 3, erfl},
    {"sigmoid", 4, sigmoid},
    {"softplus", 3, softplus},
    {"gelu", 4, gelu, .gated = true},
    {"floor", 0, floorl},
    {"ceil", 0, ceill},
    {"trunc", 0, truncl},
    {"round", 0, nearbyintl},
    {"pow", 2, .of_two = powl},
    {"atan2", 4, .of_two = atan2l},
    {"mod", 0, .of_two = fmodl, .attributes = "rounding=trunc"},
};

typedef struct trial {
    const function *function;
    wn_dtype dtype;
    double inputs[2][COUNT], outputs[COUNT]; /* elements of the dtype */
    long double exact[COUNT];
} trial;

/* Numbers of every size; those that models use; those around 1, where logarithms and inverses are delicate; multiples
 * of pi/2; and the edges of overflow. */
static double draw(wn_dtype dtype, wn_random *random) {
    const int64_t reach = dtype == WN_F32 ? 150 : 1075;
    const double term = wn_random_term(random), sign = copysign(1, term);
    switch (wn_random_int(random, 0, 5)) {
    case 0: return ldexp(term, (int)wn_random_int(random, -reach, reach));
    case 1: return wn_random_float(random, -4, 4);
    case 2: return ldexp(term, (int)wn_random_int(random, -30, 30));
    case 3: return sign + ldexp(wn_random_term(random), (int)wn_random_int(random, -50, 0));
    case 4: return WN_PI / 2 * round(ldexp(term, (int)wn_random_int(random, 0, 21)));
    default: return sign * (log(wn_dtype_largest(dtype)) + wn_random_float(random, -2, 2));
    }
}

static double input(const trial *t, int which, int64_t i) {
    return wn_load_float(t->dtype, t->inputs[which], i);
}

static void start_trial(trial *t) {
    static const double special[] = {0, -0.0, 1, -1, 2, -3, 0.5, INFINITY, -INFINITY, NAN};
    const int64_t count = WN_COUNT(special);
    wn_random random = {1};
    for (int64_t i = 0; i < COUNT; i++) {
        const bool drawn = i >= count * count;
        wn_store_float(t->dtype, t->inputs[0], i, drawn ? draw(t->dtype, &random) : special[i % count]);
        wn_store_float(t->dtype, t->inputs[1], i, drawn ? draw(t->dtype, &random) : special[i / count]);
        t->exact[i] = t->function->of_one ? t->function->of_one(input(t, 0, i))
                                          : t->function->of_two(input(t, 0, i), input(t, 1, i));
    }
}

/* Results below the least normal number may be flushed. A zero must have the right sign. */
static double error_in_ulps(const trial *t, int64_t i) {
    const long double exact = t->exact[i], least = t->dtype == WN_F32 ? FLT_MIN : DBL_MIN;
    const double got = wn_load_float(t->dtype, t->outputs, i);
    if (isnan(exact) || isnan(got))
        return isnan(exact) && isnan(got) ? 0 : INFINITY;
    if (exact == 0 && got == 0)
        return !signbit(exact) == !signbit(got) ? 0 : INFINITY;
    if (got == wn_round_to(t->dtype, (double)exact) || (t->function->ulps > 0 && fabsl(got - exact) < least))
        return 0;
    const long double size = fmaxl(fabsl(t->function->gated ? input(t, 0, i) : exact), least);
    return isinf(exact) ? INFINITY : (double)(fabsl(got - exact) / ldexpl(wn_dtype_epsilon(t->dtype), ilogbl(size)));
}

static void run(const wn_context *context, const wn_entry *entry, trial *t) {
    char problem[96];
    wn_text text = wn_text_over(problem, sizeof problem);
    wn_print(&text, "%s", t->function->name);
    for (int i = 0; i < (t->function->of_one ? 1 : 2); i++)
        wn_print(&text, " %s[%d]", wn_dtype_name(t->dtype), COUNT);
    wn_print(&text, " %s", t->function->attributes ? t->function->attributes : "");
    wn_plan *plan = draft_of(context, problem, entry->name);
    assert_ok(wn_plan_run(plan, (const void *[]){t->inputs[0], t->inputs[1]}, (void *[]){t->outputs}, NULL, &error));
    wn_plan_destroy(plan);
}

/* Runs each SIMD variant of the trial's function, and has it judged. */
static void judge_variants(trial *t, void (*judge)(const trial *t, const char *variant)) {
    wn_context *context = make_context(1, NULL, NULL);
    const wn_entry_range entries = wn_context_entries(context, wn_context_op(context, t->function->name));
    int judged = 0;
    for (const wn_entry *entry = entries.items; entry < entries.items + entries.count; entry++) {
        if (entry->family == WN_FAMILY_SIMD && entry->available) {
            run(context, entry, t);
            judge(t, entry->name);
            judged++;
        }
    }
    cr_expect_gt(judged, 0, "%s has no SIMD variant", t->function->name);
    wn_context_destroy(context);
}

static void expect_documented_error(const trial *t, const char *variant) {
    int64_t at = 0;
    double worst = 0;
    for (int64_t i = 0; i < COUNT; i++) {
        const double ulps = error_in_ulps(t, i);
        at = ulps > worst ? i : at;
        worst = fmax(worst, ulps);
    }
    cr_expect_leq(worst, t->function->ulps, "%s is off by %.2f ULPs of %s at %.17g, %.17g", variant, worst,
                  wn_dtype_name(t->dtype), input(t, 0, at), input(t, 1, at));
}

static void measure(wn_dtype dtype) {
    static trial t;
    for (size_t i = 0; i < WN_COUNT(functions); i++) {
        t.function = &functions[i];
        t.dtype = dtype;
        start_trial(&t);
        judge_variants(&t, expect_documented_error);
    }
}

Test(functions, errors_in_f32_are_as_documented) {
    measure(WN_F32);
}

Test(functions, errors_in_f64_are_as_documented) {
    if (LDBL_MANT_DIG == DBL_MANT_DIG)
        cr_skip_test("long double is no more precise than f64");
    measure(WN_F64);
}

/* Models convert such powers to integers, where 8.999 would become 8. */
Test(functions, whole_powers_that_fit_are_exact) {
    static const function exact_pow = {"pow", 0, .of_two = powl};
    static trial t = {&exact_pow};
    for (int wide = 0; wide < 2; wide++) {
        t.dtype = wide ? WN_F64 : WN_F32;
        int64_t base = 2, exponent = 0, power = 1;
        for (int64_t i = 0; i < COUNT; i++) {
            if ((double)power * (double)base >= 2 / wn_dtype_epsilon(t.dtype))
                base++, exponent = 0, power = 1;
            power *= base, exponent++;
            wn_store_int(t.dtype, t.inputs[0], i, base);
            wn_store_int(t.dtype, t.inputs[1], i, exponent);
            t.exact[i] = power;
        }
        judge_variants(&t, expect_documented_error);
    }
}
