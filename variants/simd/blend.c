#include "variants/simd/blend.h"

#define GROUP 4

WN_INLINE void blend_vectors(bool largest, int vectors, int64_t lanes, const wn_blend *b, const float *image,
                             float start, float *to) {
    vf32 result[GROUP];
    WN_FOR_UNROLLED (v, vectors)
        result[v] = vf32_splat(start);
    for (const wn_term *row = b->rows.items; row < b->rows.items + b->rows.count; row++) {
        for (const wn_term *column = b->columns.items; column < b->columns.items + b->columns.count; column++) {
            const float *pixel = image + (row->offset + column->offset);
            const vf32 weight = vf32_splat(row->weight * column->weight);
            WN_FOR_UNROLLED (v, vectors) {
                const vf32 value = vf32_load_some(pixel + v * LANES, lanes);
                result[v] = largest ? vf32_larger(result[v], value * weight) : vf32_fma(value, weight, result[v]);
            }
        }
    }
    WN_FOR_UNROLLED (v, vectors)
        vf32_store_some(to + v * LANES, result[v], lanes);
}

WN_INLINE void blend_pixel(bool largest, const wn_blend *b, const float *image, float start, float *to) {
    int64_t i = 0;
    for (; i + GROUP * LANES <= b->channels; i += GROUP * LANES)
        blend_vectors(largest, GROUP, LANES, b, image + i, start, to + i);
    for (; i + LANES <= b->channels; i += LANES)
        blend_vectors(largest, 1, LANES, b, image + i, start, to + i);
    if (i < b->channels)
        blend_vectors(largest, 1, b->channels - i, b, image + i, start, to + i);
}

void wn_blend_sum(const wn_blend *blend, const float *image, float *to) {
    blend_pixel(false, blend, image, 0, to);
}

void wn_blend_max(const wn_blend *blend, const float *image, float at_least, float *to) {
    blend_pixel(true, blend, image, at_least, to);
}
