/* Runs an op on narrow floats by converting around its f32 form, which is dispatched and tuned as a child. */
#ifndef WN_VARIANTS_SIMD_WIDENED_H
#define WN_VARIANTS_SIMD_WIDENED_H

#include "variants/simd/convert.h"

#define wn_prepare_widened WN_PER_ISA(wn_prepare_widened)

/* Every operand of f16, bf16 or fp8 becomes f32; a constant only once. It declines where there is none. */
wn_prepare_function wn_prepare_widened;

/* Defines "simd.ISA.OP_widened". The build finds these lines. */
#define WIDENED_VARIANT(op) SIMD_TYPED_VARIANT(op##_widened, #op, WN_DTYPES_NARROW_FLOAT, .prepare = wn_prepare_widened)

#endif
