#include "variants/simd/peak.h"

#include "variants/simd/fold.h"

/* Enough sums to fill every pipeline, with registers left for the two factors. */
#define SUMS (REGISTERS - 4)

static double multiply_f32(int64_t iterations) {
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

static double multiply_f64(int64_t iterations) {
    volatile vf64 unknown = 0.5 - (vf64){0};
    const vf64 half = unknown;
    vf64 sums[SUMS];
    WN_FOR_UNROLLED (i, SUMS)
        sums[i] = unknown;
    for (int64_t n = 0; n < iterations; n++)
        WN_FOR_UNROLLED (i, SUMS)
            sums[i] = vf64_fma(sums[i], half, half);
    WN_FOR_UNROLLED (i, SUMS)
        unknown = sums[i];
    return 1.0 * SUMS * LANES * (double)iterations;
}

/* One stream keeps fewer misses in flight than a kernel does that walks several rows. */
#define STREAMS 4
#define RUN (WN_PEAK_READ_BYTES / STREAMS / (int64_t)sizeof(vu32))

static void read_all(const void *data, size_t bytes) {
    const vu32 *vectors = data;
    const int64_t length = (int64_t)(bytes / sizeof(vu32) / STREAMS);
    vu32 seen[STREAMS] = {0};
    for (int64_t at = 0; at < length; at += RUN)
        WN_FOR_UNROLLED (stream, STREAMS)
            WN_FOR_UNROLLED (i, RUN)
                seen[stream] ^= vectors[stream * length + at + i];
    volatile vu32 kept = seen[0] ^ seen[1] ^ seen[2] ^ seen[3];
    (void)kept;
}

const wn_peak_loops WN_PER_ISA(wn_peak_loops) = {multiply_f32, multiply_f64, read_all};
