/* The points of Winograd's transforms. A span of `span` inputs gives span - taps + 1 outputs from as many products as
 * it has inputs: one at each of the points 0, then pairs of opposite ones, and, if the span is even, infinity. */
#ifndef WN_OPS_WINOGRAD_H
#define WN_OPS_WINOGRAD_H

#include "ops/unrolling.h"

#define WN_MAX_SPAN 8
#define WN_ROOT_HALF 0.70710678118654752

WN_INLINE int wn_pair_count(int span) {
    return (span - 1) / 2;
}

/* The positive point of a pair. Two pairs at 1/sqrt(2) and sqrt(2) round less than at 1 and 2. */
WN_INLINE double wn_pair_point(int span, int64_t pair) {
    if (wn_pair_count(span) == 2)
        return pair ? 2 * WN_ROOT_HALF : WN_ROOT_HALF;
    return pair == 0 ? 1 : pair == 1 ? 2 : 0.5;
}

/* The coefficient of s^power in the product of s - point^2, over all pairs but `without`, which may be -1. */
WN_INLINE double wn_pair_product(int span, int64_t without, int64_t power) {
    double terms[5] = {0, 1}; /* from s^-1 */
    WN_FOR_UNROLLED (pair, wn_pair_count(span)) {
        const double point = wn_pair_point(span, pair);
        if (pair != without)
            WN_FOR_UNROLLED (i, 4)
                terms[4 - i] = terms[3 - i] - point * point * terms[4 - i];
    }
    return terms[1 + power];
}

/* What multiplies tap `tap` in the weight at a position. */
static inline double wn_tap_factor(int span, int taps, int position, int tap) {
    if (span == 1 || position > 2 * wn_pair_count(span))
        return tap == taps - 1;
    if (position == 0)
        return tap == 0 ? 1 / wn_pair_product(span, -1, 0) : 0;
    const int own = (position - 1) / 2;
    const double point = position % 2 ? wn_pair_point(span, own) : -wn_pair_point(span, own);
    double factor = 1 / (2 * point * point);
    for (int pair = 0; pair < wn_pair_count(span); pair++)
        factor /= pair == own ? 1 : point * point - wn_pair_point(span, pair) * wn_pair_point(span, pair);
    for (int i = 0; i < tap; i++)
        factor *= point;
    return factor;
}

#endif
