/* A problem is one op with its operands' dtypes and shapes, which of them are constant, and its attributes. */
#ifndef WINNOW_PROBLEM_H
#define WINNOW_PROBLEM_H

#include <winnow/context.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Immutable, so threads may share one. */
typedef struct wn_problem wn_problem;

/* Reads text such as "matmul f32[128,384] f32[384,1536]:const f32[1536]:const act=gelu". */
wn_status wn_problem_parse(const wn_context *context, const char *text, wn_problem **problem, wn_error *error);

/* Its data is given when a plan is made. */
#define WN_OPERAND_CONSTANT UINT64_C(1)

typedef struct wn_operand_spec {
    size_t size;
    wn_dtype dtype; /* WN_DTYPE_NONE leaves an optional operand out */
    wn_shape shape;
    const int64_t *strides; /* in elements; NULL for dense row-major */
    uint64_t flags;         /* WN_OPERAND_CONSTANT, or 0 */
} wn_operand_spec;

/* Give one of word, ints and floats. */
typedef struct wn_attribute_spec {
    size_t size;
    const char *name;
    const char *word;
    const int64_t *ints;
    const float *floats;
    size_t count; /* of ints or floats */
} wn_attribute_spec;

typedef struct wn_output_spec {
    size_t size;
    wn_dtype dtype;         /* WN_DTYPE_NONE lets the op decide */
    const int64_t *strides; /* one per dimension of the output; NULL for dense row-major */
} wn_output_spec;

typedef struct wn_problem_spec {
    size_t size;
    const char *op;
    const wn_operand_spec *inputs;
    size_t input_count;
    const wn_attribute_spec *attributes;
    size_t attribute_count;
    const wn_output_spec *outputs; /* those past the count are left to the op */
    size_t output_count;
} wn_problem_spec;

/* Builds a problem field by field. Nothing in the spec is kept. */
wn_status wn_problem_create(const wn_context *context, const wn_problem_spec *spec, wn_problem **problem,
                            wn_error *error);

void wn_problem_destroy(wn_problem *problem);

/* These write the problem's canonical text, or that of its key. As with snprintf, the text is cut to fit and always
 * terminated, and the result is the whole length. */
size_t wn_problem_text(const wn_problem *problem, char *text, size_t capacity);
size_t wn_problem_key(const wn_problem *problem, char *text, size_t capacity);

/* An index past the last gives WN_DTYPE_NONE and NULL. The shape lives as long as the problem. */
size_t wn_problem_output_count(const wn_problem *problem);
wn_dtype wn_problem_output_dtype(const wn_problem *problem, size_t index);
const wn_shape *wn_problem_output_shape(const wn_problem *problem, size_t index);

#ifdef __cplusplus
}
#endif

#endif
