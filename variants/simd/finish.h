/* The epilogue of products: bias, residual and activation. A clamp, relu included, is applied in registers; any other
 * activation runs over each piece of the output while that is still in the first cache. */
#ifndef WN_VARIANTS_SIMD_FINISH_H
#define WN_VARIANTS_SIMD_FINISH_H

#include "variants/simd/unary.h"

typedef struct wn_finish {
    float low, high; /* infinite where there is no clamp */
    wn_block_function *activation;
    float args[2];
    double cycles; /* of the activation, per vector */
} wn_finish;

/* Where a rectangle of results goes, and what is added on the way. bias and addend may be NULL; addend may be `to`. */
typedef struct wn_target {
    float *to;
    const float *bias, *addend;
    int64_t stride, addend_stride;
} wn_target;

static inline wn_target wn_target_at(wn_target target, int64_t row, int64_t column) {
    target.to += row * target.stride + column;
    target.bias = target.bias ? target.bias + column : NULL;
    target.addend = target.addend ? target.addend + row * target.addend_stride + column : NULL;
    return target;
}

#define wn_finish_of WN_PER_ISA(wn_finish_of)
wn_finish wn_finish_of(const wn_problem *problem);

/* Adds, clamps and stores sums. Their rows are readable up to a whole number of vectors. */
#define wn_store_sums WN_PER_ISA(wn_store_sums)
void wn_store_sums(const wn_target *target, float low, float high, const float *sums, int64_t sums_stride, int64_t rows,
                   int64_t columns);

/* Applies the activation that is not a clamp, if there is one, to stored results. */
static inline void wn_activate_stored(const wn_finish *finish, const wn_target *target, int64_t rows, int64_t columns) {
    if (!finish->activation)
        return;
    const bool contiguous = target->stride == columns;
    finish->activation(&(wn_block){.rows = contiguous ? 1 : rows,
                                   .columns = contiguous ? rows * columns : columns,
                                   .data = {target->to, target->to},
                                   .row_step = {target->stride, target->stride},
                                   .step = {1, 1},
                                   .args = {finish->args[0], finish->args[1]}});
}

/* For estimates: the cycles of that, where the rows follow one another or not. */
static inline double wn_activation_cycles(const wn_finish *finish, int64_t rows, int64_t columns, bool contiguous) {
    return finish->cycles *
           (double)(contiguous ? wn_ceil_div(rows * columns, LANES) : rows * wn_ceil_div(columns, LANES));
}

/* Both, for one row. */
static inline void wn_finish_row(const wn_finish *finish, const wn_target *target, const float *sums, int64_t columns) {
    wn_store_sums(target, finish->low, finish->high, sums, 0, 1, columns);
    wn_activate_stored(finish, target, 1, columns);
}

#endif
