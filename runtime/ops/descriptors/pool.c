/* Pools of channels-last images. A window that lies wholly in the padding gives -inf as its maximum and 0 as its mean.
 */
#include <math.h>

#include "ops/testing.h"
#include "ops/window.h"

static double tap_count(const wn_problem *problem) {
    const int64_t *window = problem->attributes[WN_POOL_WINDOW].ints;
    return (double)window[0] * (double)window[1];
}

static wn_status infer(wn_problem *problem, wn_error *error) {
    WN_TRY(wn_infer_window(problem, wn_dim(&problem->inputs[0], 3), error));
    const wn_attribute_value *counted = &problem->attributes[WN_COUNTED_PAD];
    for (int i = 0; i < counted->count; i++)
        if (counted->ints[i] < 0 || counted->ints[i] > problem->attributes[WN_PAD].ints[i])
            return wn_fail(error, WN_ERROR_ARGUMENT, "counted_pad must be from 0 to pad on each side");
    return WN_OK;
}

static void cost(const wn_problem *problem, wn_cost *result) {
    result->operations = (double)wn_elements(&problem->outputs[0]) * tap_count(problem);
}

/* The extreme round is all negative, which shows padding that was taken for 0. */
static void make_input(const wn_problem *problem, int input, wn_round round, wn_random *random, void *data) {
    const wn_operand *x = &problem->inputs[input];
    wn_fill_terms(x, round == WN_ROUND_TURNED ? -1 : 1, random, data);
    if (round != WN_ROUND_EXTREME)
        return;
    for (int64_t i = wn_elements(x); i-- > 0;)
        wn_store_float(x->dtype, data, i, -fabs(wn_load_float(x->dtype, data, i)));
    wn_plant_nan(x, random, data);
}

static void make_problem(wn_problem *problem, wn_dtype dtype, wn_random *random) {
    wn_random_window(problem, dtype, wn_random_dim(random, 90), random, problem->attributes[WN_POOL_WINDOW].ints);
    wn_attribute_value *counted = &problem->attributes[WN_COUNTED_PAD];
    for (int i = 0; i < counted->count; i++)
        counted->ints[i] = wn_random_int(random, 0, problem->attributes[WN_PAD].ints[i]);
}

static double mean_tolerance(const wn_problem *problem, wn_expectation expected) {
    return wn_sum_tolerance(tap_count(problem) + 1, expected.magnitude);
}

#define POOL_OP(id, ...)                                                                                               \
    WN_OP(id, .inputs = {{"x", WN_DTYPES_FLOAT}}, .infer = infer, .cost = cost, .make_input = make_input,              \
          .make_problem = make_problem, __VA_ARGS__)

POOL_OP(max_pool2d, .attributes = {WN_WINDOW_ATTRIBUTES, WN_INT_ATTRIBUTE("window", 1, 1)});
POOL_OP(avg_pool2d, .magnitude = wn_absolute_inputs, .tolerance = mean_tolerance,
        .attributes = {WN_WINDOW_ATTRIBUTES, WN_INT_ATTRIBUTE("window", 1, 1),
                       WN_INT_ATTRIBUTE("counted_pad", 0, 0, 0, 0)});
