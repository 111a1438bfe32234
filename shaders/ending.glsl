// The end of a product: act(sum + bias + residual), four neighbouring channels at a time.

#include "activations.glsl"

OUTPUT(0, y)
INPUT(3, bias)
INPUT(4, residual)
CONSTANT(ACTIVATION_CONSTANT, ACTIVATION); // a wn_activation_kind

float activated(float x) {
    const float first = given.ending.first, second = given.ending.second;
    if (ACTIVATION == 1)
        return is_nan(BITS(x)) ? x : max(x, 0.0);
    if (ACTIVATION == 2)
        return clamped(x, first, second);
    if (ACTIVATION == 3)
        return x < 0.0 ? x * first : x;
    if (ACTIVATION == 4)
        return clamped(first * x + second, 0.0, 1.0);
    if (ACTIVATION == 5)
        return hard_swish_of(x);
    if (ACTIVATION == 6 || ACTIVATION == 7)
        return sigmoid_of(x) * (ACTIVATION == 7 ? x : 1.0);
    if (ACTIVATION == 8)
        return tanh_of(x);
    return ACTIVATION == 0 ? x : gelu_of(x, ACTIVATION == 10);
}

// `at` and `step` are those of the result and of the residual.
void finish(vec4 sums, ivec2 at, ivec2 step, int channel, int count) {
    if (PRESENT(bias))
        sums += LOAD4(bias, channel * given.ending.bias_step, given.ending.bias_step, count);
    if (PRESENT(residual))
        sums += LOAD4(residual, at.y, step.y, count);
    UNROLLED (j, 4)
        sums[j] = activated(sums[j]);
    STORE4(y, at.x, step.x, count, sums);
}
