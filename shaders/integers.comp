#version 450
// Elementwise ops on i32, which wrap.

#include "elementwise.glsl"

// On sizes, since drivers disagree on the division of negative numbers.
int divide(int a, int b, bool floored) {
    if (b == 0)
        fail();
    const uint above = uint(abs(a)), below = max(uint(abs(b)), 1u), size = above / below;
    return (a < 0) == (b < 0) ? int(size) : -int(size) - int(floored && size * below != above);
}

int compute(int a, int b) {
    if (FORMULA == EXACT_ABS)
        return abs(a);
    if (FORMULA == EXACT_NEG)
        return -a;
    if (FORMULA == EXACT_SIGN)
        return sign(a);
    if (FORMULA == EXACT_SQUARE)
        return a * a;
    if (FORMULA == EXACT_RELU)
        return max(a, 0);
    if (FORMULA == EXACT_ADD || FORMULA == EXACT_SUB)
        return a + (FORMULA == EXACT_SUB ? -b : b) * int(given.first);
    if (FORMULA == EXACT_MUL)
        return a * b;
    if (FORMULA == EXACT_SQUARED_DIFFERENCE)
        return (a - b) * (a - b);
    if (FORMULA == EXACT_MAXIMUM)
        return max(a, b);
    if (FORMULA == EXACT_MINIMUM)
        return min(a, b);
    return FORMULA == EXACT_DIV ? divide(a, b, OPTION == 2) : a - divide(a, b, OPTION == 0) * b;
}

bool compare(int a, int b) {
    if (FORMULA <= EXACT_NOT_EQUAL)
        return (a == b) == (FORMULA == EXACT_EQUAL);
    if (FORMULA <= EXACT_LESS_EQUAL)
        return FORMULA == EXACT_LESS ? a < b : a <= b;
    return FORMULA == EXACT_GREATER ? a > b : a >= b;
}

uint formula(uint a, uint b, uint c) {
    if (FORMULA >= EXACT_EQUAL)
        return truth(compare(int(a), int(b)));
    const int result = compute(int(a), int(b));
    return uint(RELU != 0 ? max(result, 0) : result);
}
