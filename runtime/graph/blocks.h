/* Memory for the tensors that pass between segments. A block that nothing uses is kept for the next of its size, which
 * is a power of two, so a run that repeats an earlier one allocates nothing. */
#ifndef WN_GRAPH_BLOCKS_H
#define WN_GRAPH_BLOCKS_H

#include "core/memory.h"

typedef struct wn_block {
    struct wn_block *next; /* among the spare ones */
    size_t users;
    int size_log2;
} wn_block;

/* Start one as {allocator}. */
typedef struct wn_blocks {
    const wn_allocator *allocator;
    wn_block *spare[8 * sizeof(size_t)];
} wn_blocks;

/* With one user, and for no more than WN_MAX_OPERAND_BYTES. */
wn_status wn_block_take(wn_blocks *blocks, size_t bytes, wn_block **block, wn_error *error);

/* These add and remove a user, and take NULL too. */
void wn_block_share(wn_block *block);
void wn_block_drop(wn_blocks *blocks, wn_block *block);

/* No block may have a user left. */
void wn_blocks_release(wn_blocks *blocks);

/* Aligned to WN_ALIGNMENT. */
static inline char *wn_block_data(wn_block *block) {
    return block ? (char *)block + WN_ALIGNMENT : NULL;
}

static inline size_t wn_block_bytes(const wn_block *block) {
    return block ? (size_t)1 << block->size_log2 : 0;
}

#endif
