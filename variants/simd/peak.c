#include "variants/simd/peak.h"

#include "variants/simd/fold.h"

/* Enough sums to fill every pipeline, with registers left for the two factors. */
#define SUMS (REGISTERS - 4)

double WN_PER_ISA(wn_peak_work)(int64_t iterations) {
    volatile float unknown = 0.5F;
    const vf32 half = vf32_splat(unknown);
    vf32 sums[SUMS];
    WN_FOR_UNROLLED (i, SUMS)
        sums[i] = vf32_splat(unknown);
    for (int64_t n = 0; n < iterations; n++)
        WN_FOR_UNROLLED (i, SUMS)
            sums[i] = vf32_fma(sums[i], half, half);
    WN_FOR_UNROLLED (i, SUMS)
        unknown = vf32_fold(vf32_add, sums[i])[0];
    return 2.0 * SUMS * LANES * (double)iterations;
}
