/* Work that runs at a core's peak, for measuring it. */
#ifndef WN_VARIANTS_SIMD_PEAK_H
#define WN_VARIANTS_SIMD_PEAK_H

#include "core/device.h"

/* Runs independent f32 multiply-adds on the widest ISA in `features`, and returns the count of operations done. */
double wn_simd_peak_work(wn_features features, int64_t iterations);

/* The same on one ISA. Only those of the architecture exist. */
double wn_peak_work_v128(int64_t iterations);
double wn_peak_work_avx2(int64_t iterations);
double wn_peak_work_avx512(int64_t iterations);
double wn_peak_work_neon(int64_t iterations);
double wn_peak_work_wide(int64_t iterations);

#endif
