/* The references of cast and bitcast. */
#include <math.h>

#include "ops/pattern.h"
#include "variants/portable/portable.h"

typedef struct conversion {
    wn_dtype from, to;
    wn_cast_rounding rounding;
    bool saturate;
} conversion;

typedef struct formula {
    void (*convert)(const conversion *c, const void *source, void *target);
} formula;

static double to_whole(wn_cast_rounding rounding, double x) {
    switch (rounding) {
    case WN_CAST_NEAREST: return nearbyint(x);
    case WN_CAST_FLOOR: return floor(x);
    case WN_CAST_CEIL: return ceil(x);
    default: return trunc(x);
    }
}

/* f8e8m0 holds only powers of two, with no sign and no 0. Its ties round up. */
static double to_power_of_two(const conversion *c, double x) {
    const double size = fabs(x), largest = wn_dtype_largest(WN_F8E8M0);
    if (!(size >= 1 / largest && size <= largest))
        return !c->saturate || isnan(x) ? NAN : size < 1 ? 1 / largest : largest;
    int exponent;
    const double fraction = 2 * frexp(size, &exponent);
    const bool up = c->rounding == WN_CAST_CEIL ? fraction > 1 : c->rounding != WN_CAST_FLOOR && fraction >= 1.5;
    return ldexp(1, exponent - 1 + up);
}

static void cast_to_integer(const conversion *c, const void *source, void *target) {
    const int64_t lowest = wn_dtype_lowest(c->to), highest = wn_dtype_highest(c->to);
    const double x = to_whole(c->rounding, wn_load_float(c->from, source, 0));
    if (wn_dtype_is_float(c->from)) {
        if (c->saturate && !isnan(x))
            wn_store_int(c->to, target, 0, wn_integer_bound(c->to, x));
        else
            wn_store_float(c->to, target, 0, x);
        return;
    }
    int64_t n = wn_load_int(c->from, source, 0);
    if (c->saturate)
        n = x < 0 ? wn_max(n, lowest) : (uint64_t)n > (uint64_t)highest ? highest : n;
    wn_store_int(c->to, target, 0, n);
}

static void cast_value(const conversion *c, const void *source, void *target) {
    const double x = wn_load_float(c->from, source, 0);
    if (wn_dtype_in(c->to, WN_DTYPES_ANY_INT))
        cast_to_integer(c, source, target);
    else if (c->to == WN_F8E8M0)
        wn_store_float(c->to, target, 0, to_power_of_two(c, x));
    else if (c->saturate && fabs(x) > wn_dtype_largest(c->to))
        wn_store_float(c->to, target, 0, copysign(wn_dtype_largest(c->to), x));
    else
        wn_convert(c->from, source, 0, c->to, target, 0);
}

/* A narrow signed integer has copies of its sign above its own bits. */
static void cast_bits(const conversion *c, const void *source, void *target) {
    const uint64_t mask = UINT64_MAX >> (64 - wn_dtype_bits(c->from));
    const uint64_t bits = (uint64_t)wn_load_int(wn_integer_like(c->from), source, 0) & mask;
    wn_store_int(wn_dtype_is_float(c->to) ? wn_integer_like(c->to) : c->to, target, 0, (int64_t)bits);
}

static wn_status evaluate(const wn_work *work, int64_t begin, int64_t end) {
    const wn_reference *p = work->params;
    const formula *f = p->formula;
    const wn_operand *x = &p->problem.inputs[0], *y = &p->problem.outputs[0];
    const conversion c = {x->dtype, y->dtype, (wn_cast_rounding)wn_option(&p->problem, "rounding"),
                          wn_option(&p->problem, "saturate")};
    for (int64_t i = begin; i < end; i++)
        f->convert(&c, (char *)work->buffers[0] + wn_offset_of(x, i) * (int64_t)wn_dtype_size(c.from),
                   (char *)work->buffers[1] + wn_offset_of(y, i) * (int64_t)wn_dtype_size(c.to));
    return WN_OK;
}

#define CAST_VARIANT(id, function)                                                                                     \
    static wn_status prepare_##id(const wn_problem *problem, const int *knobs, wn_plan_builder *plan) {                \
        static const formula own = {function};                                                                         \
        (void)knobs;                                                                                                   \
        return wn_add_reference(problem, plan, evaluate, wn_elements(&problem->outputs[0]), 60, &own);                 \
    }                                                                                                                  \
    REFERENCE_VARIANT(id, prepare_##id)

CAST_VARIANT(cast, cast_value);
CAST_VARIANT(bitcast, cast_bits);
