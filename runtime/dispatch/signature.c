#include "dispatch/signature.h"

#include <string.h>

#include "core/memory.h"

enum { NAME_WORDS = 8 };

_Static_assert(WN_SIGNATURE_WORDS >= NAME_WORDS + 1 + WN_MAX_INPUTS * (2 + 2 * WN_MAX_RANK) +
                                         WN_MAX_ATTRIBUTES * (2 * NAME_WORDS + 1) + WN_MAX_OUTPUTS &&
                   WN_MAX_VALUES <= NAME_WORDS,
               "the words hold any spec that passes the checks below");

/* These two stay in registers. */
typedef struct pen {
    uint64_t *next;
    uint64_t hash;
} pen;

static inline void put(pen *out, uint64_t word) {
    *out->next++ = word;
    out->hash = (out->hash + word) * UINT64_C(0x9e3779b97f4a7c15);
}

/* Only the last word has a top byte of 0. */
static inline bool put_name(pen *out, const char *name) {
    for (int words = 0; name && words < NAME_WORDS; words++) {
        uint64_t word = 0;
        int length = 0;
        for (; length < 8 && *name; length++)
            word = word << 8 | (unsigned char)*name++;
        put(out, word);
        if (length < 8)
            return true;
    }
    return false;
}

static inline void put_ints(pen *out, const int64_t *values, size_t count) {
    for (size_t i = 0; i < count; i++)
        put(out, (uint64_t)values[i]);
}

/* The struct at the cursor, in place if it has our size and else in `copy`. NULL if it is not valid. */
static inline const void *take(const char **cursor, void *copy, size_t size) {
    const void *given = *cursor;
    if (!given)
        return NULL;
    const size_t own_size = *(const size_t *)given;
    if (own_size != size && wn_read_sized(given, copy, size, "", NULL) != WN_OK)
        return NULL;
    *cursor += own_size;
    return own_size == size ? given : copy;
}

static inline bool put_inputs(pen *out, const wn_problem_spec *spec, const void *const *constants) {
    const char *cursor = (const char *)spec->inputs;
    for (size_t i = 0; i < spec->input_count; i++) {
        wn_operand_spec copy;
        const wn_operand_spec *input = take(&cursor, &copy, sizeof copy);
        if (!input || (unsigned)input->shape.rank > WN_MAX_RANK || input->flags > WN_OPERAND_CONSTANT)
            return false;
        const size_t rank = (size_t)input->shape.rank;
        put(out, (uint64_t)input->dtype << 8 | rank << 2 | (size_t)(input->strides != NULL) << 1 | input->flags);
        put_ints(out, input->shape.dims, rank);
        if (input->strides)
            put_ints(out, input->strides, rank);
        if (input->flags)
            put(out, constants ? (uintptr_t)constants[i] : 0);
    }
    return true;
}

static inline bool put_attributes(pen *out, const wn_problem_spec *spec) {
    const char *cursor = (const char *)spec->attributes;
    for (size_t i = 0; i < spec->attribute_count; i++) {
        wn_attribute_spec copy;
        const wn_attribute_spec *given = take(&cursor, &copy, sizeof copy);
        if (!given || !put_name(out, given->name) || !!given->word + !!given->ints + !!given->floats != 1 ||
            (!given->word && given->count > WN_MAX_VALUES))
            return false;
        put(out, given->word ? 0 : given->count << 2 | (given->ints ? 1 : 2));
        if (given->word && !put_name(out, given->word))
            return false;
        if (given->ints)
            put_ints(out, given->ints, given->count);
        for (size_t k = 0; given->floats && k < given->count; k++) {
            uint32_t bits;
            memcpy(&bits, &given->floats[k], sizeof bits);
            put(out, bits);
        }
    }
    return true;
}

static inline bool put_outputs(pen *out, const wn_problem_spec *spec, const int64_t **strides) {
    const char *cursor = (const char *)spec->outputs;
    for (size_t i = 0; i < spec->output_count; i++) {
        wn_output_spec copy;
        const wn_output_spec *output = take(&cursor, &copy, sizeof copy);
        if (!output)
            return false;
        put(out, (uint64_t)output->dtype << 1 | (output->strides != NULL));
        strides[i] = output->strides;
    }
    return true;
}

void wn_sign(const wn_problem_spec *spec, const void *const *constants, wn_signature *signature) {
    signature->count = 0;
    for (int i = 0; i < WN_MAX_OUTPUTS; i++)
        signature->output_strides[i] = NULL;
    wn_problem_spec copy;
    const char *cursor = (const char *)spec;
    spec = take(&cursor, &copy, sizeof copy);
    if (!spec || spec->input_count > WN_MAX_INPUTS || spec->attribute_count > WN_MAX_ATTRIBUTES ||
        spec->output_count > WN_MAX_OUTPUTS)
        return;
    pen out = {signature->words, 0};
    put(&out, spec->input_count << 16 | spec->attribute_count << 8 | spec->output_count);
    if (!put_name(&out, spec->op) || !put_inputs(&out, spec, constants) || !put_attributes(&out, spec) ||
        !put_outputs(&out, spec, signature->output_strides))
        return;
    signature->count = (size_t)(out.next - signature->words);
    signature->hash = (unsigned)(out.hash >> 32);
}
