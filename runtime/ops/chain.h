/* conv_chain: up to four convolutions that each feed only the next, of which the last may be a max pool instead. */
#ifndef WN_OPS_CHAIN_H
#define WN_OPS_CHAIN_H

#include "ops/epilogue.h"
#include "ops/window.h"

#define WN_CHAIN_STAGES 4

/* A window that is wider than a pixel and mixes channels must come first, on at most so many of them. */
#define WN_CHAIN_STEM_CHANNELS 4

/* The inputs are x, the weights and the bias of each stage, and the last stage's residual. */
enum { WN_CHAIN_RESIDUAL = 1 + 2 * WN_CHAIN_STAGES, WN_CHAIN_INPUT_COUNT };

static inline int wn_chain_weights(int stage) {
    return 1 + 2 * stage;
}

static inline int wn_chain_bias(int stage) {
    return 2 + 2 * stage;
}

/* The attributes are `stride` and `pool`, and then these three for each stage. */
enum { WN_CHAIN_STRIDE, WN_CHAIN_POOL, WN_CHAIN_FIRST_STAGE };
enum { WN_CHAIN_PAD, WN_CHAIN_ACT, WN_CHAIN_ACT_ARGS, WN_CHAIN_STAGE_ATTRIBUTES };

static inline int wn_chain_attribute(int stage, int which) {
    return WN_CHAIN_FIRST_STAGE + stage * WN_CHAIN_STAGE_ATTRIBUTES + which;
}

/* The stages that have weights, and the pool. */
int wn_chain_length(const wn_problem *chain);

/* One stage as a finished conv2d, depthwise_conv2d or max_pool2d. Unless the index is 0, `stage` must hold the one
 * before it, whose output is dense. It cannot fail on a finished chain. */
wn_status wn_chain_stage(const wn_problem *chain, int index, wn_problem *stage, wn_error *error);

#endif
