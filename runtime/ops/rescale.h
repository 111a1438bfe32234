/* Rescaling: how the rescale op, and a product's epilogue, bring integers to another scale and dtype.
 *
 *   y = clamp(round(x * multiplier / 2^shift) + output_zero_point) */
#ifndef WN_OPS_RESCALE_H
#define WN_OPS_RESCALE_H

#include "ops/op.h"

/* In the order of wn_rounding_words. */
typedef enum wn_rounding {
    WN_ROUNDING_SINGLE,   /* an integer multiplier; ties go up */
    WN_ROUNDING_DOUBLE,   /* the same, but past a shift of 31 it rounds there first, and then with ties away from 0 */
    WN_ROUNDING_F32_EVEN, /* a float multiplier; the product is an f32, and ties go to even */
    WN_ROUNDING_F64_AWAY, /* a float multiplier; the product is an f64, and ties go away from 0 */
} wn_rounding;

extern const char *const wn_rounding_words[];

#define WN_MAX_SHIFT 62

/* x * multiplier / 2^shift, rounded once or twice. The shift is from 0 to WN_MAX_SHIFT. A product past 2^62 wraps. */
static inline int64_t wn_fixed_point_multiply(int64_t x, int32_t multiplier, int shift, bool twice) {
    const int64_t half = INT64_C(1) << shift >> 1, first_half = twice && shift > 31 ? INT64_C(1) << 30 : 0;
    return (int64_t)((uint64_t)x * (uint64_t)multiplier + (uint64_t)(half + (x < 0 ? -first_half : first_half))) >>
           shift;
}

/* The inputs that each op that rescales has, one after another. */
enum { WN_MULTIPLIER, WN_SHIFT, WN_OUTPUT_ZERO_POINT, WN_RESCALE_INPUT_COUNT };

/* The inputs of the rescale op: x, those three, and x's zero point. */
enum { WN_RESCALE_X, WN_RESCALE_FIRST, WN_RESCALE_X_ZERO_POINT = WN_RESCALE_FIRST + WN_RESCALE_INPUT_COUNT };

/* All that a kernel needs to know before it has data. */
typedef struct wn_rescale {
    wn_rounding rounding;
    wn_dtype dtype; /* of the result */
    int64_t low, high;
    int first; /* the problem's input that is the multiplier */
    struct {
        wn_dtype dtype;
        int64_t count, stride; /* the stride is 0 where one element serves all channels */
    } inputs[WN_RESCALE_INPUT_COUNT];
} wn_rescale;

wn_rescale wn_rescale_of(const wn_problem *problem);

/* Here and below, `data` has the addresses of the three inputs, and NULL for one that is absent. A step must fail with
 * WN_ERROR_DATA where this is false, before it rescales anything. */
bool wn_shifts_are_valid(const wn_rescale *rescale, void *const *data);

/* The definition, for one value of a channel. */
int64_t wn_rescaled(const wn_rescale *rescale, void *const *data, int64_t channel, int64_t x);

/* Whether a problem's result is anything but its value of this dtype. */
bool wn_rescales(const wn_problem *problem, wn_dtype from);

/* For descriptors */

#define WN_DTYPES_BYTE (WN_DTYPE_BIT(WN_I8) | WN_DTYPE_BIT(WN_U8))
#define WN_DTYPES_QUANTISED (WN_DTYPES_BYTE | WN_DTYPE_BIT(WN_I16) | WN_DTYPE_BIT(WN_U16))
#define WN_DTYPES_MULTIPLIER (WN_DTYPE_BIT(WN_I16) | WN_DTYPE_BIT(WN_I32) | WN_DTYPES_F32 | WN_DTYPE_BIT(WN_F64))

#define WN_RESCALE_INPUTS                                                                                              \
    {"multiplier", WN_DTYPES_MULTIPLIER, .optional = true}, {"shift", WN_DTYPE_BIT(WN_I8), .optional = true}, {        \
        "output_zero_point", WN_DTYPES_QUANTISED, .optional = true                                                     \
    }
#define WN_RESCALE_ATTRIBUTES                                                                                          \
    WN_WORD_ATTRIBUTE("rounding", wn_rounding_words), {                                                                \
        "range", .any_count = true, .left_out_of_key = true                                                            \
    }
#define WN_RESCALE_BAD_DATA(first)                                                                                     \
    .bad_data = "a shift is not from 0 to 62", .bad_input = (first) + WN_SHIFT, .bad_values = wn_bad_shifts

/* For an output that has its shape, and the dtype of the values to rescale: checks the inputs and attributes, and gives
 * the output the dtype that is asked for, or else that of its zero point. */
wn_status wn_infer_rescale(wn_problem *problem, wn_dtype asked, wn_error *error);

/* Checks that an input is absent, or has one element, or is a vector of `channels`. */
wn_status wn_check_per_channel(const wn_problem *problem, int input, int64_t channels, wn_error *error);

/* Checks the same of a zero point, and that it has the dtype of its tensor, which has at most 16 bits. */
wn_status wn_check_zero_point(const wn_problem *problem, int input, wn_dtype dtype, int64_t channels, wn_error *error);

/* Gives an operand of one element rank 0, so that both spellings have one key. */
void wn_simplify_per_channel(wn_operand *operand);

/* Fills one of the three inputs, given by its place in the problem, so that values of about `size` stay unsaturated but
 * in the extreme round. */
void wn_rescale_input(const wn_problem *problem, int input, double size, wn_round round, wn_random *random, void *data);

/* Fills an integer operand with values up to `reach` from `centre`. In the extreme round they are of any size, with
 * runs of the lowest and the highest. */
void wn_fill_integers(const wn_operand *operand, int64_t centre, int64_t reach, wn_round round, wn_random *random,
                      void *data);

/* The zero points that checks use lie within WN_ZERO_POINT_REACH of this. */
static inline int64_t wn_middle_of(wn_dtype dtype) {
    return wn_dtype_is_unsigned(dtype) ? wn_dtype_highest(dtype) / 2 : 0;
}

#define WN_ZERO_POINT_REACH 3

int wn_bad_shifts(const wn_problem *problem, int64_t values[2]);

/* An operand of one element, or at times of `channels`. */
wn_operand wn_random_per_channel(wn_dtype dtype, int64_t channels, wn_random *random);

/* Adds a random rescaling, and asks for the output's dtype. */
void wn_random_rescale(wn_problem *problem, int64_t channels, wn_random *random);

#endif
