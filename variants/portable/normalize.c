/* The references of softmax and the normalisations. A unit is one line. */
#include "variants/portable/formulas.h"
#include "variants/portable/lines.h"

static double get(const line *l, int64_t i) {
    return wn_load_float(l->dtype, l->x, position(l, i));
}

static void put(const line *l, int64_t i, double value) {
    wn_store_float(l->dtype, l->y, l->to + wn_offset_of(&l->lines.output_along, i), value);
}

static double mean_of(const line *l) {
    double sum = 0;
    for (int64_t i = 0; i < l->length; i++)
        sum += get(l, i);
    return sum / (double)l->length;
}

static double largest_of(const line *l) {
    double largest = -INFINITY;
    for (int64_t i = 0; i < l->length; i++)
        largest = wn_larger(largest, get(l, i));
    return largest;
}

/* Kahan's summation: over a long line, a plain sum would be too coarse to judge f64 kernels by. */
static void softmax(const line *l) {
    const double largest = largest_of(l);
    double sum = 0, lost = 0;
    for (int64_t i = 0; i < l->length; i++) {
        const double term = exp(get(l, i) - largest) + lost, next = sum + term;
        lost = term - (next - sum);
        sum = next;
    }
    for (int64_t i = 0; i < l->length; i++)
        put(l, i, exp(get(l, i) - largest) / sum);
}

/* The largest term, 1, stays out of the sum, so a logarithm near 0 keeps its precision. */
static void log_softmax(const line *l) {
    const double largest = largest_of(l);
    double sum = 0, ties = -1;
    for (int64_t i = 0; i < l->length; i++) {
        const double shifted = get(l, i) - largest;
        *(shifted == 0 ? &ties : &sum) += exp(shifted);
    }
    const double log_sum = log1p(sum + ties);
    for (int64_t i = 0; i < l->length; i++)
        put(l, i, get(l, i) - largest - log_sum);
}

LINE_VARIANT(softmax);
LINE_VARIANT(log_softmax);

static double optional(const line *l, int input, int64_t i, double otherwise) {
    const wn_operand *operand = &l->problem->inputs[input];
    return wn_is_present(operand) ? wn_load_float(l->dtype, l->work->buffers[input], i * operand->strides[0])
                                  : otherwise;
}

static void normalize(const line *l, double mean) {
    double squares = 0;
    for (int64_t i = 0; i < l->length; i++)
        squares += (get(l, i) - mean) * (get(l, i) - mean);
    const double deviation = sqrt(squares / (double)l->length + l->problem->attributes[0].floats[0]);
    for (int64_t i = 0; i < l->length; i++)
        put(l, i, (get(l, i) - mean) / deviation * optional(l, 1, i, 1) + optional(l, 2, i, 0));
}

static void layer_norm(const line *l) {
    normalize(l, mean_of(l));
}

static void rms_norm(const line *l) {
    normalize(l, 0);
}

LINE_VARIANT(layer_norm);
LINE_VARIANT(rms_norm);
