// The largest of some floats, in four lanes. It starts as `none`, and NaN wins unless it is ignored.

#include "exact.glsl"

struct maximum {
    ivec4 keys;
    uvec4 bits;
};

maximum start_maximum(uint none) {
    return maximum(ivec4(LOWEST), uvec4(none));
}

void take(inout maximum best, vec4 values, bool ignores_nan) {
    UNROLLED (j, 4) {
        const uint bits = BITS(values[j]);
        const int key = !is_nan(bits) ? order_of(bits) : ignores_nan ? LOWEST + 1 : HIGHEST;
        best.bits[j] = key > best.keys[j] ? bits : best.bits[j];
        best.keys[j] = max(key, best.keys[j]);
    }
}
