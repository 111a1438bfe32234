/* The definitions of the activations, which the elementwise references and those of fused ops share. */
#ifndef WN_VARIANTS_PORTABLE_FORMULAS_H
#define WN_VARIANTS_PORTABLE_FORMULAS_H

#include <math.h>

#include "ops/epilogue.h"

/* NaN wins. */
static inline double wn_larger(double a, double b) {
    return a > b || isnan(a) ? a : b;
}

static inline double wn_smaller(double a, double b) {
    return a < b || isnan(a) ? a : b;
}

static inline double wn_clamped(double x, double low, double high) {
    return wn_smaller(wn_larger(x, low), high);
}

static inline double wn_activate(wn_activation_kind kind, const float *args, double x) {
    const double root_half = 0.70710678118654752, root_two_over_pi = 0.79788456080286536;
    switch (kind) {
    case WN_ACT_RELU: return wn_larger(x, 0);
    case WN_ACT_CLAMP: return wn_clamped(x, args[0], args[1]);
    case WN_ACT_LEAKY_RELU: return x < 0 ? x * args[0] : x;
    case WN_ACT_HARD_SIGMOID: return wn_clamped(args[0] * x + args[1], 0, 1);
    case WN_ACT_HARD_SWISH: return x * wn_clamped(x / 6 + 0.5, 0, 1);
    case WN_ACT_SIGMOID: return 1 / (1 + exp(-x));
    case WN_ACT_SILU: return x / (1 + exp(-x));
    case WN_ACT_TANH: return tanh(x);
    case WN_ACT_GELU: return x / 2 * erfc(-x * root_half);
    case WN_ACT_GELU_TANH: return x / 2 * (1 + tanh(root_two_over_pi * (x + 0.044715 * x * x * x)));
    default: return x;
    }
}

#endif
