/* Elementwise ops that mix element sizes or work on integers. These are plain loops, which the compiler vectorises for
 * each ISA better than a mix of vector types would. */
#include "ops/pattern.h"
#include "variants/simd/vector.h"

/* A kernel, for problems of one dtype with one output dtype. A list of them ends with {0}. */
typedef struct loop {
    wn_dtype from, to;
    wn_block_function *run;
} loop;

static wn_status add_loop(const wn_problem *problem, wn_plan_builder *plan, const loop *loops) {
    const wn_dtype from = wn_problem_dtype(problem), to = problem->outputs[0].dtype;
    while (loops->run && (loops->from != from || loops->to != to))
        loops++;
    if (!loops->run || !wn_is_plain_problem(problem))
        return wn_decline(plan, "does not give this dtype");
    if (wn_irregular_operands(problem))
        return wn_need_dense(plan, wn_irregular_operands(problem));
    const double bytes = (double)(wn_dtype_size(from) + wn_dtype_size(to));
    return wn_add_blocks(problem, plan, loops->run, 10 + 2 * LANES, bytes / (2.5 * LANES));
}

#define LOOP_VARIANT(id, op_name, set, ...)                                                                            \
    static wn_status prepare_##id(const wn_problem *problem, const int *knobs, wn_plan_builder *plan) {                \
        static const loop loops[] = {__VA_ARGS__, {0}};                                                                \
        (void)knobs;                                                                                                   \
        return add_loop(problem, plan, loops);                                                                         \
    }                                                                                                                  \
    SIMD_TYPED_VARIANT(id, op_name, set, .prepare = prepare_##id)

/* An output may be an input's own memory, element for element, which this pragma allows and restrict would not. */
#define EACH_COLUMN _Pragma("omp simd") for (int64_t i = 0; i < columns; i++)

#define ROW_OF(type, operand) ((type *)block->data[operand] + row * block->row_step[operand])

/* Each defines a kernel from a formula in a and b. */
#define UNARY(name, from_type, to_type, formula)                                                                       \
    static void name(const wn_block *block) {                                                                          \
        typedef from_type from;                                                                                        \
        typedef to_type result;                                                                                        \
        const int64_t columns = block->columns;                                                                        \
        for (int64_t row = 0; row < block->rows; row++) {                                                              \
            result *to = ROW_OF(result, 0);                                                                            \
            const from *as = ROW_OF(from, 1);                                                                          \
            EACH_COLUMN {                                                                                              \
                const from a = as[i];                                                                                  \
                to[i] = (result)(formula);                                                                             \
            }                                                                                                          \
        }                                                                                                              \
    }

#define BINARY(name, from_type, to_type, formula)                                                                      \
    WN_INLINE void name##_rows(bool a_varies, bool b_varies, const wn_block *block) {                                  \
        typedef from_type from;                                                                                        \
        typedef to_type result;                                                                                        \
        const int64_t columns = block->columns;                                                                        \
        for (int64_t row = 0; row < block->rows; row++) {                                                              \
            result *to = ROW_OF(result, 0);                                                                            \
            const from *as = ROW_OF(from, 1), *bs = ROW_OF(from, 2), fixed = a_varies ? *bs : *as;                     \
            EACH_COLUMN {                                                                                              \
                const from a = a_varies ? as[i] : fixed, b = b_varies ? bs[i] : fixed;                                 \
                to[i] = (result)(formula);                                                                             \
            }                                                                                                          \
        }                                                                                                              \
    }                                                                                                                  \
    static void name(const wn_block *block) {                                                                          \
        if (block->step[1] == 0)                                                                                       \
            name##_rows(false, true, block);                                                                           \
        else if (block->step[2] == 0)                                                                                  \
            name##_rows(true, false, block);                                                                           \
        else                                                                                                           \
            name##_rows(true, true, block);                                                                            \
    }

/* Unsigned types wrap. */
#define INTEGER_VARIANT(id, op_name, kind, formula)                                                                    \
    BINARY(id##_32, kind##32_t, kind##32_t, formula)                                                                   \
    BINARY(id##_64, kind##64_t, kind##64_t, formula)                                                                   \
    LOOP_VARIANT(id, op_name, WN_DTYPES_INDEX, {WN_I32, WN_I32, id##_32}, {WN_I64, WN_I64, id##_64})

INTEGER_VARIANT(add_int, "add", uint, a + b);
INTEGER_VARIANT(sub_int, "sub", uint, a - b);
INTEGER_VARIANT(mul_int, "mul", uint, (a * b));
INTEGER_VARIANT(maximum_int, "maximum", int, a > b ? a : b);
INTEGER_VARIANT(minimum_int, "minimum", int, a < b ? a : b);

#define COMPARISON_VARIANT(id, formula)                                                                                \
    BINARY(id##_f32, float, uint8_t, formula)                                                                          \
    BINARY(id##_i32, int32_t, uint8_t, formula)                                                                        \
    BINARY(id##_i64, int64_t, uint8_t, formula)                                                                        \
    LOOP_VARIANT(id, #id, WN_DTYPES_F32 | WN_DTYPES_INDEX, {WN_F32, WN_BOOL, id##_f32}, {WN_I32, WN_BOOL, id##_i32},   \
                 {WN_I64, WN_BOOL, id##_i64})

COMPARISON_VARIANT(equal, a == b);
COMPARISON_VARIANT(less, a < b);
COMPARISON_VARIANT(less_equal, a <= b);
COMPARISON_VARIANT(greater, a > b);
COMPARISON_VARIANT(greater_equal, a >= b);

#define LOGICAL_VARIANT(id, arity, formula)                                                                            \
    arity(id##_bool, uint8_t, uint8_t, formula) LOOP_VARIANT(id, #id, WN_DTYPES_BOOL, {WN_BOOL, WN_BOOL, id##_bool})

LOGICAL_VARIANT(logical_not, UNARY, !a);
LOGICAL_VARIANT(logical_and, BINARY, (a & b));
LOGICAL_VARIANT(logical_or, BINARY, a | b);
LOGICAL_VARIANT(logical_xor, BINARY, a ^ b);

UNARY(u8_to_f32, uint8_t, float, a)
UNARY(i8_to_f32, int8_t, float, a)
UNARY(i16_to_f32, int16_t, float, a)
UNARY(i32_to_f32, int32_t, float, a)
UNARY(i64_to_f32, int64_t, float, a)
UNARY(f64_to_f32, double, float, a)
UNARY(f32_to_f64, float, double, a)
UNARY(i32_to_i64, int32_t, int64_t, a)
UNARY(i64_to_i32, int64_t, int32_t, a)
UNARY(i64_to_bool, int64_t, uint8_t, a != 0)

LOOP_VARIANT(cast, "cast", WN_DTYPES_ALL, {WN_BOOL, WN_F32, u8_to_f32}, {WN_U8, WN_F32, u8_to_f32},
             {WN_I8, WN_F32, i8_to_f32}, {WN_I16, WN_F32, i16_to_f32}, {WN_I32, WN_F32, i32_to_f32},
             {WN_I64, WN_F32, i64_to_f32}, {WN_F64, WN_F32, f64_to_f32}, {WN_F32, WN_F64, f32_to_f64},
             {WN_I32, WN_I64, i32_to_i64}, {WN_I64, WN_I32, i64_to_i32}, {WN_I64, WN_BOOL, i64_to_bool});

/* select moves 32 bits whatever they mean, and chooses by masking so that no load is conditional. */

WN_INLINE void select_row(bool a_varies, bool b_varies, uint32_t *to, const uint8_t *condition, const uint32_t *a,
                          const uint32_t *b, int64_t columns) {
    const uint32_t a0 = *a, b0 = *b;
    EACH_COLUMN {
        const uint32_t mask = 0U - condition[i];
        to[i] = ((a_varies ? a[i] : a0) & mask) | ((b_varies ? b[i] : b0) & ~mask);
    }
}

static void select_32(const wn_block *block) {
    for (int64_t row = 0; row < block->rows; row++) {
        uint32_t *to = ROW_OF(uint32_t, 0);
        const uint8_t *condition = ROW_OF(uint8_t, 1);
        const uint32_t *a = ROW_OF(uint32_t, 2), *b = ROW_OF(uint32_t, 3);
        if (block->step[1] == 0) {
            const uint32_t *chosen = *condition ? a : b;
            const int64_t step = block->step[*condition ? 2 : 3];
            for (int64_t i = 0; i < block->columns; i++)
                to[i] = chosen[i * step];
        } else if (block->step[2] && block->step[3]) {
            select_row(true, true, to, condition, a, b, block->columns);
        } else if (block->step[2]) {
            select_row(true, false, to, condition, a, b, block->columns);
        } else if (block->step[3]) {
            select_row(false, true, to, condition, a, b, block->columns);
        } else {
            select_row(false, false, to, condition, a, b, block->columns);
        }
    }
}

LOOP_VARIANT(select, "select", WN_DTYPES_F32 | WN_DTYPE_BIT(WN_I32), {WN_F32, WN_F32, select_32},
             {WN_I32, WN_I32, select_32});
