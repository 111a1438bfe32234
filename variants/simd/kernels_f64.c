#define VEC_F64
#include "variants/simd/typed/float_kernels.h"
