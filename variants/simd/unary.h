/* The f32 kernels of the unary ops, for fused activations. */
#ifndef WN_VARIANTS_SIMD_UNARY_H
#define WN_VARIANTS_SIMD_UNARY_H

#include "ops/epilogue.h"
#include "variants/simd/kernels.h"

/* By wn_activation_kind. */
#define wn_activation_kernels WN_PER_ISA(wn_activation_kernels)
extern const wn_kernel *const wn_activation_kernels[WN_ACT_COUNT];

#endif
