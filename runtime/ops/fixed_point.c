#include "ops/fixed_point.h"

#include <math.h>

/* The nearest Qm number. */
static int64_t fixed(double real, int whole_bits) {
    return (int64_t)round(ldexp(real, 31 - whole_bits));
}

/* Of a Qm and a Qn number, as a Q(m + n) number. */
static int64_t product(int64_t a, int64_t b) {
    return wn_fixed_point_multiply(a, (int32_t)b, 31, false);
}

/* A number with fewer whole bits, saturating. */
static int64_t shifted_up(int64_t x, int bits) {
    return wn_min(wn_max(x * (INT64_C(1) << bits), INT32_MIN), INT32_MAX);
}

wn_multiplier wn_multiplier_of(double real) {
    if (!(real > 0))
        return (wn_multiplier){0, 31};
    int exponent = 0;
    int64_t value = fixed(frexp(fmin(real, 0x1p30 - 0.5), &exponent), 0);
    if (value > INT32_MAX) {
        value /= 2;
        exponent++;
    }
    return exponent < -31 ? (wn_multiplier){0, 31} : (wn_multiplier){(int32_t)value, 31 - exponent};
}

/* For a Q0 x from -1/4 up to 0: Taylor's series around -1/8, to the fourth power. */
static int64_t exp_of_fraction(int64_t x) {
    const int64_t middle = fixed(exp(-0.125), 0), d = x + fixed(0.125, 0);
    const int64_t d2 = product(d, d), d3 = product(d2, d), d4 = product(d2, d2);
    const int64_t thirds = product(wn_shift_rounded(d4, 2) + d3, fixed(1.0 / 3, 0));
    return middle + product(middle, d + wn_shift_rounded(thirds + d2, 1));
}

int32_t wn_fixed_exp(int32_t x) {
    if (x == 0)
        return INT32_MAX;
    const int64_t quarter = fixed(0.25, 5), fraction = (x & (quarter - 1)) - quarter;
    const int64_t quarters = (fraction - x) / quarter;
    int64_t result = exp_of_fraction(shifted_up(fraction, 5));
    for (int bit = 0; quarters >> bit; bit++)
        if (quarters >> bit & 1)
            result = product(result, fixed(exp(-ldexp(0.25, bit)), 0));
    return (int32_t)result;
}

/* Three of Newton's steps in Q2, on x scaled to lie from 1/2 up to 1. */
wn_multiplier wn_fixed_reciprocal(int32_t x) {
    int top = 0;
    while (x >> top > 1)
        top++;
    const int64_t scaled = (int64_t)x << (30 - top);
    int64_t y = fixed(48.0 / 17, 2) + product(scaled, fixed(-32.0 / 17, 2));
    for (int step = 0; step < 3; step++)
        y += shifted_up(product(y, fixed(1, 2) - product(scaled, y)), 2);
    return (wn_multiplier){(int32_t)shifted_up(y, 1), 31 + top};
}

/* Five of Newton's steps in Q3, on x scaled by a power of 4. */
wn_multiplier wn_fixed_rsqrt(int32_t x) {
    if (x <= 1)
        return (wn_multiplier){INT32_MAX, 31};
    int shift = 11;
    for (; x >= 1 << 29; shift++)
        x /= 4;
    for (; x < 1 << 27; shift--)
        x *= 4;
    const int64_t half = wn_shift_rounded(x >> 1, 1);
    int64_t y = fixed(1, 3);
    for (int step = 0; step < 5; step++) {
        const int64_t cube = shifted_up(product(product(y, y), y), 6);
        y = shifted_up(product(fixed(1.5, 3), y) - product(half, cube), 3);
    }
    y = product(y, fixed(sqrt(0.5), 0));
    return (wn_multiplier){(int32_t)shifted_up(y, (int)wn_max(-shift, 0)), 31 + (int)wn_max(shift, 0)};
}
