#ifndef WN_OPS_UNROLLING_H
#define WN_OPS_UNROLLING_H

#include <stdint.h>

/* Templates are functions that callers give constants, so loops unroll and arrays of vectors become registers. */
#define WN_INLINE static inline __attribute__((always_inline))
#define WN_FOR_UNROLLED(index, count) _Pragma("GCC unroll 32") for (int64_t index = 0; (index) < (count); (index)++)

#endif
