/* The inside of a problem. It is a plain value, which may be copied and may live on the stack. */
#ifndef WN_OPS_PROBLEM_H
#define WN_OPS_PROBLEM_H

#include <winnow/problem.h>

#include "ops/operand.h"

#define WN_MAX_INPUTS 12
#define WN_MAX_OUTPUTS 4
#define WN_MAX_ATTRIBUTES 16
#define WN_MAX_VALUES 8

/* Holds the text of any problem. */
#define WN_PROBLEM_TEXT_SIZE 8192

typedef struct wn_op wn_op;

/* A word is held in ints[0], as its index among the attribute's words. */
typedef struct wn_attribute_value {
    int count;
    union {
        int64_t ints[WN_MAX_VALUES];
        float floats[WN_MAX_VALUES];
    };
} wn_attribute_value;

struct wn_problem {
    const wn_op *op;
    int input_count; /* of the op, absent ones included */
    int output_count;
    wn_operand inputs[WN_MAX_INPUTS];
    wn_operand outputs[WN_MAX_OUTPUTS];
    wn_attribute_value attributes[WN_MAX_ATTRIBUTES]; /* in the op's order */
};

/* Starts a problem with absent operands and default attributes. Fill in the inputs, set attributes, then finish it. */
void wn_problem_start(wn_problem *problem, const wn_op *op);

wn_status wn_problem_set_ints(wn_problem *problem, const char *name, const int64_t *values, size_t count,
                              wn_error *error);
wn_status wn_problem_set_floats(wn_problem *problem, const char *name, const float *values, size_t count,
                                wn_error *error);
wn_status wn_problem_set_word(wn_problem *problem, const char *name, const char *word, wn_error *error);

/* NULL if the op has no such attribute. */
const wn_attribute_value *wn_problem_attribute(const wn_problem *problem, const char *name);

/* Checks the problem and infers its outputs. It may be called again after a change: an output whose dtype is set asks
 * for that dtype, and keeps its strides if its shape is still right. */
wn_status wn_problem_finish(wn_problem *problem, wn_error *error);

/* Merges the dimensions that the op treats alike. The same pointers serve before and after; variants see this form. */
void wn_problem_simplify(wn_problem *problem);

/* Whether the output that this input's rule names may have its address: the op allows it, and their dtypes and layouts
 * agree. */
bool wn_problem_in_place(const wn_problem *problem, int input);

/* Whether no output has an element. */
bool wn_problem_is_empty(const wn_problem *problem);

/* Reads and finishes a problem of one of the given ops. */
wn_status wn_problem_scan(const wn_op *const *ops, size_t op_count, const char *text, wn_problem *problem,
                          wn_error *error);

#endif
