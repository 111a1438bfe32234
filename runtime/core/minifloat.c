#include "core/minifloat.h"

#include <math.h>
#include <string.h>

static uint32_t sign_bit(const wn_minifloat *format) {
    return UINT32_C(1) << (format->exponent_bits + format->fraction_bits);
}

static uint32_t largest_code(const wn_minifloat *format) {
    const uint32_t top = sign_bit(format) - 1;
    if (format->specials == WN_SPECIALS_IEEE)
        return top - (UINT32_C(1) << format->fraction_bits);
    return format->specials == WN_SPECIALS_TOP_NAN ? top - 1 : top;
}

static double power_of_two(int exponent) {
    const uint64_t bits = (uint64_t)(1023 + exponent) << 52;
    double value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

double wn_minifloat_value(const wn_minifloat *format, uint32_t code) {
    const uint32_t sign = format->fraction_bits ? code & sign_bit(format) : 0, size = code & (sign_bit(format) - 1);
    const uint32_t one = UINT32_C(1) << format->fraction_bits;
    const int exponent = (int)(size / one);
    double value;
    if (size > largest_code(format))
        value = format->specials == WN_SPECIALS_IEEE && size % one == 0 ? INFINITY : NAN;
    else if (size == 0 && sign && format->specials == WN_SPECIALS_NEGATIVE_ZERO)
        value = NAN;
    else if (exponent == 0 && format->fraction_bits)
        value = size * power_of_two(1 - format->bias - format->fraction_bits);
    else
        value = (one + size % one) * power_of_two(exponent - format->bias - format->fraction_bits);
    return sign ? -value : value;
}

double wn_minifloat_largest(const wn_minifloat *format) {
    return wn_minifloat_value(format, largest_code(format));
}

static uint32_t nan_code(const wn_minifloat *format, uint32_t sign) {
    switch (format->specials) {
    case WN_SPECIALS_IEEE: return sign | (largest_code(format) + 1) | UINT32_C(1) << format->fraction_bits >> 1;
    case WN_SPECIALS_TOP_NAN: return sign | (sign_bit(format) - 1);
    default: return sign_bit(format);
    }
}

/* Codes count the numbers in order, so rounding up may carry into the exponent. The result may be past the largest. */
static uint32_t nearest_code(const wn_minifloat *format, double size) {
    uint64_t bits;
    memcpy(&bits, &size, sizeof bits);
    const int least = (format->fraction_bits ? 1 : 0) - format->bias;
    const int exponent = (int)wn_max((int)(bits >> 52) - 1023, least);
    if (exponent + format->bias >= 1 << format->exponent_bits)
        return UINT32_MAX;
    /* Adding 2^52 leaves no fraction, and ties go to even. */
    const volatile double shifted = size * power_of_two(format->fraction_bits - exponent) + 0x1p52;
    const int64_t one = INT64_C(1) << format->fraction_bits;
    return (uint32_t)wn_max((exponent + format->bias - 1) * one + (int64_t)(shifted - 0x1p52), 0);
}

uint32_t wn_minifloat_code(const wn_minifloat *format, double value) {
    const uint32_t sign = signbit(value) && format->fraction_bits ? sign_bit(format) : 0;
    if (isnan(value) || (value <= 0 && !format->fraction_bits))
        return nan_code(format, sign);
    const uint32_t code = nearest_code(format, fabs(value)), largest = largest_code(format);
    if (code <= largest)
        return code == 0 && format->specials == WN_SPECIALS_NEGATIVE_ZERO ? 0 : sign | code;
    if (format->specials == WN_SPECIALS_IEEE || format->specials == WN_SPECIALS_NONE)
        return sign | (largest + (format->specials == WN_SPECIALS_IEEE));
    return nan_code(format, sign);
}
