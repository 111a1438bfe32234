/* The operands and attributes of the three ops of a linear-attention layer. Operands are in the order of a step's
 * buffers: the inputs, and then the outputs. */
#ifndef WN_OPS_LINEAR_ATTENTION_H
#define WN_OPS_LINEAR_ATTENTION_H

#include "ops/row.h"

enum { WN_CAUSAL_X, WN_CAUSAL_WEIGHTS, WN_CAUSAL_BIAS, WN_CAUSAL_STATE, WN_CAUSAL_RESULT, WN_CAUSAL_NEXT_STATE };
enum { WN_CAUSAL_ACT, WN_CAUSAL_DILATION };

enum { WN_PREP_KEY_HEADS, WN_PREP_VALUE_HEADS, WN_PREP_KEY_SIZE, WN_PREP_L2NORM, WN_PREP_EPSILON };

enum {
    WN_DELTA_Q,
    WN_DELTA_K,
    WN_DELTA_V,
    WN_DELTA_DECAY,
    WN_DELTA_BETA,
    WN_DELTA_STATE,
    WN_DELTA_RESULT,
    WN_DELTA_NEXT_STATE,
    WN_DELTA_STATES,
};
enum { WN_DELTA_SCALE, WN_DELTA_ALL_STATES };

/* causal_conv1d: row `time` of the state followed by x. Its data is NULL for zeros. */
static inline wn_row wn_causal_row(const wn_problem *problem, void *const *buffers, int64_t entry, int64_t time) {
    const int64_t history = wn_dim(&problem->outputs[1], 1);
    return time < history ? wn_buffer_row(problem, buffers, WN_CAUSAL_STATE, entry, time, 0)
                          : wn_buffer_row(problem, buffers, WN_CAUSAL_X, entry, time - history, 0);
}

/* gated_delta_rule: a token's row of q, k or v, for a head of the result. */
static inline wn_row wn_delta_row(const wn_problem *problem, void *const *buffers, int input, int64_t entry,
                                  int64_t token, int64_t head) {
    const int64_t shared_by = wn_dim(problem->outputs, 2) / wn_dim(&problem->inputs[input], 2);
    return wn_buffer_row(problem, buffers, input, entry, token, head / shared_by);
}

#endif
