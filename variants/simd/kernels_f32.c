#include "variants/simd/typed/float_kernels.h"
