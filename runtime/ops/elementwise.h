/* What all elementwise ops share: broadcasting in their descriptors, and the driver of their kernels. */
#ifndef WN_OPS_ELEMENTWISE_H
#define WN_OPS_ELEMENTWISE_H

#include "ops/variant.h"

/* Descriptors */

/* Sets the output to the inputs' broadcast shape and the given dtype. Here and below, the last inputs may be absent. */
wn_status wn_infer_broadcast(wn_problem *problem, wn_dtype dtype, wn_error *error);

/* The same with the problem's dtype. */
wn_status wn_infer_elementwise(wn_problem *problem, wn_error *error);

void wn_simplify_elementwise(wn_problem *problem);

/* The same, but inputs of rank 0 stay so. Some input must have a higher rank. */
void wn_simplify_around_scalars(wn_problem *problem);

/* Makes each input like `full`, or at times a smaller one that broadcasts to it. */
void wn_random_broadcasts(wn_problem *problem, const wn_operand *full, wn_random *random);

void wn_elementwise_problem(wn_problem *problem, wn_dtype dtype, wn_random *random);

/* Values of either sign, with ties between inputs; in the extreme round, of every size and kind. */
void wn_elementwise_input(const wn_problem *problem, int input, wn_round round, wn_random *random, void *data);

/* The same, but the ordinary values of input 0 are positive, so that timing meets no NaN. */
void wn_positive_input(const wn_problem *problem, int input, wn_round round, wn_random *random, void *data);

#define WN_ELEMENTWISE .elementwise = true, .simplify = wn_simplify_elementwise

/* Kernels */

/* The output, then the inputs. */
#define WN_BLOCK_OPERANDS 4

/* A rectangle of elements. Steps are in elements, and 0 where an input is broadcast. */
typedef struct wn_block {
    int64_t rows, columns;
    void *data[WN_BLOCK_OPERANDS];
    int64_t row_step[WN_BLOCK_OPERANDS];
    int64_t step[WN_BLOCK_OPERANDS];
    double args[3]; /* these three are the wn_block_step's */
    int64_t ints[3];
    const void *params;
    wn_status *status; /* a kernel that meets bad data sets it */
} wn_block;

typedef void wn_block_function(const wn_block *block);

/* The op's float attributes, in order. */
void wn_elementwise_args(const wn_problem *problem, double args[3]);

/* For wn_need_dense: the operands that keep a block from having steps of 1, but for inputs with a step of 0 beside one
 * that has 1. */
unsigned wn_irregular_operands(const wn_problem *problem);

#define WN_MAX_BLOCK_PARAMS 192

typedef struct wn_block_step {
    wn_block_function *kernel;
    double row_cycles, element_cycles; /* the estimate */
    double args[3];
    int64_t ints[3];
    const void *params; /* copied; at most WN_MAX_BLOCK_PARAMS bytes */
    size_t params_size;
} wn_block_step;

/* Adds a step that walks a simplified problem in blocks. */
wn_status wn_add_block_step(const wn_problem *problem, wn_plan_builder *plan, const wn_block_step *step);

/* The same for a kernel that needs only the op's float attributes, as its args. */
wn_status wn_add_blocks(const wn_problem *problem, wn_plan_builder *plan, wn_block_function *kernel, double row_cycles,
                        double element_cycles);

#endif
