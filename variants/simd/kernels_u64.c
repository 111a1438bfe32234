#define VEC_U64
#include "variants/simd/typed/integer_kernels.h"
