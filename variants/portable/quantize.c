/* The references of quantisation, of arithmetic on codes, and of tables. */
#include "ops/quantize.h"

#include <math.h>

#include "variants/portable/portable.h"

/* One element of the output. */
typedef struct place {
    const wn_work *work;
    const wn_problem *problem;
    int64_t index;
} place;

/* The element of an input that broadcasts to the place; 0 for one that is absent. A double holds each code. */
static double get(const place *at, int input) {
    const wn_operand *operand = &at->problem->inputs[input];
    if (!wn_is_present(operand))
        return 0;
    const wn_operand spread = wn_broadcast(operand, &at->problem->outputs[0].shape);
    return wn_load_float(operand->dtype, at->work->buffers[input], wn_offset_of(&spread, at->index));
}

static int64_t get_code(const place *at, int input) {
    return (int64_t)get(at, input);
}

static void put(const place *at, double value) {
    const wn_operand *output = &at->problem->outputs[0];
    wn_store_float(output->dtype, at->work->buffers[at->problem->input_count], wn_offset_of(output, at->index), value);
}

static double quantize(const place *at) {
    const wn_quantizer q = wn_quantizer_of(at->problem);
    const float x = (float)get(at, 0), scale = (float)get(at, 1), steps = q.multiplies ? x * scale : x / scale;
    if (wn_dtype_is_float(at->problem->outputs[0].dtype)) {
        const float code = get(at, 2) == 0 ? steps : steps + (float)get(at, 2);
        return isnan(code) ? NAN : fmin(fmax(code, q.min), q.max);
    }
    return fmin(fmax((q.ties_away ? roundf(steps) : nearbyintf(steps)) + get(at, 2), q.min), q.max);
}

static double dequantize(const place *at) {
    return ((float)get(at, 0) - (float)get(at, 2)) * (float)get(at, 1);
}

static double to_code(const wn_code_arithmetic *q, int64_t value) {
    return (double)wn_min(wn_max(wn_multiplied(value, q->result) + q->result_zero, q->min), q->max);
}

static double signed_sum(const place *at, int sign) {
    const wn_code_arithmetic q = wn_sum_arithmetic(at->problem);
    const int64_t a = wn_multiplied((get_code(at, 0) - q.a_zero) * (1 << WN_ADDEND_BITS), q.a);
    const int64_t b = wn_multiplied((get_code(at, 1) - q.b_zero) * (1 << WN_ADDEND_BITS), q.b);
    return to_code(&q, a + sign * b);
}

static double quantized_add(const place *at) {
    return signed_sum(at, 1);
}

static double quantized_sub(const place *at) {
    return signed_sum(at, -1);
}

static double quantized_mul(const place *at) {
    const wn_code_arithmetic q = wn_product_arithmetic(at->problem);
    return to_code(&q, (get_code(at, 0) - q.a_zero) * (get_code(at, 1) - q.b_zero));
}

static int64_t entry(const place *at, int64_t index) {
    const wn_operand *entries = &at->problem->inputs[1];
    return wn_load_int(entries->dtype, at->work->buffers[1], index * entries->strides[0]);
}

static double table(const place *at) {
    const wn_dtype dtype = wn_problem_dtype(at->problem);
    const int64_t x = get_code(at, 0) - wn_dtype_lowest(dtype);
    if (dtype != WN_I16)
        return (double)entry(at, x);
    const int64_t below = entry(at, x / 128), above = entry(at, x / 128 + 1);
    return (double)(below * 128 + (above - below) * (x % 128));
}

typedef struct formula {
    double (*value)(const place *at);
} formula;

static wn_status each_place(const wn_work *work, int64_t begin, int64_t end) {
    const wn_reference *p = work->params;
    for (place at = {work, &p->problem, begin}; at.index < end; at.index++)
        put(&at, ((const formula *)p->formula)->value(&at));
    return WN_OK;
}

#define PLACE_VARIANT(id)                                                                                              \
    static wn_status prepare_##id(const wn_problem *problem, const int *knobs, wn_plan_builder *plan) {                \
        static const formula own = {id};                                                                               \
        (void)knobs;                                                                                                   \
        return wn_add_reference(problem, plan, each_place, wn_elements(&problem->outputs[0]), 150, &own);              \
    }                                                                                                                  \
    REFERENCE_VARIANT(id, prepare_##id)

PLACE_VARIANT(quantize);
PLACE_VARIANT(dequantize);
PLACE_VARIANT(quantized_add);
PLACE_VARIANT(quantized_sub);
PLACE_VARIANT(quantized_mul);
PLACE_VARIANT(table);

static wn_status softmax_rows(const wn_work *work, int64_t begin, int64_t end) {
    const wn_problem *problem = &((const wn_reference *)work->params)->problem;
    const wn_dtype dtype = problem->outputs[0].dtype;
    const int64_t length = wn_dim(problem->inputs, -1);
    for (int64_t first = begin * length; first < end * length; first += length) {
        int64_t top = INT64_MIN, sum = 0;
        for (place at = {work, problem, first}; at.index < first + length; at.index++)
            top = wn_max(top, get_code(&at, 0));
        for (place at = {work, problem, first}; at.index < first + length; at.index++)
            sum += wn_shift_rounded(wn_softmax_term(problem, (int)(top - get_code(&at, 0))), WN_SOFTMAX_SUM_BITS);
        const wn_multiplier share = wn_softmax_multiplier(sum, wn_dtype_bits(dtype));
        for (place at = {work, problem, first}; at.index < first + length; at.index++) {
            const int64_t steps = wn_multiplied(wn_softmax_term(problem, (int)(top - get_code(&at, 0))), share);
            put(&at, (double)wn_min(wn_dtype_lowest(dtype) + steps, wn_dtype_highest(dtype)));
        }
    }
    return WN_OK;
}

static wn_status prepare_softmax(const wn_problem *problem, const int *knobs, wn_plan_builder *plan) {
    (void)knobs;
    const int64_t rows = wn_elements(problem->inputs) / wn_dim(problem->inputs, -1);
    return wn_add_reference(problem, plan, softmax_rows, rows, 1000, NULL);
}

REFERENCE_VARIANT(quantized_softmax, prepare_softmax);
