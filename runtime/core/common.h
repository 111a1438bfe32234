/* Small helpers that every layer uses. */
#ifndef WN_CORE_COMMON_H
#define WN_CORE_COMMON_H

#include <winnow/op.h>

#define WN_PRINTF(format_index, first_index) __attribute__((format(printf, format_index, first_index)))

#define WN_PI 3.14159265358979323846

static inline int64_t wn_min(int64_t a, int64_t b) {
    return a < b ? a : b;
}

static inline int64_t wn_max(int64_t a, int64_t b) {
    return a > b ? a : b;
}

/* a / b, for the paths of a run. Intel's cores before Ice Lake take 90 cycles to divide in 64 bits, and 25 in 32. */
static inline int64_t wn_div(int64_t a, int64_t b) {
    if (!__builtin_constant_p(b) && (uint64_t)(a | b) <= UINT32_MAX)
        return (uint32_t)a / (uint32_t)b;
    return a / b;
}

static inline int64_t wn_mod(int64_t a, int64_t b) {
    return a - wn_div(a, b) * b;
}

static inline int64_t wn_ceil_div(int64_t a, int64_t b) {
    return wn_div(a + b - 1, b);
}

static inline int64_t wn_round_up(int64_t a, int64_t multiple) {
    return wn_ceil_div(a, multiple) * multiple;
}

static inline size_t wn_align(size_t bytes) {
    return (bytes + WN_ALIGNMENT - 1) & ~(WN_ALIGNMENT - 1);
}

/* Where part `index` starts when `total` is cut into `parts` that differ by at most one, the larger ones first. */
static inline int64_t wn_split(int64_t total, int64_t parts, int64_t index) {
    const int64_t each = wn_div(total, parts);
    return each * index + wn_min(index, total - each * parts);
}

#endif
