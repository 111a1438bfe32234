/* What matmul and the convolutions share beyond the float epilogue: their dtypes, and for integers the zero points and
 * the rescaling of sum((x - input_zero_point) * (weights - weight_zero_point)) + bias. */
#ifndef WN_OPS_PRODUCT_H
#define WN_OPS_PRODUCT_H

#include "ops/epilogue.h"
#include "ops/rescale.h"

/* The inputs after the residual. The last is the first of a rescaling's three. */
enum { WN_SOURCE_ZERO_POINT = WN_RESIDUAL + 1, WN_WEIGHT_ZERO_POINT, WN_PRODUCT_RESCALE };
enum { WN_PRODUCT_INPUT_COUNT = WN_PRODUCT_RESCALE + WN_RESCALE_INPUT_COUNT };

/* quant_conv2d has these instead. */
enum { WN_WEIGHT_SCALE = WN_RESIDUAL + 1, WN_WEIGHT_OFFSET };

/* What products of a dtype are summed in. Integer sums wrap. */
static inline wn_dtype wn_sum_dtype(wn_dtype dtype) {
    if (wn_dtype_is_float(dtype))
        return dtype == WN_F64 ? WN_F64 : WN_F32;
    return dtype == WN_I64 ? WN_I64 : dtype == WN_I16 ? WN_I48 : WN_I32;
}

static inline bool wn_product_rescales(const wn_problem *problem) {
    const wn_dtype dtype = wn_problem_dtype(problem);
    return !wn_dtype_is_float(dtype) && wn_rescales(problem, wn_sum_dtype(dtype));
}

/* Starts a child that is another of these ops, with the problem's inputs, output, activation and rescaling. Sets a
 * buffer for each input. */
wn_status wn_start_product(const wn_problem *problem, const char *op, wn_plan_builder *plan, wn_problem *child,
                           wn_buffer buffers[WN_MAX_INPUTS]);

/* The sources that kernels take as they are. Narrow floats are converted around a child in f32. */
#define WN_DTYPES_UNWIDENED (WN_DTYPES_F32 | WN_DTYPE_BIT(WN_F64) | WN_DTYPES_BYTE | WN_DTYPE_BIT(WN_I16))

/* For descriptors */

#define WN_DTYPES_PRODUCT (WN_DTYPES_FLOAT | WN_DTYPES_FP8 | WN_DTYPES_BYTE | WN_DTYPE_BIT(WN_I16))
#define WN_DTYPES_NIBBLE (WN_DTYPE_BIT(WN_I4) | WN_DTYPE_BIT(WN_U4))
#define WN_DTYPES_WEIGHT (WN_DTYPES_PRODUCT | WN_DTYPES_NIBBLE | WN_DTYPES_INDEX)

/* Those after the weights. */
#define WN_PRODUCT_INPUTS                                                                                              \
    {"bias", WN_DTYPES_FLOAT | WN_DTYPES_INDEX | WN_DTYPE_BIT(WN_I48), .optional = true},                              \
        {"residual", WN_DTYPES_FLOAT, .optional = true, .in_place = true},                                             \
        {"input_zero_point", WN_DTYPES_QUANTISED, .optional = true},                                                   \
        {"weight_zero_point", WN_DTYPES_QUANTISED | WN_DTYPES_NIBBLE, .optional = true}, WN_RESCALE_INPUTS
#define WN_PRODUCT_ATTRIBUTES WN_EPILOGUE_ATTRIBUTES, WN_RESCALE_ATTRIBUTES
#define WN_PRODUCT_FUNCTIONS                                                                                           \
    .parts = wn_product_parts, .make_input = wn_product_input, .magnitude = wn_epilogue_magnitude,                     \
    .terms = wn_epilogue_terms, .tolerance = wn_epilogue_tolerance, WN_RESCALE_BAD_DATA(WN_PRODUCT_RESCALE)

/* For an output that has its shape: checks the dtypes and all inputs after the weights, and sets its dtype. */
wn_status wn_infer_product(wn_problem *problem, wn_dtype asked, wn_error *error);

/* Spreads a bias of one element over the channels, and gives other inputs of one element rank 0. */
void wn_simplify_product(wn_problem *problem);

wn_status wn_product_parts(const wn_problem *problem, wn_plan_builder *plan);
void wn_product_input(const wn_problem *problem, int input, wn_round round, wn_random *random, void *data);

/* What to divide the sizes of random problems by. Rarer dtypes have fewer kernels, and a slow reference. */
static inline int64_t wn_thrift(wn_dtype dtype) {
    return dtype == WN_F32 ? 1 : wn_dtype_in(dtype, WN_DTYPES_BYTE) ? 2 : 4;
}

/* Completes a random problem that has its source, weights of the same dtype, and its other attributes. */
void wn_random_product(wn_problem *problem, wn_random *random);

#endif
