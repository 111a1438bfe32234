#include "graph/blocks.h"

#include "core/error.h"

#define SMALLEST_LOG2 6

wn_status wn_block_take(wn_blocks *blocks, size_t bytes, wn_block **block, wn_error *error) {
    int size_log2 = SMALLEST_LOG2;
    while ((size_t)1 << size_log2 < bytes)
        size_log2++;
    *block = blocks->spare[size_log2];
    if (*block)
        blocks->spare[size_log2] = (*block)->next;
    else if (!(*block = wn_allocate(blocks->allocator, WN_ALIGNMENT + ((size_t)1 << size_log2))))
        return wn_fail(error, WN_ERROR_MEMORY, "out of memory for a tensor of %zu bytes", bytes);
    **block = (wn_block){.users = 1, .size_log2 = size_log2};
    return WN_OK;
}

void wn_block_share(wn_block *block) {
    if (block)
        block->users++;
}

void wn_block_drop(wn_blocks *blocks, wn_block *block) {
    if (!block || --block->users > 0)
        return;
    block->next = blocks->spare[block->size_log2];
    blocks->spare[block->size_log2] = block;
}

void wn_blocks_release(wn_blocks *blocks) {
    for (size_t i = 0; i < WN_COUNT(blocks->spare); i++) {
        while (blocks->spare[i]) {
            wn_block *block = blocks->spare[i];
            blocks->spare[i] = block->next;
            wn_release(blocks->allocator, block);
        }
    }
}
