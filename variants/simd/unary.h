/* The kernels of the unary ops, for fused activations. */
#ifndef WN_VARIANTS_SIMD_UNARY_H
#define WN_VARIANTS_SIMD_UNARY_H

#include "ops/elementwise.h"
#include "ops/epilogue.h"
#include "variants/simd/vector.h"

typedef struct wn_unary_kernel {
    wn_block_function *run; /* for blocks whose steps are 1 */
    double cycles;          /* per vector */
} wn_unary_kernel;

/* By wn_activation_kind. */
#define wn_activation_kernels WN_PER_ISA(wn_activation_kernels)
extern const wn_unary_kernel *const wn_activation_kernels[WN_ACT_COUNT];

#endif
