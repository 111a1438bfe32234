#version 450
// Elementwise functions of floats, to within a few ULP over their whole range.

#include "elementwise.glsl"
#include "activations.glsl"

const float PI = 3.14159265, LOG_2 = 0.693147181;

// Where an odd function that starts as x is just that, or x is a NaN.
bool is_slight(float x) {
    return size_of(BITS(x)) < 0x39000000u || is_nan(BITS(x));
}

float divided(float a, float b) {
    return FLOAT(quotient_of(BITS(a), BITS(b)));
}

float root(float x) {
    return FLOAT(root_of(BITS(x)));
}

float log_of(float x) {
    const uint bits = BITS(x);
    if (!is_ordinary(bits) || bits > SIGN)
        return size_of(bits) == 0u ? FLOAT(INF | SIGN) : bits > SIGN ? FLOAT(NAN) : x;
    int exponent;
    const uint digits = split(bits, exponent);
    const bool high = digits > 0xb504f3u;
    precise float f = float(digits) * (high ? 1.0 / 16777216 : 1.0 / 8388608) - 1.0;
    const float whole = float(exponent + 23 + int(high)), s = f / (2.0 + f), z = s * s;
    const float rest = z * (2.0 / 3 + z * (2.0 / 5 + z * (2.0 / 7 + z * (2.0 / 9))));
    precise float result = whole * 0.693359375 + (f - (s * (f - rest) + whole * 2.12194440e-4));
    return result;
}

float log1p_of(float x) {
    precise float sum = 1.0 + x, lost = x - (sum - 1.0);
    const bool corrects = BITS(sum) - 1u < 0x4b800000u;
    return size_of(BITS(x)) < 0x33000000u ? x : log_of(sum) + (corrects ? lost / sum : 0.0);
}

// The size of x is the result plus so many quarter turns. It is multiplied by the 96 bits of 2 / pi that matter.
float reduce_angle(float x, out uint quarters) {
    const uint table[] = {0u,          0xa2f9836eu, 0x4e441529u, 0xfc2757d1u,
                          0xf534ddc0u, 0xdb629599u, 0x3c439041u, 0xfe5163abu};
    int exponent;
    const uint digits = split(BITS(x), exponent);
    const int start = max(exponent + 30, 0), shift = start & 31;
    uvec3 window, high, low;
    UNROLLED (i, 3)
        window[i] = table[(start >> 5) + i] << shift | table[(start >> 5) + i + 1] >> 1 >> (31 - shift);
    umulExtended(uvec3(digits), window, high, low);
    uint carry;
    const uint middle = uaddCarry(low.y, high.z, carry), top = low.x + high.y + carry;
    quarters = (top + 0x20000000u) >> 30;
    const int part = int(top - (quarters << 30));
    const float size =
        part < 0 ? float(~part) + float(~middle) / 4294967296.0 : float(part) + float(middle) / 4294967296.0;
    if (size_of(BITS(x)) >= 0x3f490000u)
        return size * (part < 0 ? -PI / 2147483648.0 : PI / 2147483648.0);
    quarters = 0u;
    return abs(x);
}

float circular(float x) {
    uint quarters;
    const float r = reduce_angle(x, quarters), z = r * r;
    const float sine = r + r * z * (-1.0 / 6 + z * (1.0 / 120 + z * (-1.0 / 5040 + z * (1.0 / 362880))));
    const float cosine = 1.0 + z * (-0.5 + z * (1.0 / 24 + z * (-1.0 / 720 + z * (1.0 / 40320 - z * (1.0 / 3628800)))));
    quarters += uint(FORMULA == FUNCTION_COS);
    const bool odd = (quarters & 1u) != 0u;
    const float size = FORMULA == FUNCTION_TAN ? divided(odd ? -cosine : sine, odd ? sine : cosine)
                                               : FLOAT(BITS(odd ? cosine : sine) ^ (quarters << 30 & SIGN));
    if (size_of(BITS(x)) >= INF)
        return FLOAT(NAN);
    return FORMULA == FUNCTION_COS ? size : is_slight(x) ? x : FLOAT(BITS(size) ^ (BITS(x) & SIGN));
}

float angle_of(float y, float x) {
    const uint up = size_of(BITS(y)), along = size_of(BITS(x));
    const float slope = up == along ? float(up != 0u) : FLOAT(quotient_of(min(up, along), max(up, along)));
    const bool turned = slope > 0.414213562;
    const float t = turned ? (slope - 1.0) / (slope + 1.0) : slope, z = t * t;
    float series = 0.0;
    UNROLLED (i, 8)
        series = z * ((i % 2 == 0 ? 1.0 : -1.0) / float(17 - 2 * i) + series);
    precise float angle = (turned ? PI / 4 : 0.0) + (t + t * series);
    angle = up > along ? PI / 2 - angle : angle;
    angle = BITS(x) >= SIGN ? PI - angle : angle;
    return max(up, along) > INF ? FLOAT(NAN) : with_sign(angle, y);
}

float hyperbolic(float x) {
    const float size = abs(x);
    if (size_of(BITS(x)) > 0x42a00000u) {
        precise float half_way = exp_of(0.5 * size), large = 0.5 * half_way * half_way;
        return FORMULA == FUNCTION_COSH ? large : with_sign(large, x);
    }
    const float rise = expm1_of(size);
    if (FORMULA == FUNCTION_COSH)
        return 0.5 * (rise + 1.0) + 0.5 / (rise + 1.0);
    return with_sign(0.5 * (rise + rise / (rise + 1.0)), x);
}

float inverse_hyperbolic(float x) {
    const float size = abs(x), above = x - 1.0;
    if (FORMULA == FUNCTION_ATANH)
        return size > 1.0 ? FLOAT(NAN) : with_sign(0.5 * log1p_of(divided(2.0 * size, 1.0 - size)), x);
    if (FORMULA == FUNCTION_ACOSH && is_less(BITS(x), ONE))
        return FLOAT(NAN);
    if (size_of(BITS(x)) > 0x45800000u)
        return with_sign(log_of(size) + LOG_2, x);
    if (FORMULA == FUNCTION_ACOSH)
        return log1p_of(above + root(above * (above + 2.0)));
    return with_sign(log1p_of(size + size * size / (1.0 + root(1.0 + size * size))), x);
}

float softplus_of(float x) {
    return FLOAT(larger(BITS(x), 0u)) + log1p_of(exp_of(-abs(x)));
}

float power(float base, float exponent) {
    const uint a = BITS(base), b = unflushed(BITS(exponent));
    if (size_of(b) == 0u || a == ONE)
        return 1.0;
    const bool whole = whole_of(EXACT_TRUNC, b) == b;
    if (is_nan(a) || is_nan(b) || (a > SIGN && is_ordinary(a) && !whole))
        return FLOAT(NAN);
    const bool odd = whole && size_of(b) < 0x4b800000u && (int(exponent) & 1) != 0;
    const float size = size_of(a) == ONE ? 1.0 : exp_of(FLOAT(b) * log_of(FLOAT(size_of(a))));
    return odd ? with_sign(size, base) : size;
}

float activation(float x) {
    const float fall = exp_of(-abs(x));
    if (FORMULA <= FUNCTION_SILU)
        return divided(BITS(x) < SIGN ? 1.0 : fall, 1.0 + fall) * (FORMULA == FUNCTION_SILU ? x : 1.0);
    if (FORMULA == FUNCTION_GELU)
        return gelu_of(x, OPTION != 0);
    if (FORMULA == FUNCTION_HARD_SWISH)
        return hard_swish_of(x);
    if (FORMULA == FUNCTION_HARD_SIGMOID)
        return clamped(given.first * x + given.second, 0.0, 1.0);
    if (FORMULA <= FUNCTION_MISH)
        return FORMULA == FUNCTION_MISH ? x * tanh_of(softplus_of(x)) : softplus_of(x);
    const bool positive = is_less(0u, BITS(x));
    const uint value = positive ? BITS(x) : BITS(expm1_of(FLOAT(product_of(BITS(given.third), BITS(x)))));
    return FLOAT(product_of(BITS(positive ? given.second : given.first * given.second), value));
}

float of_one(float x) {
    if (FORMULA <= FUNCTION_EXPM1)
        return FORMULA == FUNCTION_EXP ? exp_of(x) : expm1_of(x);
    if (FORMULA <= FUNCTION_LOG1P)
        return FORMULA == FUNCTION_LOG ? log_of(x) : log1p_of(x);
    if (FORMULA <= FUNCTION_TAN)
        return circular(x);
    if (FORMULA > FUNCTION_ERF)
        return activation(x);
    if (FORMULA == FUNCTION_ERF)
        return erf_of(x);
    if (FORMULA != FUNCTION_ACOS && FORMULA != FUNCTION_COSH && FORMULA != FUNCTION_ACOSH && is_slight(x))
        return x;
    if (FORMULA <= FUNCTION_ATAN) {
        precise float square = (1.0 - x) * (1.0 + x);
        const float other = FORMULA == FUNCTION_ATAN ? 1.0 : root(square);
        return angle_of(FORMULA == FUNCTION_ACOS ? other : x, FORMULA == FUNCTION_ACOS ? x : other);
    }
    if (FORMULA <= FUNCTION_TANH)
        return FORMULA == FUNCTION_TANH ? tanh_of(x) : hyperbolic(x);
    return inverse_hyperbolic(x);
}

uint formula(uint a, uint b, uint c) {
    const float first = FLOAT(widened(a_kind, a)), second = FLOAT(widened(b_kind, b));
    const uint result = BITS(FORMULA == FUNCTION_POW     ? power(first, second)
                             : FORMULA == FUNCTION_ATAN2 ? angle_of(first, second)
                                                         : of_one(first));
    return narrowed(y_kind, RELU != 0 && is_less(result, 0u) ? 0u : result);
}
