/* Work that runs at a core's limits, for measuring them. */
#ifndef WN_VARIANTS_SIMD_PEAK_H
#define WN_VARIANTS_SIMD_PEAK_H

#include "core/device.h"

/* What wn_peak_loops.read takes at a time. */
#define WN_PEAK_READ_BYTES 512

typedef struct wn_peak_loops {
    /* Each runs independent multiply-adds, and returns the count of operations done. */
    double (*f32)(int64_t iterations);
    double (*f64)(int64_t iterations);
    /* Loads all the bytes, which are aligned, as several streams at once. */
    void (*read)(const void *data, size_t bytes);
} wn_peak_loops;

/* Those of the widest ISA in `features`; NULL if this build has none that the CPU can run. */
const wn_peak_loops *wn_simd_peak_loops(wn_features features);

/* Only those of the architecture exist. */
extern const wn_peak_loops wn_peak_loops_v128, wn_peak_loops_avx2, wn_peak_loops_avx512, wn_peak_loops_neon;

#endif
