#include "tuner/check/guarded.h"

#include <string.h>

#include "core/map.h"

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

/* Fletcher's two sums, in lanes that the compiler can vectorise. */
uint64_t wn_checksum(const void *data, size_t bytes) {
    const unsigned char *at = data;
    uint64_t words[4], sums[4] = {0}, sums_of_sums[4] = {0};
    for (; bytes >= sizeof words; at += sizeof words, bytes -= sizeof words) {
#pragma GCC unroll 4
        for (size_t i = 0; i < 4; i++) {
            memcpy(&words[i], at + i * sizeof words[i], sizeof words[i]);
            sums[i] += words[i];
            sums_of_sums[i] += sums[i];
        }
    }
    return wn_hash(wn_hash(wn_hash(WN_HASH_SEED, sums, sizeof sums), sums_of_sums, sizeof sums_of_sums), at, bytes);
}
