/* Unary ops on f32: a formula in x and the op's attributes a and b, and its cycles per vector. */
#include "variants/simd/unary.h"

#include "ops/pattern.h"
#include "variants/simd/functions.h"

typedef vf32 unary_formula(vf32 x, float a, float b);

/* Two vectors at a time give the long formulas something to overlap with. */
WN_INLINE void map_block(unary_formula *formula, const wn_block *block) {
    const float a = (float)block->args[0], b = (float)block->args[1];
    const int64_t columns = block->columns;
    for (int64_t row = 0; row < block->rows; row++) {
        float *to = (float *)block->data[0] + row * block->row_step[0];
        const float *from = (const float *)block->data[1] + row * block->row_step[1];
        int64_t i = 0;
        for (; i + 2 * LANES <= columns; i += 2 * LANES) {
            const vf32 first = formula(vf32_load(from + i), a, b), second = formula(vf32_load(from + i + LANES), a, b);
            vf32_store(to + i, first);
            vf32_store(to + i + LANES, second);
        }
        for (; i < columns; i += LANES)
            vf32_store_some(to + i, formula(vf32_load_some(from + i, columns - i), a, b), columns - i);
    }
}

static wn_status add_kernel(const wn_problem *problem, wn_plan_builder *plan, const wn_unary_kernel *kernel) {
    if (!wn_is_plain_problem(problem) || problem->outputs[0].dtype != WN_F32)
        return wn_decline(plan, "needs plain f32");
    if (wn_spaced_operands(problem))
        return wn_need_dense(plan, wn_spaced_operands(problem));
    const double vectors = wn_vector_count(wn_dim(problem->outputs, -1));
    return wn_add_blocks(problem, plan, kernel->run, 2 + vectors * kernel->cycles, 0);
}

#define KERNEL(id, cycles, result)                                                                                     \
    WN_INLINE vf32 id##_formula(vf32 x, float a, float b) {                                                            \
        (void)a, (void)b;                                                                                              \
        return result;                                                                                                 \
    }                                                                                                                  \
    static void id##_block(const wn_block *block) {                                                                    \
        map_block(id##_formula, block);                                                                                \
    }                                                                                                                  \
    static const wn_unary_kernel id##_kernel = {id##_block, cycles}

#define UNARY_VARIANT(id, cycles, result)                                                                              \
    KERNEL(id, cycles, result);                                                                                        \
    static wn_status prepare_##id(const wn_problem *problem, const int *knobs, wn_plan_builder *plan) {                \
        (void)knobs;                                                                                                   \
        return add_kernel(problem, plan, &id##_kernel);                                                                \
    }                                                                                                                  \
    SIMD_VARIANT(id, #id, .prepare = prepare_##id)

UNARY_VARIANT(abs, 2, vf32_abs(x));
UNARY_VARIANT(neg, 2, -x);
UNARY_VARIANT(relu, 2, vf32_at_least(x, vf32_splat(0)));
UNARY_VARIANT(clamp, 2, vf32_clamp(x, a, b));
UNARY_VARIANT(leaky_relu, 2.5, vf32_select(x < 0, (x * a), x));
UNARY_VARIANT(hard_sigmoid, 2.5, vf32_clamp(vf32_fma(x, vf32_splat(a), vf32_splat(b)), 0, 1));
UNARY_VARIANT(hard_swish, 2.5, vf32_clamp(vf32_fma(x, vf32_splat(1.0F / 6), vf32_splat(0.5F)), 0, 1) * x);
UNARY_VARIANT(floor, 5, vf32_floor(x));
UNARY_VARIANT(ceil, 5, -vf32_floor(-x));
UNARY_VARIANT(sqrt, 6, vf32_sqrt(x));
UNARY_VARIANT(rsqrt, 10, 1 / vf32_sqrt(x));
UNARY_VARIANT(reciprocal, 5, 1 / x);
UNARY_VARIANT(exp, 9, vf32_exp(x));
UNARY_VARIANT(log, 14, vf32_log(x));
UNARY_VARIANT(sigmoid, 10, vf32_sigmoid(x));
UNARY_VARIANT(silu, 11, vf32_sigmoid(x) * x);
UNARY_VARIANT(tanh, 10, vf32_tanh(x));
UNARY_VARIANT(erf, 17, vf32_erf(x));

KERNEL(gelu, 14, vf32_gelu(x));
KERNEL(gelu_tanh, 14, vf32_gelu_tanh(x));

static wn_status prepare_gelu(const wn_problem *problem, const int *knobs, wn_plan_builder *plan) {
    (void)knobs;
    return add_kernel(problem, plan, problem->attributes[0].ints[0] ? &gelu_tanh_kernel : &gelu_kernel);
}

SIMD_VARIANT(gelu, "gelu", .prepare = prepare_gelu);

const wn_unary_kernel *const wn_activation_kernels[WN_ACT_COUNT] = {
    [WN_ACT_RELU] = &relu_kernel,
    [WN_ACT_CLAMP] = &clamp_kernel,
    [WN_ACT_LEAKY_RELU] = &leaky_relu_kernel,
    [WN_ACT_HARD_SIGMOID] = &hard_sigmoid_kernel,
    [WN_ACT_HARD_SWISH] = &hard_swish_kernel,
    [WN_ACT_SIGMOID] = &sigmoid_kernel,
    [WN_ACT_SILU] = &silu_kernel,
    [WN_ACT_TANH] = &tanh_kernel,
    [WN_ACT_GELU] = &gelu_kernel,
    [WN_ACT_GELU_TANH] = &gelu_tanh_kernel,
};
