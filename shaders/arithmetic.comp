#version 450
// Elementwise ops on floats whose results are exact.

#include "elementwise.glsl"
#include "exact.glsl"

bool signs_differ(uint rest, uint b) {
    return size_of(rest) != 0u && is_less(rest, 0u) != is_less(b, 0u);
}

// The quotient that goes with the floored remainder, where floor(a / b) could be one too large.
uint floored_quotient(uint a, uint b) {
    const uint rest = remainder_of(a, b), whole = quotient_of(sum_of(a, rest ^ SIGN), b);
    precise float near = FLOAT(whole) - float(signs_differ(rest, b));
    if (size_of(b) == 0u)
        return quotient_of(a, b);
    precise float below = floor(near), result = below + float(near - below > 0.5);
    return size_of(BITS(near)) >= INF ? BITS(near) : BITS(result);
}

uint divide(uint a, uint b) {
    if (OPTION == 2)
        return floored_quotient(a, b);
    return OPTION == 1 ? whole_of(EXACT_TRUNC, quotient_of(a, b)) : quotient_of(a, b);
}

uint modulo(uint a, uint b) {
    const uint rest = remainder_of(a, b);
    if (OPTION == 1)
        return rest;
    return size_of(rest) == 0u ? b & SIGN : signs_differ(rest, b) ? sum_of(rest, b) : rest;
}

uint of_one(uint a) {
    const uint first = BITS(given.first);
    if (FORMULA == EXACT_ABS)
        return size_of(a);
    if (FORMULA == EXACT_NEG)
        return a ^ SIGN;
    if (FORMULA == EXACT_SIGN)
        return is_nan(a) || size_of(a) == 0u ? a : (a & SIGN) | ONE;
    if (FORMULA == EXACT_SQUARE)
        return product_of(a, a);
    if (FORMULA == EXACT_RELU)
        return larger(a, 0u);
    if (FORMULA == EXACT_CLAMP)
        return smaller(larger(OPTION != 0 && is_nan(a) ? INF | SIGN : a, first), BITS(given.second));
    if (FORMULA <= EXACT_ROUND)
        return whole_of(FORMULA, a);
    if (FORMULA == EXACT_SQRT)
        return root_of(a);
    if (FORMULA <= EXACT_RECIPROCAL)
        return quotient_of(ONE, FORMULA == EXACT_RSQRT ? root_of(a) : a);
    return is_less(a, 0u) ? product_of(a, first) : a;
}

uint of_more(uint a, uint b, uint c) {
    if (FORMULA <= EXACT_SUB)
        return sum_of(a, (OPTION != 0 ? product_of(BITS(given.first), b) : b) ^ (FORMULA == EXACT_SUB ? SIGN : 0u));
    if (FORMULA == EXACT_MUL)
        return product_of(a, b);
    if (FORMULA == EXACT_MUL_ADD)
        return sum_of(product_of(a, b), c);
    if (FORMULA == EXACT_SQUARED_DIFFERENCE) {
        const uint difference = sum_of(a, b ^ SIGN);
        return product_of(difference, difference);
    }
    if (FORMULA == EXACT_MAXIMUM)
        return OPTION == 0 ? larger(a, b) : is_nan(a) || is_less(a, b) ? b : a;
    if (FORMULA == EXACT_MINIMUM)
        return OPTION == 0 ? smaller(a, b) : is_nan(a) || is_less(b, a) ? b : a;
    if (FORMULA == EXACT_PRELU)
        return is_less(a, 0u) ? product_of(a, b) : a;
    return FORMULA == EXACT_DIV ? divide(a, b) : modulo(a, b);
}

bool compare(uint a, uint b) {
    if (FORMULA <= EXACT_NOT_EQUAL)
        return is_equal(a, b) == (FORMULA == EXACT_EQUAL);
    const bool strictly = FORMULA <= EXACT_LESS_EQUAL ? is_less(a, b) : is_less(b, a);
    return strictly || (FORMULA != EXACT_LESS && FORMULA != EXACT_GREATER && is_equal(a, b));
}

uint formula(uint a, uint b, uint c) {
    a = widened(a_kind, a);
    b = widened(b_kind, b);
    if (FORMULA >= EXACT_EQUAL)
        return truth(compare(a, b));
    const uint result = FORMULA < EXACT_ADD ? of_one(a) : of_more(a, b, widened(c_kind, c));
    return narrowed(y_kind, RELU != 0 && is_less(result, 0u) ? 0u : result);
}
