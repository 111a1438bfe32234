/* A problem's spec as a string of words, made without checking it, so that a cache can find its plan quickly. */
#ifndef WN_DISPATCH_SIGNATURE_H
#define WN_DISPATCH_SIGNATURE_H

#include "core/common.h"

#define WN_SIGNATURE_WORDS 576

typedef struct wn_signature {
    size_t count; /* 0 for a spec that is too odd to have one, and so is most likely invalid */
    unsigned hash;
    /* Only the op knows how many these are, so they are not among the words. */
    const int64_t *output_strides[WN_MAX_OUTPUTS];
    uint64_t words[WN_SIGNATURE_WORDS];
} wn_signature;

void wn_sign(const wn_problem_spec *spec, const void *const *constants, wn_signature *signature);

#endif
