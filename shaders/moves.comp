#version 450
// copy, select and cast. An i64 comes as its low words in a and its high ones in b. RELU says that a cast saturates.

#include "elementwise.glsl"
#include "exact.glsl"

// By way of an i64, whose low word it is.
uint to_integer(uint x) {
    x = whole_of(OPTION == 1 ? EXACT_ROUND : OPTION == 2 ? EXACT_FLOOR : OPTION == 3 ? EXACT_CEIL : EXACT_TRUNC, x);
    if (is_nan(x))
        return 0u;
    if (size_of(x) < 0x4f000000u)
        return uint(int(FLOAT(x)));
    if (RELU != 0)
        return x < SIGN ? ~SIGN : SIGN;
    if (size_of(x) >= 0x5f000000u)
        return x < SIGN ? ~0u : 0u;
    int exponent;
    const uint digits = split(x, exponent), low = exponent < 32 ? digits << exponent : 0u;
    return x < SIGN ? low : -low;
}

uint to_float(uint low, uint high) {
    const uint sign = high & SIGN;
    if (sign != 0u) {
        high = ~high + uint(low == 0u);
        low = -low;
    }
    if (high == 0u)
        return join(sign, low, 0);
    const int shift = 31 - findMSB(high);
    return join(sign, high << shift | low >> 1 >> (31 - shift) | uint(low << shift != 0u), 32 - shift);
}

uint convert(uint a, uint b) {
    const uint high = PRESENT(b) ? b : uint(int(a) >> 31);
    if (BYTES(y) == 1)
        return uint(IS_FLOAT(a) ? size_of(widened(a_kind, a)) != 0u : (a | high) != 0u);
    if (!IS_FLOAT(y))
        return IS_FLOAT(a) ? to_integer(widened(a_kind, a)) : a;
    return narrowed(y_kind, IS_FLOAT(a) ? widened(a_kind, a) : to_float(a, high));
}

uint formula(uint a, uint b, uint c) {
    if (FORMULA == MOVE_SELECT)
        return int(a) > 0 ? b : c;
    return FORMULA == MOVE_CAST ? convert(a, b) : a;
}
