/* The packing of block-quantised weights, which the products for few rows and for many share.
 *
 * A panel is LANES output channels, one in each lane. Each block is padded with zeros to groups of 32 codes, and a
 * group is `bits` words with no bit to spare: code j starts at bit j * bits of the lane's words. Scales and offsets are
 * f32, a vector per panel and block. */
#ifndef WN_VARIANTS_SIMD_QUANT_WEIGHTS_H
#define WN_VARIANTS_SIMD_QUANT_WEIGHTS_H

#include "ops/quant_matmul.h"
#include "variants/simd/finish.h"

#define WN_GROUP INT64_C(32)

/* A product whose x, residual and output are matrices with contiguous rows. */
typedef struct wn_quant_product {
    wn_quant_sizes sizes;
    int64_t groups; /* per block */
    int64_t x_stride, stride, addend_stride;
    wn_finish finish;
} wn_quant_product;

/* Describes the problem, or asks for the operands that keep it from that form to be made dense. */
#define wn_quant_product_of WN_PER_ISA(wn_quant_product_of)
wn_status wn_quant_product_of(const wn_problem *problem, wn_plan_builder *plan, wn_quant_product *product);

/* Gives a step the operands in order, with the codes, scales and offsets packed. Declines blocks that are mostly
 * padding. */
#define wn_pack_quant_weights WN_PER_ISA(wn_pack_quant_weights)
wn_status wn_pack_quant_weights(const wn_problem *problem, wn_plan_builder *plan, wn_step *step);

/* The scales or the offsets alone; no buffer if they are absent. */
#define wn_pack_quant_factors WN_PER_ISA(wn_pack_quant_factors)
wn_buffer wn_pack_quant_factors(const wn_problem *problem, wn_plan_builder *plan, int input);

static inline wn_target wn_quant_target(const wn_quant_product *p, void *const *buffers) {
    return (wn_target){buffers[WN_QUANT_RESULT], buffers[WN_BIAS], buffers[WN_RESIDUAL], p->stride, p->addend_stride};
}

typedef struct wn_quant_panel {
    const vu32 *words;
    const vf32 *scales, *offsets; /* offsets may be NULL */
} wn_quant_panel;

static inline wn_quant_panel wn_quant_panel_at(const wn_quant_product *p, void *const *buffers, int64_t panel) {
    const int64_t first = panel * p->sizes.blocks;
    const vf32 *offsets = buffers[WN_QUANT_OFFSETS];
    return (wn_quant_panel){(const vu32 *)buffers[WN_WEIGHTS] + first * p->groups * p->sizes.bits,
                            (const vf32 *)buffers[WN_QUANT_SCALES] + first, offsets ? offsets + first : NULL};
}

/* Code `index` of a group. Both numbers must be constants. */
WN_INLINE vf32 wn_unpack_code(int bits, const vu32 *group, int64_t index) {
    const int64_t word = index * bits / 32;
    const int end = (int)(index * bits % 32) + bits;
    const vu32 at_top = end <= 32 ? group[word] << ((32 - end) & 31)
                                  : group[word] >> ((end - 32) & 31) | group[word + 1] << ((64 - end) & 31);
    return __builtin_convertvector((vi32)at_top >> (32 - bits), vf32);
}

/* Calls a template whose first argument is the width of a code. */
#define WN_WITH_BITS(bits, function, ...)                                                                              \
    ((bits) == 2   ? function(2, __VA_ARGS__)                                                                          \
     : (bits) == 3 ? function(3, __VA_ARGS__)                                                                          \
     : (bits) == 4 ? function(4, __VA_ARGS__)                                                                          \
                   : function(8, __VA_ARGS__))

#endif
