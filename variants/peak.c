/* Chooses among the ISAs that were built. */
#include "variants/simd/peak.h"

const wn_peak_loops *wn_simd_peak_loops(wn_features features) {
    (void)features;
#ifdef WN_BUILT_avx512
    if (features & WN_FEATURE_AVX512)
        return &wn_peak_loops_avx512;
#endif
#ifdef WN_BUILT_avx2
    if (features & WN_FEATURE_AVX2)
        return &wn_peak_loops_avx2;
#endif
#if defined(WN_BUILT_neon)
    return &wn_peak_loops_neon;
#elif defined(WN_BUILT_v128)
    return &wn_peak_loops_v128;
#else
    return NULL;
#endif
}
