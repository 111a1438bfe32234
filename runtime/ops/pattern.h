/* The dtype patterns of elementwise ops. An op names its pattern and gives a formula. The pattern says which dtypes go
 * together, and how each operand is converted on its way to or from the formula, for references and kernels alike. */
#ifndef WN_OPS_PATTERN_H
#define WN_OPS_PATTERN_H

#include "ops/elementwise.h"

struct wn_typing {
    wn_dtype inputs[WN_BLOCK_OPERANDS - 1]; /* what each input is first converted to */
    wn_dtype compute;                       /* what the formula works in: f32, f64, i32, i64, u64 or bool */
    wn_dtype result;      /* what its value is rounded or wrapped to; WN_DTYPE_NONE if the inputs do not go together */
    wn_dtype_set outputs; /* what out= may then have the result cast to */
};

#define WN_DTYPES_REALB (WN_DTYPES_REAL | WN_DTYPES_BOOL)
#define WN_DTYPES_INTB (WN_DTYPES_INT | WN_DTYPES_BOOL)

/* The narrowest compute type that holds every value of a dtype. */
wn_dtype wn_compute_dtype(wn_dtype dtype);

/* The signed integer whose elements have the same size. */
wn_dtype wn_integer_like(wn_dtype dtype);

/* PyTorch's common dtype of the inputs from the typed one on. WN_DTYPE_NONE if they have none. */
wn_dtype wn_promoted_dtype(const wn_problem *problem);

/* The inputs and the result all have this dtype, which may be cast to any of its own kind or a higher one. */
wn_typing wn_typing_in(wn_dtype dtype);

/* Patterns */

/* The output has the input's dtype. */
wn_typing wn_ufunc_same(const wn_problem *problem);

/* A property of a number, as a bool. */
wn_typing wn_ufunc_to_bool(const wn_problem *problem);

/* A function to any float dtype. Integers are first rounded to that, and floats are taken as they are. */
wn_typing wn_ufunc_to_float(const wn_problem *problem);

/* Arithmetic in the promoted dtype. */
wn_typing wn_ufunc_promoted(const wn_problem *problem);

/* A comparison in the promoted dtype, as 0 or 1 in any dtype. */
wn_typing wn_ufunc_compared(const wn_problem *problem);

/* Logic on whether each input is not 0, as 0 or 1 in any dtype. */
wn_typing wn_ufunc_logical(const wn_problem *problem);

/* For descriptors */

wn_status wn_infer_ufunc(wn_problem *problem, wn_error *error);
void wn_simplify_ufunc(wn_problem *problem);

/* Draws dtypes and attributes until the op takes them. */
void wn_ufunc_problem(wn_problem *problem, wn_dtype dtype, wn_random *random);

#define WN_UFUNC(name, inference)                                                                                      \
    .elementwise = true, .pattern = (name), .infer = (inference), .simplify = wn_simplify_ufunc,                       \
    .make_problem = wn_ufunc_problem

/* Attributes that several ops have. An enum lists the words of each, in order. */

extern const char *const wn_nan_words[];

typedef enum wn_div_rounding { WN_DIV_NONE, WN_DIV_TRUNC, WN_DIV_FLOOR } wn_div_rounding;
typedef enum wn_mod_rounding { WN_MOD_FLOOR, WN_MOD_TRUNC } wn_mod_rounding;
typedef enum wn_shift_mode { WN_SHIFT_ARITHMETIC, WN_SHIFT_LOGICAL, WN_SHIFT_ROUNDING } wn_shift_mode;
typedef enum wn_cast_rounding { WN_CAST_DEFAULT, WN_CAST_NEAREST, WN_CAST_FLOOR, WN_CAST_CEIL } wn_cast_rounding;

/* The value of an integer attribute, or the index of a word. 0 if the op has no such attribute. */
int64_t wn_option(const wn_problem *problem, const char *name);

/* Refuses an integer attribute outside a range. */
wn_status wn_check_option(const wn_problem *problem, const char *name, int64_t low, int64_t high, wn_error *error);

/* A float as a bound on integers: truncated, and kept within their dtype. */
int64_t wn_integer_bound(wn_dtype dtype, double bound);

#endif
