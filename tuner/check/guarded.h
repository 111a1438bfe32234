/* Memory for one operand, between bands of a known pattern. What strides skip holds the pattern too. */
#ifndef WN_TUNER_CHECK_GUARDED_H
#define WN_TUNER_CHECK_GUARDED_H

#include "core/memory.h"
#include "ops/operand.h"

typedef struct wn_guarded {
    wn_operand operand;
    unsigned char *block;
    size_t bytes;
    void *data; /* the element at index 0 */
} wn_guarded;

/* Poisoned. `shift` elements lie between an aligned address and the operand's first. */
bool wn_guarded_create(const wn_allocator *allocator, const wn_operand *operand, int shift, wn_guarded *guarded);
void wn_guarded_release(const wn_allocator *allocator, wn_guarded *guarded);

/* Fills all of it with the pattern, which is a NaN as a float and negative as an integer. */
void wn_guarded_poison(const wn_guarded *guarded);

/* Copy the elements from and to a dense array. */
void wn_guarded_write(const wn_guarded *guarded, const void *dense);
void wn_guarded_read(const wn_guarded *guarded, void *dense);

/* Whether all but the elements still holds the pattern. This poisons the elements. */
bool wn_guarded_intact(const wn_guarded *guarded);

/* A quick hash of any memory, to notice a change. */
uint64_t wn_checksum(const void *data, size_t bytes);

#endif
