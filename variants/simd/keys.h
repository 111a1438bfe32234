/* Keys turn the order of any dtype into that of signed integers of its own size, in which the highest wins. So one
 * kernel per size finds maxima and minima of integers and floats alike, with no conversion. */
#ifndef WN_VARIANTS_SIMD_KEYS_H
#define WN_VARIANTS_SIMD_KEYS_H

#include <math.h>

#include "variants/simd/lanes.h"

typedef struct key_rule {
    vbits magnitude; /* a float's bits but its sign; none for an integer */
    vbits limit;     /* the largest magnitude that is not a NaN */
    vbits flip;
    vbits nan_key;
} key_rule;

static inline key_rule key_rule_of(wn_dtype dtype, bool largest, bool nan_wins) {
    const int64_t size = (int64_t)wn_dtype_size(dtype), highest = INT64_MAX >> (64 - 8 * size);
    const bool real = wn_dtype_is_float(dtype);
    int64_t limit = 0;
    if (real)
        wn_store_float(dtype, &limit, 0, dtype == WN_F8E4M3 ? wn_dtype_largest(dtype) : INFINITY);
    const int64_t flip = (wn_dtype_is_unsigned(dtype) ? ~highest : 0) ^ (largest ? 0 : -1);
    return (key_rule){lanes_splat(size, real ? highest : 0), lanes_splat(size, limit), lanes_splat(size, flip),
                      lanes_splat(size, nan_wins ? highest : ~highest)};
}

/* With `one_zero`, -0 has the key of +0; without, it has the one before, and values_of undoes all this. */
WN_INLINE vbits keys_of(int64_t size, const key_rule *rule, vbits x, bool one_zero) {
    const vbits turned = lanes_greater(size, (vbits){0}, x) & rule->magnitude;
    const vbits key = one_zero ? lanes_combine(LANES_ADD, size, x ^ turned, turned & lanes_splat(size, 1)) : x ^ turned;
    return lanes_select(lanes_greater(size, x & rule->magnitude, rule->limit), rule->nan_key, key ^ rule->flip);
}

WN_INLINE vbits values_of(int64_t size, const key_rule *rule, vbits keys) {
    keys ^= rule->flip;
    return keys ^ (lanes_greater(size, (vbits){0}, keys) & rule->magnitude);
}

#endif
