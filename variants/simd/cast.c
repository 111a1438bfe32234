/* cast and bitcast. */
#include <math.h>

#include "variants/simd/kernels.h"
#include "variants/simd/recast.h"

/* The ints are the output's dtype, then the input's. */
static void recast_block(const wn_block *block) {
    const wn_dtype to = (wn_dtype)block->ints[0], from = (wn_dtype)block->ints[1];
    const int64_t to_size = (int64_t)wn_dtype_size(to), from_size = (int64_t)wn_dtype_size(from);
    for (int64_t row = 0; row < block->rows; row++)
        for (int64_t i = 0; i < block->columns; i += WN_LONGEST_RECAST)
            wn_recast(from, (char *)block->data[1] + (row * block->row_step[1] + i) * from_size, to,
                      (char *)block->data[0] + (row * block->row_step[0] + i) * to_size,
                      wn_min(WN_LONGEST_RECAST, block->columns - i));
}

static wn_status add_recast(const wn_problem *problem, wn_plan_builder *plan, wn_dtype from, wn_dtype to) {
    if (wn_spaced_operands(problem))
        return wn_need_dense(plan, wn_spaced_operands(problem));
    const wn_block_step step = {recast_block, 20, 1.0 / LANES + wn_recast_cycles(from, to), .ints = {to, from}};
    return wn_add_block_step(problem, plan, &step);
}

NUMBER_KERNELS(clamp);
FLOAT_KERNELS(round_clamp);

/* Rounds and limits a float in its compute type, or in f64 where f32 cannot hold the limits. */
static wn_formula float_formula(const wn_problem *problem, wn_dtype to) {
    const int64_t rounding = wn_option(problem, "rounding");
    wn_formula formula = wn_formula_of(problem, rounding ? &round_clamp_kernels : &clamp_kernels);
    double *low = &formula.args[0], *high = &formula.args[1];
    if (!wn_option(problem, "saturate")) {
        *high = INFINITY;
        *low = -*high;
    } else if (wn_dtype_is_float(to)) {
        *high = wn_dtype_largest(to);
        *low = -*high;
    } else {
        *high = (double)(uint64_t)wn_dtype_highest(to);
        *low = (double)wn_dtype_lowest(to);
    }
    formula.args[2] = (double)rounding;
    if (*high != (float)*high)
        formula.typing.compute = WN_F64;
    return formula;
}

/* Limits an integer to the range that both dtypes share. */
static wn_formula integer_formula(const wn_problem *problem, wn_dtype from, wn_dtype to) {
    wn_formula formula = wn_formula_of(problem, &clamp_kernels);
    if (wn_dtype_is_float(to)) {
        formula.ints[0] = wn_integer_bound(from, -wn_dtype_largest(to));
        formula.ints[1] = wn_integer_bound(from, wn_dtype_largest(to));
    } else {
        const bool narrows = (uint64_t)wn_dtype_highest(to) < (uint64_t)wn_dtype_highest(from);
        formula.ints[0] = wn_max(wn_dtype_lowest(from), wn_dtype_lowest(to));
        formula.ints[1] = wn_dtype_highest(narrows ? to : from);
    }
    return formula;
}

static wn_status prepare_cast(const wn_problem *problem, const int *knobs, wn_plan_builder *plan) {
    (void)knobs;
    const wn_dtype from = wn_problem_dtype(problem), to = problem->outputs[0].dtype;
    if (wn_dtype_in(to, WN_DTYPES_RARE_FLOAT))
        return wn_decline(plan, "does not give this dtype");
    if (!wn_option(problem, "rounding") && !wn_option(problem, "saturate"))
        return add_recast(problem, plan, from, to);
    const wn_formula formula =
        wn_dtype_is_float(from) ? float_formula(problem, to) : integer_formula(problem, from, to);
    return wn_add_formula(problem, plan, &formula);
}

SIMD_TYPED_VARIANT(cast, "cast", WN_DTYPES_ALL & ~WN_DTYPES_RARE_FLOAT, .prepare = prepare_cast);

/* An integer's own conversion keeps its bits. Anything else is a copy, but for a narrow integer that becomes a float,
 * whose unused bits must be 0. */
static wn_status prepare_bitcast(const wn_problem *problem, const int *knobs, wn_plan_builder *plan) {
    (void)knobs;
    const wn_dtype from = wn_integer_like(wn_problem_dtype(problem)), to = problem->outputs[0].dtype;
    if (to == WN_F4E2M1)
        return add_recast(problem, plan, from, WN_U4);
    return add_recast(problem, plan, from, wn_dtype_in(to, WN_DTYPES_SMALL_INT | WN_DTYPES_BOOL) ? to : from);
}

SIMD_TYPED_VARIANT(bitcast, "bitcast", 0, .prepare = prepare_bitcast);
