/* What the descriptors and kernels of quantisation share. A code q stands for (q - zero point) * scale. */
#ifndef WN_OPS_QUANTIZE_H
#define WN_OPS_QUANTIZE_H

#include "ops/fixed_point.h"

/* A make_input for integers from their whole range; in the extreme round, half of them are at its ends. */
void wn_code_input(const wn_problem *problem, int input, wn_round round, wn_random *random, void *data);

/* The attributes of quantize. */
typedef struct wn_quantizer {
    bool ties_away, multiplies;
    double min, max; /* infinite for a float that does not saturate */
} wn_quantizer;

wn_quantizer wn_quantizer_of(const wn_problem *problem);

/* Addends get this many fraction bits before they are brought to one scale. */
#define WN_ADDEND_BITS 20

/* The attributes of quantized_add, quantized_sub and quantized_mul, which scales only its result. */
typedef struct wn_code_arithmetic {
    wn_multiplier a, b, result;
    int32_t a_zero, b_zero, result_zero, min, max;
} wn_code_arithmetic;

wn_code_arithmetic wn_sum_arithmetic(const wn_problem *problem);
wn_code_arithmetic wn_product_arithmetic(const wn_problem *problem);

/* For quantized_softmax: the Q0 exponential of a code that lies `distance` below the largest of its row. */
int32_t wn_softmax_term(const wn_problem *problem, int distance);

/* Terms are summed with this many fewer fraction bits. */
#define WN_SOFTMAX_SUM_BITS 12

/* What turns the terms of a row with this sum into codes, counted from the lowest of the output's dtype. */
static inline wn_multiplier wn_softmax_multiplier(int64_t sum, int output_bits) {
    wn_multiplier result = wn_fixed_reciprocal((int32_t)wn_min(sum, INT32_MAX));
    result.shift += WN_SOFTMAX_SUM_BITS - output_bits;
    return result;
}

#endif
