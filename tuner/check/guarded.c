#include "tuner/check/guarded.h"

#include <string.h>

#define PATTERN 0xff

/* AddressSanitizer also sees reads, but only past the end of a block, so under it the block ends with the operand. */
#ifdef __SANITIZE_ADDRESS__
#define BAND ((size_t)0)
#else
#define BAND ((size_t)256)
#endif

bool wn_guarded_create(const wn_allocator *allocator, const wn_operand *operand, int shift, wn_guarded *guarded) {
    const wn_span span = wn_span_of(operand);
    const size_t size = wn_dtype_size(operand->dtype), before = BAND + (size_t)shift * size;
    *guarded = (wn_guarded){.operand = *operand, .bytes = before + (size_t)(span.high - span.low) * size + BAND};
    guarded->block = wn_allocate(allocator, guarded->bytes);
    if (!guarded->block)
        return false;
    guarded->data = guarded->block + before + (size_t)-span.low * size;
    wn_guarded_poison(guarded);
    return true;
}

void wn_guarded_release(const wn_allocator *allocator, wn_guarded *guarded) {
    wn_release(allocator, guarded->block);
    *guarded = (wn_guarded){0};
}

void wn_guarded_poison(const wn_guarded *guarded) {
    memset(guarded->block, PATTERN, guarded->bytes);
}

void wn_guarded_write(const wn_guarded *guarded, const void *dense) {
    wn_operand from = guarded->operand;
    wn_make_dense(&from);
    wn_copy_elements(&from, dense, &guarded->operand, guarded->data, 0, wn_elements(&from));
}

void wn_guarded_read(const wn_guarded *guarded, void *dense) {
    wn_operand to = guarded->operand;
    wn_make_dense(&to);
    wn_copy_elements(&guarded->operand, guarded->data, &to, dense, 0, wn_elements(&to));
}

bool wn_guarded_intact(const wn_guarded *guarded) {
    const wn_operand *operand = &guarded->operand;
    if (wn_is_dense(operand)) {
        memset(guarded->data, PATTERN, wn_dense_bytes(operand));
    } else {
        const uint64_t pattern = UINT64_MAX;
        const wn_operand repeated = {.dtype = operand->dtype, .shape = operand->shape};
        wn_copy_elements(&repeated, &pattern, operand, guarded->data, 0, wn_elements(operand));
    }
    return guarded->bytes == 0 ||
           (guarded->block[0] == PATTERN && memcmp(guarded->block, guarded->block + 1, guarded->bytes - 1) == 0);
}

uint64_t wn_guarded_hash(const wn_guarded *guarded) {
    uint64_t sum = 0, sum_of_sums = 0;
    size_t at = 0;
    for (uint64_t word; at + sizeof word <= guarded->bytes; at += sizeof word) {
        memcpy(&word, guarded->block + at, sizeof word);
        sum += word ^ word >> 29;
        sum_of_sums += sum;
    }
    for (; at < guarded->bytes; at++)
        sum = sum * 257 + guarded->block[at];
    return sum * UINT64_C(0x9e3779b97f4a7c15) + sum_of_sums;
}
