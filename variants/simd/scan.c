/* Scans. Where the axis is last, a unit is a line, and each vector is scanned by shifts of 1, 2, 4 and more lanes;
 * otherwise a unit is a strip of lines, one per lane. */
#include "ops/axes.h"
#include "variants/simd/lanes.h"
#include "variants/simd/log_add_exp.h"
#include "variants/simd/widened.h"

#define STRIP_VECTORS 16

typedef struct scan {
    wn_lines lines;
    bool along_rows, exclusive, reverse;
} scan;

typedef vbits combiner(vbits a, vbits b);

/* Word i of a shuffle of a and b is word pick(i, argument) of the two. */
#define WORDS_4(pick, first, argument)                                                                                 \
    pick((first), argument), pick((first) + 1, argument), pick((first) + 2, argument), pick((first) + 3, argument)
#if LANES == 4
#define SHUFFLE(a, b, pick, x) __builtin_shufflevector(a, b, WORDS_4(pick, 0, x))
#elif LANES == 8
#define SHUFFLE(a, b, pick, x) __builtin_shufflevector(a, b, WORDS_4(pick, 0, x), WORDS_4(pick, 4, x))
#else
#define SHUFFLE(a, b, pick, x)                                                                                         \
    __builtin_shufflevector(a, b, WORDS_4(pick, 0, x), WORDS_4(pick, 4, x), WORDS_4(pick, 8, x), WORDS_4(pick, 12, x))
#endif

/* Moves b up by some words, and fills with the last of a; reverses, or repeats the last of, elements of some words. */
#define SHIFTED(i, words) ((i) + LANES - (words) % LANES)
#define REVERSED(i, words) ((i) ^ (LANES - (words)))
#define LAST(i, words) (LANES - (words) + (i) % (words))
#define BY_ELEMENT(size, a, b, pick) ((size) == 4 ? SHUFFLE(a, b, pick, 1) : SHUFFLE(a, b, pick, 2))

WN_INLINE vbits scan_vector(combiner *combine, int64_t size, vbits neutral, vbits x) {
    if (size == 4)
        x = combine(SHUFFLE(neutral, x, SHIFTED, 1), x);
    x = combine(SHUFFLE(neutral, x, SHIFTED, 2), x);
    if (LANES > 4)
        x = combine(SHUFFLE(neutral, x, SHIFTED, 4), x);
    return LANES > 8 ? combine(SHUFFLE(neutral, x, SHIFTED, 8), x) : x;
}

WN_INLINE void scan_row(combiner *combine, int64_t size, vbits neutral, const scan *p, const char *from, char *to) {
    const int64_t length = wn_dim(&p->lines.along, 0), lanes = LANES_BYTES / size;
    vbits carry = neutral;
    for (int64_t done = 0; done < length; done += lanes) {
        const int64_t count = wn_min(lanes, length - done), at = (p->reverse ? length - done - count : done) * size;
        vbits x = lanes_select(lanes_first(size, count), lanes_load_some(size, from + at, count), neutral);
        x = p->reverse ? BY_ELEMENT(size, x, x, REVERSED) : x;
        const vbits totals = combine(carry, scan_vector(combine, size, neutral, x));
        x = p->exclusive ? BY_ELEMENT(size, carry, totals, SHIFTED) : totals;
        carry = BY_ELEMENT(size, totals, totals, LAST);
        lanes_store_some(size, to + at, p->reverse ? BY_ELEMENT(size, x, x, REVERSED) : x, count);
    }
}

WN_INLINE void scan_strip(combiner *combine, int64_t size, vbits neutral, const scan *p, const char *from, char *to,
                          int64_t count) {
    const int64_t length = wn_dim(&p->lines.along, 0), lanes = LANES_BYTES / size;
    vbits totals[STRIP_VECTORS];
    for (int64_t done = 0; done < length; done++) {
        const int64_t row = p->reverse ? length - 1 - done : done;
        const char *x = from + row * p->lines.along.strides[0] * size;
        char *y = to + row * p->lines.output_along.strides[0] * size;
        for (int64_t v = 0; v * lanes < count; v++) {
            const vbits before = done ? totals[v] : neutral;
            totals[v] = combine(before, lanes_load_some(size, x + v * LANES_BYTES, count - v * lanes));
            lanes_store_some(size, y + v * LANES_BYTES, p->exclusive ? before : totals[v], count - v * lanes);
        }
    }
}

WN_INLINE wn_status scan_units(combiner *combine, int64_t size, vbits neutral, const wn_work *work, int64_t begin,
                               int64_t end) {
    const scan *p = work->params;
    const int64_t columns = p->along_rows ? 1 : wn_dim(&p->lines.across, -1);
    const int64_t strip = STRIP_VECTORS * LANES_BYTES / size, strips = wn_ceil_div(columns, strip);
    for (int64_t unit = begin; unit < end; unit++) {
        const int64_t first = unit % strips * strip, index = unit / strips * columns + first;
        const char *from = (const char *)work->buffers[0] + wn_offset_of(&p->lines.across, index) * size;
        char *to = (char *)work->buffers[1] + wn_offset_of(&p->lines.output_across, index) * size;
        if (p->along_rows)
            scan_row(combine, size, neutral, p, from, to);
        else
            scan_strip(combine, size, neutral, p, from, to, wn_min(strip, columns - first));
    }
    return WN_OK;
}

#define KERNEL(name, op, size)                                                                                         \
    WN_INLINE vbits name##_lanes(vbits a, vbits b) {                                                                   \
        return lanes_combine(op, size, a, b);                                                                          \
    }                                                                                                                  \
    static wn_status name(const wn_work *work, int64_t begin, int64_t end) {                                           \
        return scan_units(name##_lanes, size, lanes_neutral(op, size), work, begin, end);                              \
    }

KERNEL(add_4, LANES_ADD, 4)
KERNEL(add_8, LANES_ADD, 8)
KERNEL(mul_4, LANES_MUL, 4)
KERNEL(mul_8, LANES_MUL, 8)
KERNEL(add_f32, LANES_REAL_ADD, 4)
KERNEL(add_f64, LANES_REAL_ADD, 8)
KERNEL(mul_f32, LANES_REAL_MUL, 4)
KERNEL(mul_f64, LANES_REAL_MUL, 8)

static vbits add_exponents(vbits a, vbits b) {
    return (vbits)vec_log_add_exp((vec)a, (vec)b);
}

static wn_status log_sum_exp_f32(const wn_work *work, int64_t begin, int64_t end) {
    return scan_units(add_exponents, 4, (vbits)vf32_splat(-INFINITY), work, begin, end);
}

static wn_status log_sum_exp_f64(const wn_work *work, int64_t begin, int64_t end) {
    return scan_units(wn_log_add_exp_f64, 8, (vbits)((lanes_f64){0} - INFINITY), work, begin, end);
}

/* `cycles` is for combining two vectors. */
static wn_status add_scan(const wn_problem *problem, wn_plan_builder *plan, wn_step_function *run, double cycles) {
    if (wn_spaced_operands(problem))
        return wn_need_dense(plan, wn_spaced_operands(problem));
    const wn_operand *x = problem->inputs;
    const scan p = {wn_lines_of(problem), wn_axis_of(problem) == x->shape.rank - 1, problem->attributes[1].ints[0] != 0,
                    problem->attributes[2].ints[0] != 0};
    const int64_t columns = wn_dim(x, -1), rows = wn_elements(x) / columns, lines = wn_elements(&p.lines.across);
    const int64_t strips = wn_ceil_div(columns * (int64_t)wn_dtype_size(x->dtype), STRIP_VECTORS * LANES_BYTES);
    const double row_cycles = 5 + lanes_vector_count(x->dtype, columns) * cycles * (p.along_rows ? 4 : 1);
    return wn_add_step(plan, &(wn_step){.run = run,
                                        .units = p.along_rows ? lines : lines / columns * strips,
                                        WN_PARAMS(p),
                                        .buffers = {wn_input(plan, 0), wn_output(plan, 0)},
                                        .cycles = (double)rows * row_cycles});
}

static wn_status prepare_sum(const wn_problem *problem, const int *knobs, wn_plan_builder *plan) {
    (void)knobs;
    static wn_step_function *const kernels[2][2] = {{add_4, add_8}, {add_f32, add_f64}};
    const wn_dtype dtype = wn_problem_dtype(problem);
    return add_scan(problem, plan, kernels[wn_dtype_is_float(dtype)][wn_dtype_size(dtype) == 8], 2);
}

static wn_status prepare_product(const wn_problem *problem, const int *knobs, wn_plan_builder *plan) {
    (void)knobs;
    static wn_step_function *const kernels[2][2] = {{mul_4, mul_8}, {mul_f32, mul_f64}};
    const wn_dtype dtype = wn_problem_dtype(problem);
    return add_scan(problem, plan, kernels[wn_dtype_is_float(dtype)][wn_dtype_size(dtype) == 8], 3);
}

static wn_status prepare_log_sum_exp(const wn_problem *problem, const int *knobs, wn_plan_builder *plan) {
    (void)knobs;
    return wn_problem_dtype(problem) == WN_F32 ? add_scan(problem, plan, log_sum_exp_f32, 20)
                                               : add_scan(problem, plan, log_sum_exp_f64, 120);
}

SIMD_TYPED_VARIANT(cumulative_sum, "cumulative_sum", ~WN_DTYPES_HALF, .prepare = prepare_sum);
SIMD_TYPED_VARIANT(cumulative_product, "cumulative_product", ~WN_DTYPES_HALF, .prepare = prepare_product);
SIMD_TYPED_VARIANT(cumulative_log_sum_exp, "cumulative_log_sum_exp", ~WN_DTYPES_HALF, .prepare = prepare_log_sum_exp);
WIDENED_VARIANT(cumulative_sum);
WIDENED_VARIANT(cumulative_product);
WIDENED_VARIANT(cumulative_log_sum_exp);
