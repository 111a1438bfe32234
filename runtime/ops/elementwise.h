/* What all elementwise ops share: broadcasting in their descriptors, and the driver of their kernels. */
#ifndef WN_OPS_ELEMENTWISE_H
#define WN_OPS_ELEMENTWISE_H

#include "ops/variant.h"

/* Descriptors */

/* Sets the output to the inputs' broadcast shape and the given dtype. */
wn_status wn_infer_broadcast(wn_problem *problem, wn_dtype dtype, wn_error *error);

/* The same with the problem's dtype. */
wn_status wn_infer_elementwise(wn_problem *problem, wn_error *error);

void wn_simplify_elementwise(wn_problem *problem);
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
    float args[2]; /* the op's float attributes, in order */
} wn_block;

typedef void wn_block_function(const wn_block *block);

/* The op's float attributes, in order. */
void wn_elementwise_args(const wn_problem *problem, float args[2]);

/* For wn_need_dense: the operands that keep a block from having steps of 1, but for inputs with a step of 0 beside one
 * that has 1. */
unsigned wn_irregular_operands(const wn_problem *problem);

/* Adds a step that walks a simplified problem in blocks, with the estimate given per row and per element. */
wn_status wn_add_blocks(const wn_problem *problem, wn_plan_builder *plan, wn_block_function *kernel, double row_cycles,
                        double element_cycles);

#endif
