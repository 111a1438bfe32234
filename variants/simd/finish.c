#include "variants/simd/finish.h"

#include <math.h>

wn_finish wn_finish_of(const wn_problem *problem) {
    const wn_activation activation = wn_activation_of(problem);
    if (activation.kind == WN_ACT_CLAMP)
        return (wn_finish){.low = activation.args[0], .high = activation.args[1]};
    if (activation.kind <= WN_ACT_RELU)
        return (wn_finish){.low = activation.kind == WN_ACT_RELU ? 0 : -INFINITY, .high = INFINITY};
    const wn_kernel *kernel = wn_activation_kernels[activation.kind];
    return (wn_finish){-INFINITY, INFINITY, kernel->run, {activation.args[0], activation.args[1]}, kernel->cycles};
}

void wn_store_sums(const wn_target *target, float low, float high, const float *sums, int64_t sums_stride, int64_t rows,
                   int64_t columns) {
    const wn_target t = *target;
    for (int64_t i = 0; i < columns; i += LANES) {
        /* Adding 0 would turn -0 into 0, which whole tiles do not; adding -0 changes nothing. */
        const vf32 bias = t.bias ? vf32_load_some(t.bias + i, columns - i) : -vf32_splat(0);
        for (int64_t row = 0; row < rows; row++) {
            vf32 sum = vf32_load(sums + row * sums_stride + i) + bias;
            if (t.addend)
                sum += vf32_load_some(t.addend + row * t.addend_stride + i, columns - i);
            vf32_store_some(t.to + row * t.stride + i, vf32_clamp(sum, low, high), columns - i);
        }
    }
}
