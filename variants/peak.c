/* Chooses among the ISAs that were built. */
#include "variants/simd/peak.h"

double wn_simd_peak_work(wn_features features, int64_t iterations) {
    (void)features, (void)iterations;
#ifdef WN_BUILT_avx512
    if (features & WN_FEATURE_AVX512)
        return wn_peak_work_avx512(iterations);
#endif
#ifdef WN_BUILT_avx2
    if (features & WN_FEATURE_AVX2)
        return wn_peak_work_avx2(iterations);
#endif
#if defined(WN_BUILT_neon)
    return wn_peak_work_neon(iterations);
#elif defined(WN_BUILT_v128)
    return wn_peak_work_v128(iterations);
#else
    return 0;
#endif
}
