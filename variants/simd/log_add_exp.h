/* log(e^a + e^b), without overflow. */
#ifndef WN_VARIANTS_SIMD_LOG_ADD_EXP_H
#define WN_VARIANTS_SIMD_LOG_ADD_EXP_H

#include "variants/simd/typed/exponentials.h"

WN_INLINE vec vec_log_add_exp(vec a, vec b) {
    const vec larger = vec_select((a > b) | vec_is_nan(a), a, b);
    return vec_select(vec_abs(larger) < INFINITY, larger + vec_log1p(vec_exp_of_negative(-vec_abs(a - b))), larger);
}

/* The same on the bits of f64, for files whose own vec is f32. */
#define wn_log_add_exp_f64 WN_PER_ISA(wn_log_add_exp_f64)
vu32 wn_log_add_exp_f64(vu32 a, vu32 b);

#endif
