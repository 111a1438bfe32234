/* An operand: the dtype, shape and layout of one of a problem's tensors. */
#ifndef WN_OPS_OPERAND_H
#define WN_OPS_OPERAND_H

#include "core/dtype.h"
#include "core/text.h"

/* No operand holds or spans more, so sizes and offsets can be multiplied by small factors unchecked. */
#define WN_MAX_OPERAND_BYTES ((int64_t)(SIZE_MAX > UINT32_MAX ? INT64_C(1) << 40 : INT64_C(1) << 30))

/* A dense row-major operand. */
wn_operand wn_dense(wn_dtype dtype, int rank, const int64_t *dims);

void wn_make_dense(wn_operand *operand);

/* The strides of dimensions of size 1 do not count. */
bool wn_is_dense(const wn_operand *operand);

static inline int64_t wn_elements(const wn_operand *operand) {
    return wn_shape_elements(&operand->shape);
}

/* The size of a dense copy. */
static inline size_t wn_dense_bytes(const wn_operand *operand) {
    return (size_t)wn_elements(operand) * wn_dtype_size(operand->dtype);
}

bool wn_same_shape(const wn_shape *a, const wn_shape *b);

/* Whether both put the same elements at the same offsets. */
bool wn_same_layout(const wn_operand *a, const wn_operand *b);

/* The offsets, in elements, that an operand touches: from low, which is at most 0, up to but not including high. */
typedef struct wn_span {
    int64_t low, high;
} wn_span;

wn_span wn_span_of(const wn_operand *operand);

/* The offset, in elements, of the index-th element in row-major order. */
int64_t wn_offset_of(const wn_operand *operand, int64_t index);

/* The same over the first `rank` dimensions alone. */
int64_t wn_outer_offset(const wn_operand *operand, int rank, int64_t index);

/* Whether dimensions first up to but not including end can be walked as one, and with which stride. */
bool wn_merged_stride(const wn_operand *operand, int first, int end, int64_t *stride);

/* Dimension i of the result is dimension order[i] of the operand. */
wn_operand wn_permuted(const wn_operand *operand, const int *order);

/* Simplifies operands of one shape alike: drops dimensions of size 1, orders the rest by the first operand's strides,
 * and merges neighbours that all can walk as one. `marked` has a bit per dimension; marked ones merge only with each
 * other, and one always remains. Returns the new marks. The rank ends up at least 1. */
unsigned wn_merge_dims(wn_operand *const *operands, int count, unsigned marked);

/* The operand with only the dimensions whose bits are set. */
wn_operand wn_selected_dims(const wn_operand *operand, unsigned selected);

/* NumPy's broadcasting. False if the shapes do not fit. */
bool wn_broadcast_shapes(const wn_shape *a, const wn_shape *b, wn_shape *result);

/* The operand seen with a shape that it broadcasts to: repeated dimensions have stride 0. */
wn_operand wn_broadcast(const wn_operand *operand, const wn_shape *shape);

/* Undoes wn_broadcast in the first `rank` dimensions of operands that broadcast together: those with stride 0 get size
 * 1, as long as one of the operands keeps the size. */
void wn_shrink_broadcasts(wn_operand *const *operands, int count, int rank);

/* Copies the elements from begin up to but not including end, in row-major order, between operands of one dtype and
 * shape. Any alignment will do. */
void wn_copy_elements(const wn_operand *from, const void *source, const wn_operand *to, void *target, int64_t begin,
                      int64_t end);

/* Refuses a bad dtype or rank, negative dimensions, sizes past WN_MAX_OPERAND_BYTES, and, where the operand is written,
 * strides that overlap. */
wn_status wn_operand_check(const wn_operand *operand, bool written, wn_error *error);

/* Prints "f32[2,3]", then ":strides=..." and ":const" where they apply. */
void wn_print_operand(wn_text *text, const wn_operand *operand);

/* Prints "[2,3]". */
void wn_print_shape(wn_text *text, const wn_shape *shape);

#endif
