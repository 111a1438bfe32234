// exp and what is made of it. Drivers' own functions differ too much to be relied on.

#include "exact.glsl"

float with_sign(float size, float sign) {
    return FLOAT(size_of(BITS(size)) | (BITS(sign) & SIGN));
}

// A NaN stays one.
float clamped(float x, float low, float high) {
    return is_nan(BITS(x)) ? x : min(max(x, low), high);
}

float power_of_two(int exponent) {
    return FLOAT(uint(exponent + 127) << 23);
}

// exp(x) is (1 + the result) * 2^exponent.
float exp_parts(float x, out int exponent) {
    const float whole = roundEven(x * 1.44269504);
    precise float r = (x - whole * 0.693359375) + whole * 2.12194440e-4;
    exponent = int(whole);
    return r + r * r * (0.5 + r * (1.0 / 6 + r * (1.0 / 24 + r * (1.0 / 120 + r * (1.0 / 720 + r * (1.0 / 5040))))));
}

float exp_of(float x) {
    int exponent;
    const float part = exp_parts(clamp(x, -105.0, 89.0), exponent);
    precise float result = (1.0 + part) * power_of_two(exponent >> 1) * power_of_two(exponent - (exponent >> 1));
    return is_nan(BITS(x)) ? x : result;
}

float expm1_of(float x) {
    int exponent;
    const float part = exp_parts(clamp(x, -20.0, 89.0), exponent), half_power = power_of_two(exponent - 1);
    precise float result = 2.0 * (half_power * part + (half_power - 0.5));
    return size_of(BITS(x)) - 0x33000000u > INF - 0x33000000u ? x : result;
}

float tanh_of(float x) {
    const float rise = expm1_of(2.0 * clamped(abs(x), 0.0, 10.0));
    return with_sign(rise / (rise + 2.0), x);
}

float sigmoid_of(float x) {
    const float fall = exp_of(-abs(x));
    return (BITS(x) < SIGN ? 1.0 : fall) / (1.0 + fall);
}

// Its series below 1. Above, erfc(x) * exp(x^2) is a polynomial in 1 / x, fitted by least squares up to 4.
float erf_of(float x) {
    const float size = clamped(abs(x), 0.0, 4.0), z = size * size, t = 1.0 / max(size, 1.0) - 0.625;
    const float series[] = {0.128379167,    -0.376126389,    0.112837917,   -0.0268661706,
                            0.00522397763,  -0.000854832702, 0.00012055333, -1.49256504e-05,
                            1.64621144e-06, -1.63658447e-07, 1.48071928e-08};
    const float tail[] = {0.305952995,  0.382283726,   -0.172395908, 0.0437767033,
                          0.0233867507, -0.0474100977, 0.0427503255, -0.02010821};
    float near = 0.0, far = 0.0;
    UNROLLED (i, series.length())
        near = near * z + series[series.length() - 1 - i];
    UNROLLED (i, tail.length())
        far = far * t + tail[tail.length() - 1 - i];
    return with_sign(size_of(BITS(x)) < ONE ? size + size * near : 1.0 - exp_of(-z) * far, x);
}

float gelu_of(float x, bool by_tanh) {
    if (by_tanh)
        return x * sigmoid_of(1.59576912 * (x + 0.044715 * x * x * x));
    precise float gate = 0.5 + 0.5 * erf_of(x * 0.707106781), result = x * gate;
    return result;
}

float hard_swish_of(float x) {
    return x * clamped(x * (1.0 / 6) + 0.5, 0.0, 1.0);
}
