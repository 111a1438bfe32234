/* The vector math functions on f32, for kernels that are not written over a type. */
#ifndef WN_VARIANTS_SIMD_FUNCTIONS_H
#define WN_VARIANTS_SIMD_FUNCTIONS_H

#include "variants/simd/typed/exponentials.h"

#define vf32_exp vec_exp
#define vf32_exp_of_negative vec_exp_of_negative
#define vf32_log vec_log
#define vf32_sigmoid vec_sigmoid
#define vf32_tanh vec_tanh
#define vf32_erf vec_erf
#define vf32_gelu vec_gelu
#define vf32_gelu_tanh vec_gelu_tanh
#define vf32_floor vec_floor

#endif
