/* Weighted sums and maxima of whole pixels, which lie where some rows cross some columns. */
#ifndef WN_VARIANTS_SIMD_BLEND_H
#define WN_VARIANTS_SIMD_BLEND_H

#include "variants/simd/vector.h"

/* A row or a column. A pixel's offset is the sum of two of these, and its weight the product. */
typedef struct wn_term {
    int64_t offset;
    float weight;
} wn_term;

typedef struct wn_terms {
    wn_term *items;
    int64_t count;
} wn_terms;

typedef struct wn_blend {
    wn_terms rows, columns;
    int64_t channels;
} wn_blend;

#define wn_blend_sum WN_PER_ISA(wn_blend_sum)
void wn_blend_sum(const wn_blend *blend, const float *image, float *to);

/* NaN wins. */
#define wn_blend_max WN_PER_ISA(wn_blend_max)
void wn_blend_max(const wn_blend *blend, const float *image, float at_least, float *to);

/* For estimates: of one call. */
static inline double wn_blend_cycles(double pixels, int64_t channels) {
    return 15 + wn_vector_count(channels) * (3 + 1.5 * pixels);
}

#endif
