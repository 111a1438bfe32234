#include "variants/simd/quant_weights.h"

/* Blocks any shorter would take more than four times their bits. */
#define SHORTEST_BLOCK 8

enum { WIDTH, BLOCK };

static int64_t panel_count(const wn_pack_layout *layout) {
    return wn_ceil_div(wn_dim(&layout->source, 0), LANES);
}

/* Codes */

static int64_t block_words(const wn_pack_layout *layout) {
    return wn_ceil_div(layout->params[BLOCK], WN_GROUP) * wn_dtype_bits(layout->source.dtype);
}

static int64_t panel_words(const wn_pack_layout *layout) {
    return wn_ceil_div(wn_dim(&layout->source, 1), layout->params[BLOCK]) * block_words(layout) * LANES;
}

static size_t code_bytes(const wn_pack_layout *layout) {
    return (size_t)(panel_count(layout) * panel_words(layout)) * sizeof(uint32_t);
}

/* Writes one lane's words. */
static void pack_block(const int8_t *codes, int64_t step, int64_t count, int bits, uint32_t *to) {
    uint64_t pending = 0;
    int filled = 0;
    for (int64_t k = 0; k < count; k++) {
        pending |= (uint64_t)((uint8_t)codes[k * step] & ((1U << bits) - 1)) << filled;
        filled += bits;
        if (filled >= 32) {
            *to = (uint32_t)pending;
            to += LANES;
            pending >>= 32;
            filled -= 32;
        }
    }
    if (filled > 0)
        *to = (uint32_t)pending;
}

static void pack_codes(const wn_pack_layout *layout, const void *source, void *target, int64_t begin, int64_t end) {
    const wn_operand *codes = &layout->source;
    const int64_t depth = wn_dim(codes, 1), block = layout->params[BLOCK], step = wn_stride(codes, 1);
    const int64_t words = panel_words(layout), pitch = block_words(layout) * LANES;
    const int bits = wn_dtype_bits(codes->dtype);
    memset((uint32_t *)target + begin * words, 0, (size_t)((end - begin) * words) * sizeof(uint32_t));
    for (int64_t channel = begin * LANES; channel < wn_min(end * LANES, wn_dim(codes, 0)); channel++) {
        const int8_t *from = (const int8_t *)source + channel * wn_stride(codes, 0);
        uint32_t *to = (uint32_t *)target + channel / LANES * words + channel % LANES;
        for (int64_t i = 0; i * block < depth; i++)
            pack_block(from + i * block * step, step, wn_min(block, depth - i * block), bits, to + i * pitch);
    }
}

/* Scales and offsets */

static size_t factor_bytes(const wn_pack_layout *layout) {
    return (size_t)(panel_count(layout) * wn_dim(&layout->source, 1)) * sizeof(vf32);
}

static void pack_factors(const wn_pack_layout *layout, const void *source, void *target, int64_t begin, int64_t end) {
    const wn_operand *factors = &layout->source;
    const int64_t blocks = wn_dim(factors, 1), *strides = factors->strides;
    for (int64_t channel = begin * LANES; channel < end * LANES; channel++) {
        float *to = (float *)target + channel / LANES * blocks * LANES + channel % LANES;
        for (int64_t i = 0; i < blocks; i++)
            to[i * LANES] = channel < wn_dim(factors, 0)
                                ? (float)wn_load_float(factors->dtype, source, channel * strides[0] + i * strides[1])
                                : 0;
    }
}

wn_buffer wn_pack_quant_factors(const wn_problem *problem, wn_plan_builder *plan, int input) {
    static const wn_packing packing = {"quant_factors", factor_bytes, panel_count, pack_factors};
    if (!wn_is_present(&problem->inputs[input]))
        return (wn_buffer){WN_SPACE_NONE};
    return wn_pack(plan, input, &packing, &(wn_pack_layout){problem->inputs[input], {[WIDTH] = LANES}});
}

wn_status wn_pack_quant_weights(const wn_problem *problem, wn_plan_builder *plan, wn_step *step) {
    static const wn_packing packing = {"quant_codes", code_bytes, panel_count, pack_codes};
    const wn_quant_sizes sizes = wn_quant_sizes_of(problem);
    if (sizes.blocks > 1 && sizes.block < SHORTEST_BLOCK)
        return wn_decline(plan, "needs blocks of at least 8 weights");
    const wn_pack_layout layout = {problem->inputs[WN_WEIGHTS], {[WIDTH] = LANES, [BLOCK] = sizes.block}};
    wn_pass_operands(problem, plan, step);
    step->buffers[WN_WEIGHTS] = wn_pack(plan, WN_WEIGHTS, &packing, &layout);
    for (int i = WN_QUANT_SCALES; i <= WN_QUANT_OFFSETS; i++)
        step->buffers[i] = wn_pack_quant_factors(problem, plan, i);
    return WN_OK;
}

/* The other operands */

static bool is_matrix(const wn_operand *operand, int64_t *stride) {
    *stride = 0;
    return !wn_is_present(operand) ||
           (wn_stride(operand, -1) == 1 && wn_merged_stride(operand, 0, operand->shape.rank - 1, stride));
}

wn_status wn_quant_product_of(const wn_problem *problem, wn_plan_builder *plan, wn_quant_product *product) {
    *product = (wn_quant_product){wn_quant_sizes_of(problem), .finish = wn_finish_of(problem)};
    product->groups = wn_ceil_div(product->sizes.block, WN_GROUP);
    unsigned spaced = wn_spaced_operands(problem) & WN_INPUT_BIT(WN_BIAS);
    if (!is_matrix(&problem->inputs[WN_SOURCE], &product->x_stride))
        spaced |= WN_INPUT_BIT(WN_SOURCE);
    if (!is_matrix(&problem->inputs[WN_RESIDUAL], &product->addend_stride))
        spaced |= WN_INPUT_BIT(WN_RESIDUAL);
    if (!is_matrix(problem->outputs, &product->stride))
        spaced |= WN_OUTPUT_BIT(0);
    return spaced ? wn_need_dense(plan, spaced) : WN_OK;
}
