/* TOSA's ops, the dtypes with which each exists, and what a device needs in order to have them. */
#ifndef WN_FORMATS_TOSA_SIGNATURE_H
#define WN_FORMATS_TOSA_SIGNATURE_H

#include "core/dtype.h"
#include "core/text.h"

/* What a signature needs, or a device has. */
typedef uint32_t wn_tosa_features;

enum {
    WN_TOSA_PRO_INT = 1 << 0,
    WN_TOSA_PRO_FP = 1 << 1,
    WN_TOSA_EITHER_PROFILE = 1 << 2, /* a device has it with either of those */
    WN_TOSA_INT4 = 1 << 3,
    WN_TOSA_INT16 = 1 << 4,
    WN_TOSA_BF16 = 1 << 5,
    WN_TOSA_FP8E4M3 = 1 << 6,
    WN_TOSA_FP8E5M2 = 1 << 7,
    WN_TOSA_FFT = 1 << 8,
    WN_TOSA_VARIABLE = 1 << 9,
    WN_TOSA_CONTROLFLOW = 1 << 10,
    WN_TOSA_DOUBLEROUND = 1 << 11,
    WN_TOSA_INEXACTROUND = 1 << 12,
    WN_TOSA_DYNAMIC = 1 << 13,
    WN_TOSA_DRAFT = 1 << 14, /* version 1.1-draft, as against 1.0 */
};

#define WN_TOSA_MAX_TYPES 7

typedef struct wn_tosa_signature {
    const struct wn_tosa_op *op;
    wn_dtype types[WN_TOSA_MAX_TYPES]; /* of the inputs, the accumulator and the outputs; the rest are WN_DTYPE_NONE */
    wn_tosa_features needs;
} wn_tosa_signature;

/* In a rule's types, these stand for each dtype of its first and of its second set. */
enum { WN_TOSA_T = WN_DTYPE_COUNT, WN_TOSA_U };

/* A group of signatures. Unless `needs` says otherwise, they need the extensions of their dtypes; with no such dtype,
 * they need pro_fp if one is a float, and else pro_int. */
typedef struct wn_tosa_rule {
    uint8_t types[WN_TOSA_MAX_TYPES];
    wn_dtype_set t, u;
    wn_tosa_features needs;
} wn_tosa_rule;

/* Gives an op's signatures one by one. Start one as {op}. */
typedef struct wn_tosa_cursor {
    const struct wn_tosa_op *op;
    size_t rule;
    int pair; /* of dtypes for T and U */
} wn_tosa_cursor;

bool wn_tosa_next_signature(wn_tosa_cursor *cursor, wn_tosa_signature *signature);

/* Fills in the rest of a signature from its op and types. False if the op has no such signature. */
bool wn_tosa_find_signature(wn_tosa_signature *signature);

/* Reads a list such as "1.0,pro_int,int16". With no version it has the latest, and with nothing else it has all. */
wn_status wn_tosa_parse_device(const char *list, wn_tosa_features *device, wn_error *error);

/* Prints "bf16+fp8e4m3" for both, and "pro_int|pro_fp" for either. It leaves out the version. */
void wn_tosa_print_needs(wn_text *text, wn_tosa_features needs);

/* "1.0" or "1.1-draft". */
const char *wn_tosa_version(wn_tosa_features needs);

#endif
