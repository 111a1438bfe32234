/* The loops that make a kernel of a formula. A formula is an expression in the inputs a, b and c, and in the block's
 * three numbers p, q and r. */
#ifndef WN_VARIANTS_SIMD_TYPED_MAPS_H
#define WN_VARIANTS_SIMD_TYPED_MAPS_H

#include "variants/simd/kernels.h"
#include "variants/simd/typed/vec.h"

#define ROW_OF(type, operand) ((type *)block->data[operand] + row * block->row_step[operand])

typedef struct vec_numbers {
    vec_lane p, q, r;
} vec_numbers;

typedef vec vec_formula(vec a, vec b, vec c, vec_numbers numbers);

WN_INLINE vec_numbers numbers_of(const wn_block *block) {
#if defined(VEC_F32) || defined(VEC_F64)
    return (vec_numbers){(vec_lane)block->args[0], (vec_lane)block->args[1], (vec_lane)block->args[2]};
#else
    return (vec_numbers){(vec_lane)block->ints[0], (vec_lane)block->ints[1], (vec_lane)block->ints[2]};
#endif
}

/* Holds one copy of the formula, and decides about tails and broadcasts at each vector. */
WN_INLINE void map_compactly(vec_formula *formula, int inputs, const wn_block *block) {
    const vec_numbers numbers = numbers_of(block);
    const int64_t columns = block->columns;
    const bool varies[] = {inputs == 1 || block->step[1], block->step[2], block->step[3]};
    for (int64_t row = 0; row < block->rows; row++) {
        vec_lane *to = ROW_OF(vec_lane, 0);
        const vec_lane *from[3] = {0};
        WN_FOR_UNROLLED (k, inputs)
            from[k] = ROW_OF(vec_lane, 1 + k);
        for (int64_t i = 0; i < columns; i += VEC_LANES) {
            vec x[3] = {0};
            WN_FOR_UNROLLED (k, inputs)
                x[k] = varies[k] ? vec_load_some(from[k] + i, columns - i) : vec_splat(*from[k]);
            vec_store_some(to + i, formula(x[0], x[1], x[2], numbers), columns - i);
        }
    }
}

/* Several vectors at a time give the long formulas something to overlap with. */
#define MAP_GROUP 4

WN_INLINE void map_in_groups(vec_formula *formula, const wn_block *block) {
    const vec_numbers numbers = numbers_of(block);
    const int64_t columns = block->columns;
    const vec none = {0};
    for (int64_t row = 0; row < block->rows; row++) {
        vec_lane *to = ROW_OF(vec_lane, 0);
        const vec_lane *from = ROW_OF(vec_lane, 1);
        int64_t i = 0;
        for (; i + MAP_GROUP * VEC_LANES <= columns; i += MAP_GROUP * VEC_LANES) {
            vec results[MAP_GROUP];
            WN_FOR_UNROLLED (v, MAP_GROUP)
                results[v] = formula(vec_load(from + i + v * VEC_LANES), none, none, numbers);
            WN_FOR_UNROLLED (v, MAP_GROUP)
                vec_store(to + i + v * VEC_LANES, results[v]);
        }
        for (; i < columns; i += VEC_LANES)
            vec_store_some(to + i, formula(vec_load_some(from + i, columns - i), none, none, numbers), columns - i);
    }
}

/* Along a row, either input may be one value. */
WN_INLINE void map_rows(vec_formula *formula, bool a_varies, bool b_varies, const wn_block *block) {
    const vec_numbers numbers = numbers_of(block);
    const int64_t columns = block->columns;
    for (int64_t row = 0; row < block->rows; row++) {
        vec_lane *to = ROW_OF(vec_lane, 0);
        const vec_lane *a = ROW_OF(vec_lane, 1), *b = ROW_OF(vec_lane, 2);
        const vec fixed = vec_splat(a_varies ? *b : *a);
        int64_t i = 0;
#pragma GCC unroll 2
        for (; i + VEC_LANES <= columns; i += VEC_LANES)
            vec_store(to + i,
                      formula(a_varies ? vec_load(a + i) : fixed, b_varies ? vec_load(b + i) : fixed, fixed, numbers));
        if (i < columns)
            vec_store_first(to + i,
                            formula(a_varies ? vec_load_first(a + i, columns - i) : fixed,
                                    b_varies ? vec_load_first(b + i, columns - i) : fixed, fixed, numbers),
                            columns - i);
    }
}

/* For the common ops: unrolled, and with a loop of its own for each way of broadcasting. */
WN_INLINE void map_quickly(vec_formula *formula, int inputs, const wn_block *block) {
    if (inputs == 1 && VEC_BITS == 64)
        map_compactly(formula, inputs, block);
    else if (inputs == 1)
        map_in_groups(formula, block);
    else if (block->step[2] == 0)
        map_rows(formula, true, false, block);
    else if (block->step[1] == 0)
        map_rows(formula, false, true, block);
    else
        map_rows(formula, true, true, block);
}

/* Defines ID_block. */
#define BLOCK_FUNCTION(id, map, inputs, result)                                                                        \
    WN_INLINE vec id##_formula(vec a, vec b, vec c, vec_numbers numbers) {                                             \
        const vec_lane p = numbers.p, q = numbers.q, r = numbers.r;                                                    \
        (void)b, (void)c, (void)p, (void)q, (void)r;                                                                   \
        return (vec)(result);                                                                                          \
    }                                                                                                                  \
    static void id##_block(const wn_block *block) {                                                                    \
        map(id##_formula, inputs, block);                                                                              \
    }

#define KERNEL_OF(id, run, cycles, gives)                                                                              \
    const wn_kernel WN_KERNEL(id, VEC_NAME) = {run, cycles, {gives, VEC_DTYPE, VEC_DTYPE, VEC_DTYPE}}

#define KERNEL(id, inputs, cycles, result)                                                                             \
    BLOCK_FUNCTION(id, map_compactly, inputs, result)                                                                  \
    KERNEL_OF(id, id##_block, cycles, VEC_DTYPE)

#define QUICK_KERNEL(id, inputs, cycles, result)                                                                       \
    BLOCK_FUNCTION(id, map_quickly, inputs, result)                                                                    \
    KERNEL_OF(id, id##_block, cycles, VEC_DTYPE)

/* Conditions give bytes. They are plain loops over scalars, which the compiler vectorises for each ISA better than a
 * mix of vector types would. An output may be an input's own memory, which this pragma allows and restrict would not.
 */
#define EACH_COLUMN _Pragma("omp simd") for (int64_t i = 0; i < columns; i++)

#define CONDITION_FUNCTION(id, type, inputs, result)                                                                   \
    WN_INLINE void id##_rows(bool a_varies, bool b_varies, const wn_block *block) {                                    \
        typedef type element;                                                                                          \
        const int64_t columns = block->columns;                                                                        \
        for (int64_t row = 0; row < block->rows; row++) {                                                              \
            uint8_t *to = ROW_OF(uint8_t, 0);                                                                          \
            const element *as = ROW_OF(element, 1), *bs = ROW_OF(element, inputs), fixed = a_varies ? *bs : *as;       \
            EACH_COLUMN {                                                                                              \
                const element a = a_varies ? as[i] : fixed, b = b_varies ? bs[i] : fixed;                              \
                (void)b;                                                                                               \
                to[i] = (uint8_t)(result);                                                                             \
            }                                                                                                          \
        }                                                                                                              \
    }                                                                                                                  \
    static void id##_block(const wn_block *block) {                                                                    \
        if ((inputs) == 1 || block->step[2] == 0)                                                                      \
            id##_rows(true, false, block);                                                                             \
        else if (block->step[1] == 0)                                                                                  \
            id##_rows(false, true, block);                                                                             \
        else                                                                                                           \
            id##_rows(true, true, block);                                                                              \
    }

#define CONDITION_KERNEL(id, inputs, result)                                                                           \
    CONDITION_FUNCTION(id, vec_lane, inputs, result)                                                                   \
    KERNEL_OF(id, id##_block, 2.5, WN_BOOL)

#endif
