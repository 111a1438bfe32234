/* The trigonometric functions and their inverses, for f32 and f64. Polynomials are Taylor series. */
#ifndef WN_VARIANTS_SIMD_TYPED_TRIGONOMETRY_H
#define WN_VARIANTS_SIMD_TYPED_TRIGONOMETRY_H

#include "variants/simd/typed/exponentials.h"

/* Up to here, taking multiples of pi/2 off an angle loses nothing. The C library takes the few that are larger. */
#define VEC_LARGEST_ANGLE VEC_BY_WIDTH((FMA_IS_FUSED ? 0x1p17F : 0x1p13F), 0x1p20)

/* An angle as whole quarter turns, and the sine and cosine of the rest. */
typedef struct vec_angle {
    vec_bits quarters; /* in its low bits */
    vec sine, cosine;
} vec_angle;

/* pi/2 comes in pieces with so few bits that their multiples are exact. */
WN_INLINE vec_angle vec_angle_of(vec x) {
#ifdef VEC_F32
    static const float pieces[] = {0x1.92p0F, 0x1.fb4p-12F, 0x1.444p-24F, 0x1.68cp-39F, 0x1.1a6264p-54F};
#else
    static const double pieces[] = {0x1.921fb544p0, 0x1.0b4611a6p-34, 0x1.3198a2ep-69, 0x1.b839a252049c1p-104};
#endif
    static const vec_lane even_series[] = {1,
                                           VEC_RATIO(1, 2),
                                           VEC_RATIO(1, 24),
                                           VEC_RATIO(1, 720),
                                           VEC_RATIO(1, 40320),
                                           VEC_RATIO(1, 3628800),
                                           VEC_RATIO(1, 479001600),
                                           VEC_RATIO(1, 87178291200),
                                           VEC_RATIO(1, 20922789888000)};
    const vec rounder = VEC(1.5 * VEC_WHOLE), shifted = vec_fma(x, VEC(2 / WN_PI), rounder), n = shifted - rounder;
    vec r = x;
    WN_FOR_UNROLLED (i, (int64_t)WN_COUNT(pieces))
        r = vec_fma(n, vec_splat(-pieces[i]), r);
    const vec z = -(r * r);
    return (vec_angle){(vec_bits)shifted, vec_fma(r * z, vec_odd_series(z), r),
                       vec_polynomial(z, even_series, VEC_BY_WIDTH(6, 9))};
}

static inline __attribute__((cold)) vec vec_redo_large_angles(vec result, vec x, double (*function)(double)) {
    for (int i = 0; i < VEC_LANES; i++)
        if (fabs(x[i]) > VEC_LARGEST_ANGLE)
            result[i] = (vec_lane)function(x[i]);
    return result;
}

WN_INLINE vec vec_at_any_angle(vec result, vec x, double (*function)(double)) {
    return vec_any(vec_abs(x) > VEC_LARGEST_ANGLE) ? vec_redo_large_angles(result, x, function) : result;
}

WN_INLINE vec_mask vec_is_odd(vec_bits n) {
    return -(vec_mask)(n & 1);
}

WN_INLINE vec vec_sine_of(vec_angle angle) {
    return vec_turned(vec_select(vec_is_odd(angle.quarters), angle.cosine, angle.sine),
                      (vec)(angle.quarters << (VEC_BITS - 2)));
}

WN_INLINE vec vec_sin(vec x) {
    return vec_at_any_angle(vec_turned(vec_sine_of(vec_angle_of(vec_abs(x))), x), x, sin);
}

WN_INLINE vec vec_cos(vec x) {
    vec_angle angle = vec_angle_of(x);
    angle.quarters += 1;
    return vec_at_any_angle(vec_sine_of(angle), x, cos);
}

WN_INLINE vec vec_tan(vec x) {
    const vec_angle angle = vec_angle_of(vec_abs(x));
    const vec_mask odd = vec_is_odd(angle.quarters);
    const vec result = vec_select(odd, -angle.cosine, angle.sine) / vec_select(odd, angle.sine, angle.cosine);
    return vec_at_any_angle(vec_turned(result, x), x, tan);
}

/* For a slope that is not negative. Turning it back by pi/4 or pi/2 leaves at most tan(pi/8). */
WN_INLINE vec vec_angle_of_slope(vec slope) {
    static const vec_lane series[] = {VEC_RATIO(1, 3),  VEC_RATIO(1, 5),  VEC_RATIO(1, 7),  VEC_RATIO(1, 9),
                                      VEC_RATIO(1, 11), VEC_RATIO(1, 13), VEC_RATIO(1, 15), VEC_RATIO(1, 17),
                                      VEC_RATIO(1, 19), VEC_RATIO(1, 21), VEC_RATIO(1, 23), VEC_RATIO(1, 25),
                                      VEC_RATIO(1, 27), VEC_RATIO(1, 29), VEC_RATIO(1, 31), VEC_RATIO(1, 33),
                                      VEC_RATIO(1, 35), VEC_RATIO(1, 37), VEC_RATIO(1, 39), VEC_RATIO(1, 41)};
    const vec_mask steep = slope > VEC(2.41421356), turned = slope > VEC(0.41421356);
    const vec rise = vec_select(steep, VEC(-1), slope - vec_where(turned, VEC(1)));
    const vec t = rise / vec_select(steep, slope, 1 + vec_where(turned, slope)), z = -(t * t);
    const vec eighths = vec_where(turned, VEC(1)) + vec_where(steep, VEC(1));
    const vec lost = eighths * VEC_BY_WIDTH(-0x1.777a5cp-26F, 0x1.1a62633145c07p-55); /* in rounding pi/4 */
    return vec_fma(eighths, VEC(WN_PI / 4), t + vec_fma(t * z, vec_polynomial(z, series, VEC_BY_WIDTH(8, 20)), lost));
}

WN_INLINE vec vec_atan(vec x) {
    return vec_turned(vec_angle_of_slope(vec_abs(x)), x);
}

WN_INLINE vec vec_asin(vec x) {
    return vec_turned(vec_angle_of_slope(vec_abs(x) / vec_sqrt((1 - x) * (1 + x))), x);
}

WN_INLINE vec vec_acos(vec x) {
    return 2 * vec_angle_of_slope(vec_sqrt((1 - x) / (1 + x)));
}

/* Two zeros have the slope 0, and two infinities 1. */
WN_INLINE vec vec_atan2(vec y, vec x) {
    const vec rise = vec_abs(y), run = vec_abs(x);
    const vec angle = vec_angle_of_slope(vec_select(rise == run, vec_where(run > 0, VEC(1)), rise / run));
    return vec_turned(vec_select(vec_turned(VEC(1), x) < 0, VEC(WN_PI) - angle, angle), y);
}

#endif
