/* range and one_hot. */
#include "ops/axes.h"
#include "variants/simd/lanes.h"
#include "variants/simd/widened.h"

/* Elements, or for one_hot indices, in a unit. */
#define PIECE 256

/* range */

/* In f64, which counts exactly however long the range is. */
static void fill_floats(wn_dtype dtype, const wn_work *work, int64_t first, int64_t end) {
    const double start = wn_load_float(dtype, work->buffers[0], 0), delta = wn_load_float(dtype, work->buffers[1], 0);
    lanes_f64 steps = {0};
    WN_FOR_UNROLLED (lane, LANES / 2)
        steps[lane] = (double)(first + lane);
    for (int64_t i = first; i < end; i += LANES / 2, steps += 0.5 * LANES) {
        const lanes_f64 values = start + steps * delta;
        const lanes_half_f32 rounded = __builtin_convertvector(values, lanes_half_f32);
        if (dtype == WN_F64)
            lanes_store_some(8, (double *)work->buffers[2] + i, (vbits)values, end - i);
        else if (i + LANES / 2 <= end)
            memcpy((float *)work->buffers[2] + i, &rounded, sizeof rounded);
        else
            memcpy((float *)work->buffers[2] + i, &rounded, (size_t)(end - i) * sizeof(float));
    }
}

WN_INLINE void fill_integers(int64_t size, wn_dtype dtype, const wn_work *work, int64_t first, int64_t end) {
    const uint64_t start = (uint64_t)wn_load_int(dtype, work->buffers[0], 0);
    const uint64_t delta = (uint64_t)wn_load_int(dtype, work->buffers[1], 0);
    const int64_t lanes = LANES_BYTES / size;
    char leading[LANES_BYTES];
    for (int64_t lane = 0; lane < lanes; lane++)
        wn_store_int(dtype, leading, lane, (int64_t)(start + (uint64_t)(first + lane) * delta));
    vbits values = lanes_load(leading);
    for (int64_t i = first; i < end; i += lanes) {
        lanes_store_some(size, (char *)work->buffers[2] + i * size, values, end - i);
        values = lanes_combine(LANES_ADD, size, values, lanes_splat(size, (int64_t)((uint64_t)lanes * delta)));
    }
}

static wn_status run_range(const wn_work *work, int64_t begin, int64_t end) {
    const wn_operand *output = work->params;
    end = wn_min(end * PIECE, wn_dim(output, 0));
    if (wn_dtype_is_float(output->dtype))
        fill_floats(output->dtype, work, begin * PIECE, end);
    else
        LANES_BY_SIZE(wn_dtype_size(output->dtype), fill_integers, output->dtype, work, begin * PIECE, end);
    return WN_OK;
}

static wn_status prepare_range(const wn_problem *problem, const int *knobs, wn_plan_builder *plan) {
    (void)knobs;
    const wn_operand *output = problem->outputs;
    if (!wn_is_dense(output))
        return wn_need_dense(plan, WN_OUTPUT_BIT(0));
    return wn_add_step(plan, &(wn_step){.run = run_range,
                                        .units = wn_ceil_div(wn_dim(output, 0), PIECE),
                                        WN_PARAMS(*output),
                                        .buffers = {wn_input(plan, 0), wn_input(plan, 1), wn_output(plan, 0)},
                                        .cycles = 2 * lanes_vector_count(WN_F64, wn_dim(output, 0))});
}

SIMD_TYPED_VARIANT(range, "range", ~WN_DTYPES_HALF, .prepare = prepare_range);
WIDENED_VARIANT(range);

/* one_hot, as [outer,inner] to [outer,depth,inner]. A unit fills the columns of some neighbouring indices, and then
 * sets one element in each. */

typedef struct spread {
    wn_dtype index_dtype;
    int64_t size, depth, inner;
    bool wrap;
} spread;

WN_INLINE void spread_units(int64_t size, const wn_work *work, int64_t begin, int64_t end) {
    const spread *p = work->params;
    const vbits off = lanes_repeated(size, work->buffers[2]);
    const int64_t pieces = wn_ceil_div(p->inner, PIECE);
    for (int64_t unit = begin; unit < end; unit++) {
        const int64_t outer = unit / pieces, first = unit % pieces * PIECE, count = wn_min(PIECE, p->inner - first);
        char *to = (char *)work->buffers[3] + (outer * p->depth * p->inner + first) * size;
        const int64_t joined = pieces == 1 ? p->depth : 1;
        for (int64_t row = 0; row < p->depth; row += joined)
            lanes_write_row(to + row * p->inner * size, (const char *)&off, 0, joined * count * size);
        for (int64_t i = 0; i < count; i++) {
            int64_t index = wn_load_int(p->index_dtype, work->buffers[0], outer * p->inner + first + i);
            index += index < 0 && p->wrap ? p->depth : 0;
            if (index >= 0 && index < p->depth)
                memcpy(to + (index * p->inner + i) * size, work->buffers[1], (size_t)size);
        }
    }
}

static wn_status run_one_hot(const wn_work *work, int64_t begin, int64_t end) {
    LANES_BY_SIZE(((const spread *)work->params)->size, spread_units, work, begin, end);
    return WN_OK;
}

static wn_status prepare_one_hot(const wn_problem *problem, const int *knobs, wn_plan_builder *plan) {
    (void)knobs;
    const wn_operand *indices = problem->inputs, *output = problem->outputs;
    if (!wn_is_dense(indices) || !wn_is_dense(output))
        return wn_need_dense(plan, WN_INPUT_BIT(0) | WN_OUTPUT_BIT(0));
    const wn_operand after = wn_selected_dims(indices, ~0U << wn_axis_of(problem));
    const spread p = {indices->dtype, (int64_t)wn_dtype_size(output->dtype), problem->attributes[1].ints[0],
                      wn_elements(&after), problem->attributes[2].ints[0] != 0};
    return wn_add_step(
        plan, &(wn_step){.run = run_one_hot,
                         .units = wn_elements(indices) / p.inner * wn_ceil_div(p.inner, PIECE),
                         WN_PARAMS(p),
                         .buffers = {wn_input(plan, 0), wn_input(plan, 1), wn_input(plan, 2), wn_output(plan, 0)},
                         .cycles = 15 * (double)wn_elements(indices) +
                                   lanes_vector_count(output->dtype, wn_elements(output))});
}

SIMD_TYPED_VARIANT(one_hot, "one_hot", 0, .prepare = prepare_one_hot);
