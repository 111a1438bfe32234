/* Sums, products and softmax of 8-bit codes. */
#include "ops/elementwise.h"
#include "ops/quantize.h"
#include "variants/simd/convert.h"
#include "variants/simd/fixed_point.h"

#define BYTES ((int64_t)sizeof(vu32))

WN_INLINE wn_fixed_point vector_of(wn_multiplier by) {
    return wn_fixed_point_of(vi32_splat(by.value), vi32_splat((int32_t)wn_min(by.shift, 63)), true);
}

/* Each lane holds four codes, which are worked on in turn. So nothing is shuffled to widen or narrow them. */

typedef enum formula { SUM, DIFFERENCE, PRODUCT } formula;

typedef struct arithmetic {
    wn_code_arithmetic codes;
    int32_t lowest;
} arithmetic;

/* Zero points count from the lowest code, as inputs do once their sign bits are flipped. */
typedef struct vectors {
    wn_fixed_point a, b, result;
    vi32 a_zero, b_zero, result_zero, min, max;
    uint32_t signs;
} vectors;

WN_INLINE vu32 combine(formula kind, const vectors *v, vu32 a_codes, vu32 b_codes) {
    vu32 result = {0};
    WN_FOR_UNROLLED (byte, 4) {
        const vi32 a = (vi32)((a_codes ^ v->signs) >> 8 * byte & 255) - v->a_zero;
        const vi32 b = (vi32)((b_codes ^ v->signs) >> 8 * byte & 255) - v->b_zero;
        vi32 exact;
        if (kind == PRODUCT) {
            exact = vi32_mul_add_short(a, b, vi32_splat(0));
        } else {
            const vi32 left = vi32_fixed_point_multiply(a * (1 << WN_ADDEND_BITS), &v->a);
            const vi32 right = vi32_fixed_point_multiply(b * (1 << WN_ADDEND_BITS), &v->b);
            exact = kind == SUM ? left + right : left - right;
        }
        const vi32 code = vi32_clamp(vi32_fixed_point_multiply(exact, &v->result) + v->result_zero, v->min, v->max);
        result |= ((vu32)code & 255) << 8 * byte;
    }
    return result;
}

WN_INLINE vu32 load_codes(const wn_block *block, int operand, int64_t row, int64_t column) {
    const uint8_t *from = (const uint8_t *)block->data[operand] + row * block->row_step[operand];
    vu32 codes = {0};
    if (block->step[operand] == 0)
        return codes + *from * 0x01010101U;
    if (column + BYTES <= block->columns)
        return (vu32)vi32_load(from + column);
    memcpy(&codes, from + column, (size_t)(block->columns - column));
    return codes;
}

WN_INLINE void combine_block(formula kind, const wn_block *given) {
    const wn_block block = *given;
    const arithmetic *p = block.params;
    const vectors v = {vector_of(p->codes.a),
                       vector_of(p->codes.b),
                       vector_of(p->codes.result),
                       vi32_splat(p->codes.a_zero - p->lowest),
                       vi32_splat(p->codes.b_zero - p->lowest),
                       vi32_splat(p->codes.result_zero),
                       vi32_splat(p->codes.min),
                       vi32_splat(p->codes.max),
                       p->lowest ? 0x80808080U : 0};
    for (int64_t row = 0; row < block.rows; row++) {
        uint8_t *to = (uint8_t *)block.data[0] + row * block.row_step[0];
        for (int64_t i = 0; i < block.columns; i += BYTES) {
            const vu32 codes = combine(kind, &v, load_codes(&block, 1, row, i), load_codes(&block, 2, row, i));
            if (i + BYTES <= block.columns)
                vi32_store(to + i, (vi32)codes);
            else
                memcpy(to + i, &(vu32[]){codes}, (size_t)(block.columns - i));
        }
    }
}

static wn_status add_kernel(const wn_problem *problem, wn_plan_builder *plan, wn_block_function *kernel, formula kind) {
    if (wn_irregular_operands(problem))
        return wn_need_dense(plan, wn_irregular_operands(problem));
    const arithmetic p = {kind == PRODUCT ? wn_product_arithmetic(problem) : wn_sum_arithmetic(problem),
                          (int32_t)wn_dtype_lowest(wn_problem_dtype(problem))};
    const int64_t columns = wn_dim(problem->outputs, -1);
    const double row_cycles =
        (double)wn_ceil_div(columns, BYTES) * (kind == PRODUCT ? 35 : 80) + (columns % BYTES ? 40 : 0);
    return wn_add_block_step(problem, plan, &(wn_block_step){kernel, row_cycles, WN_PARAMS(p)});
}

#define ARITHMETIC_VARIANT(id, kind)                                                                                   \
    static void id##_block(const wn_block *block) {                                                                    \
        combine_block(kind, block);                                                                                    \
    }                                                                                                                  \
    static wn_status prepare_##id(const wn_problem *problem, const int *knobs, wn_plan_builder *plan) {                \
        (void)knobs;                                                                                                   \
        return add_kernel(problem, plan, id##_block, kind);                                                            \
    }                                                                                                                  \
    SIMD_TYPED_VARIANT(id, #id, WN_DTYPES_BYTE, .prepare = prepare_##id)

ARITHMETIC_VARIANT(quantized_add, SUM);
ARITHMETIC_VARIANT(quantized_sub, DIFFERENCE);
ARITHMETIC_VARIANT(quantized_mul, PRODUCT);

/* Softmax. A unit is a row, which is widened into the scratch and worked on there. */

typedef struct softmax {
    wn_operand input, output;
    int32_t terms[256]; /* by the distance from the row's largest code */
} softmax;

static int32_t largest(const int32_t *codes, int64_t count) {
    vi32 tops = vi32_splat(codes[0]);
    for (int64_t i = 0; i < count; i += LANES)
        tops = vi32_clamp(vi32_load(codes + i), tops, vi32_splat(INT32_MAX));
    int32_t top = tops[0];
    WN_FOR_UNROLLED (lane, LANES)
        top = (int32_t)wn_max(top, tops[lane]);
    return top;
}

static wn_status softmax_rows(const wn_work *work, int64_t begin, int64_t end) {
    const softmax *p = work->params;
    const wn_dtype dtype = p->output.dtype;
    const int64_t length = wn_dim(&p->input, -1), size = (int64_t)wn_dtype_size(dtype);
    const int outer = p->input.shape.rank - 1;
    const vi32 lowest = vi32_splat((int32_t)wn_dtype_lowest(dtype)),
               highest = vi32_splat((int32_t)wn_dtype_highest(dtype));
    int32_t *row = work->scratch;
    for (int64_t index = begin; index < end; index++) {
        wn_to_i32(p->input.dtype, (const char *)work->buffers[0] + wn_outer_offset(&p->input, outer, index), row,
                  length);
        vi32_store(row + length, vi32_splat(row[0]));
        const int32_t top = largest(row, length);
        int64_t sum = 0;
        for (int64_t i = 0; i < length; i++) {
            row[i] = p->terms[top - row[i]];
            sum += wn_shift_rounded(row[i], WN_SOFTMAX_SUM_BITS);
        }
        const wn_fixed_point share = vector_of(wn_softmax_multiplier(sum, 8 * (int)size));
        for (int64_t i = 0; i < length; i += LANES)
            vi32_store(row + i,
                       vi32_clamp(vi32_fixed_point_multiply(vi32_load(row + i), &share) + lowest, lowest, highest));
        wn_from_i32(dtype, row, (char *)work->buffers[1] + wn_outer_offset(&p->output, outer, index) * size, length);
    }
    return WN_OK;
}

static wn_status prepare_softmax(const wn_problem *problem, const int *knobs, wn_plan_builder *plan) {
    (void)knobs;
    if (wn_spaced_operands(problem))
        return wn_need_dense(plan, wn_spaced_operands(problem));
    softmax p = {problem->inputs[0], problem->outputs[0]};
    for (int distance = 0; distance < (int)WN_COUNT(p.terms); distance++)
        p.terms[distance] = wn_softmax_term(problem, distance);
    const int64_t length = wn_dim(&p.input, -1), rows = wn_elements(&p.input) / length;
    return wn_add_step(
        plan, &(wn_step){.run = softmax_rows,
                         .units = rows,
                         WN_PARAMS(p),
                         .buffers = {wn_input(plan, 0), wn_output(plan, 0)},
                         .thread_scratch = (size_t)(length + LANES) * sizeof(int32_t),
                         .cycles = (double)rows * (300 + 2.0 * (double)length + 10 * wn_vector_count(length))});
}

SIMD_TYPED_VARIANT(quantized_softmax, "quantized_softmax", WN_DTYPES_BYTE, .prepare = prepare_softmax);
