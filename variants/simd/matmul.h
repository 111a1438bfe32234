/* What the matmul variants share. */
#ifndef WN_VARIANTS_SIMD_MATMUL_H
#define WN_VARIANTS_SIMD_MATMUL_H

#include "variants/simd/gemm.h"

/* b gets packed, so only its strides may be anything. */
static inline unsigned wn_spaced_but_weights(const wn_problem *problem) {
    return wn_spaced_operands(problem) & ~WN_INPUT_BIT(WN_WEIGHTS);
}

/* Describes a matmul, with b as it lies, for a driver to finish. */
static inline wn_gemm wn_bare_matmul_gemm(const wn_problem *problem) {
    const wn_operand *a = &problem->inputs[WN_SOURCE], *residual = &problem->inputs[WN_RESIDUAL];
    const wn_operand *output = problem->outputs;
    const unsigned leading = (1U << (output->shape.rank - 2)) - 1;
    const wn_operand full_a = wn_matmul_operand(problem, WN_SOURCE), full_b = wn_matmul_operand(problem, WN_WEIGHTS);
    return (wn_gemm){.locate = wn_locate_rows,
                     .rows = wn_dim(output, -2),
                     .columns = wn_dim(output, -1),
                     .segments = 1,
                     .depth = wn_dim(a, -1),
                     .a_strides = {wn_stride(a, -2)},
                     .batch = {.operands = {[WN_SOURCE] = wn_selected_dims(&full_a, leading),
                                            [WN_WEIGHTS] = wn_selected_dims(&full_b, leading),
                                            [WN_RESIDUAL] = wn_selected_dims(residual, leading),
                                            [WN_RESULT] = wn_selected_dims(output, leading)},
                               .stride = wn_stride(output, -2),
                               .addend_stride = wn_is_present(residual) ? wn_stride(residual, -2) : 0},
                     .locate_cycles = 1,
                     .fresh_bytes = wn_stride(a, -2) == wn_dim(a, -1) ? wn_dim(a, -1) * (int64_t)sizeof(float) : 0};
}

static inline wn_gemm wn_matmul_gemm(const wn_problem *problem) {
    wn_gemm gemm = wn_bare_matmul_gemm(problem);
    gemm.finish = wn_finish_of(problem);
    return gemm;
}

#endif
