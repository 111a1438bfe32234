/* The version, and the names and sizes that winnow/base.h promises. */
#include "core/common.h"

#define QUOTE(token) #token
#define VERSION_TEXT(major, minor, patch) QUOTE(major) "." QUOTE(minor) "." QUOTE(patch)

const char *wn_version(void) {
    return VERSION_TEXT(WN_VERSION_MAJOR, WN_VERSION_MINOR, WN_VERSION_PATCH);
}

const char *wn_family_name(wn_family family) {
    static const char *const names[] = {"any", "portable", "simd", "openmp", "vulkan", "hifi", "plugin"};
    return (size_t)family < WN_COUNT(names) ? names[family] : NULL;
}

const char *wn_numerics_name(wn_numerics numerics) {
    static const char *const names[] = {"reproducible", "standard", "fast"};
    const bool known = numerics >= WN_NUMERICS_REPRODUCIBLE && numerics <= WN_NUMERICS_FAST;
    return known ? names[numerics - WN_NUMERICS_REPRODUCIBLE] : NULL;
}

int64_t wn_shape_elements(const wn_shape *shape) {
    if (!shape || shape->rank < 0 || shape->rank > WN_MAX_RANK)
        return -1;
    int64_t product = 1;
    for (int i = 0; i < shape->rank; i++)
        if (shape->dims[i] < 0 || __builtin_mul_overflow(product, shape->dims[i], &product))
            return -1;
    return product;
}
