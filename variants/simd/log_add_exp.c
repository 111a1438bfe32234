#define VEC_F64
#include "variants/simd/log_add_exp.h"

vu32 wn_log_add_exp_f64(vu32 a, vu32 b) {
    return (vu32)vec_log_add_exp((vec)a, (vec)b);
}
