/* Memory for one operand, between bands of poison, and between fences where there are some. What strides skip holds the
 * poison too. */
#ifndef WN_TUNER_CHECK_GUARDED_H
#define WN_TUNER_CHECK_GUARDED_H

#include "tuner/check/check.h"

/* As floats, the first is a NaN, and the second is huge, which a maximum cannot swallow. As integers they have opposite
 * signs. */
#define WN_POISON 0xff
#define WN_OTHER_POISON 0x7b

typedef enum wn_placing {
    WN_PLACE_ALIGNED,  /* as in a program's arena; each slot starts elsewhere in its page, so that none alias */
    WN_PLACE_SHIFTED,  /* slot + 1 elements past an aligned address */
    WN_PLACE_AT_START, /* against the first fence, and aligned */
    WN_PLACE_AT_END,   /* against the last fence; with no fences it is shifted */
} wn_placing;

typedef struct wn_site {
    const wn_allocator *allocator;
    const wn_fences *fences; /* optional */
    wn_placing placing;
    unsigned char poison;
} wn_site;

typedef struct wn_guarded {
    wn_operand operand;
    wn_site site;
    void *block;           /* NULL before it is created */
    unsigned char *window; /* the elements and their bands */
    size_t bytes;          /* of the window */
    void *data;            /* the element at index 0 */
} wn_guarded;

/* The elements hold poison too. */
bool wn_guarded_create(const wn_site *site, const wn_operand *operand, int slot, wn_guarded *guarded);
void wn_guarded_release(wn_guarded *guarded);

void wn_guarded_poison(wn_guarded *guarded, unsigned char poison);

/* Copy the elements from and to a dense array. */
void wn_guarded_write(const wn_guarded *guarded, const void *dense);
void wn_guarded_read(const wn_guarded *guarded, void *dense);

typedef struct wn_trespass {
    const char *where; /* as in "past the end of"; NULL if there was none */
    bool written;
} wn_trespass;

/* What touched the fences since the last call. */
wn_trespass wn_guarded_breach(const wn_guarded *guarded);

/* That, or else what changed the poison around the elements. This may poison the elements. */
wn_trespass wn_guarded_trespass(const wn_guarded *guarded);

/* Whether all these bytes have one value. */
bool wn_filled_with(const void *data, size_t bytes, unsigned char value);

/* A quick hash of any memory, to notice a change. */
uint64_t wn_checksum(const void *data, size_t bytes);

#endif
