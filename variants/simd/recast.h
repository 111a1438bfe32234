/* Runs of elements from any dtype to any other, by way of the compute types. */
#ifndef WN_VARIANTS_SIMD_RECAST_H
#define WN_VARIANTS_SIMD_RECAST_H

#include "variants/simd/convert.h"

#define WN_LONGEST_RECAST 512

/* Gives what wn_convert gives. The arrays must not overlap. */
#define wn_recast WN_PER_ISA(wn_recast)
void wn_recast(wn_dtype from, const void *source, wn_dtype to, void *target, int64_t count);

/* For estimates: per element. */
#define wn_recast_cycles WN_PER_ISA(wn_recast_cycles)
double wn_recast_cycles(wn_dtype from, wn_dtype to);

#endif
