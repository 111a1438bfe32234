/* Floats that C has no type for. */
#ifndef WN_CORE_MINIFLOAT_H
#define WN_CORE_MINIFLOAT_H

#include "core/common.h"

/* Which codes are not numbers. */
typedef enum wn_specials {
    WN_SPECIALS_IEEE,          /* the top exponent holds the infinities and NaN */
    WN_SPECIALS_TOP_NAN,       /* only the top code of each sign, which is NaN */
    WN_SPECIALS_NEGATIVE_ZERO, /* what would be -0 is NaN */
    WN_SPECIALS_NONE,
} wn_specials;

/* With no fraction bits, it has no sign, no zero and no subnormal numbers either. */
typedef struct wn_minifloat {
    int exponent_bits, fraction_bits, bias;
    wn_specials specials;
} wn_minifloat;

double wn_minifloat_value(const wn_minifloat *format, uint32_t code);
uint32_t wn_minifloat_code(const wn_minifloat *format, double value);
double wn_minifloat_largest(const wn_minifloat *format);

#endif
