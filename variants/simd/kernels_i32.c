#define VEC_I32
#include "variants/simd/typed/integer_kernels.h"
