#define VEC_I64
#include "variants/simd/typed/integer_kernels.h"
