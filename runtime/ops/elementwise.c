#include "ops/elementwise.h"

#include <float.h>
#include <math.h>

#include "ops/testing.h"

/* Shapes */

wn_status wn_infer_broadcast(wn_problem *problem, wn_dtype dtype, wn_error *error) {
    wn_shape shape = problem->inputs[0].shape;
    for (int i = 1; i < problem->input_count; i++) {
        if (wn_broadcast_shapes(&shape, &problem->inputs[i].shape, &shape))
            continue;
        char shapes[400];
        wn_text text = wn_text_over(shapes, sizeof shapes);
        wn_print_shape(&text, &shape);
        wn_print(&text, " and ");
        wn_print_shape(&text, &problem->inputs[i].shape);
        return wn_fail(error, WN_ERROR_ARGUMENT, "the shapes %s do not broadcast", shapes);
    }
    problem->outputs[0] = wn_dense(dtype, shape.rank, shape.dims);
    return WN_OK;
}

wn_status wn_infer_elementwise(wn_problem *problem, wn_error *error) {
    return wn_infer_broadcast(problem, wn_problem_dtype(problem), error);
}

void wn_simplify_elementwise(wn_problem *problem) {
    wn_operand *output = &problem->outputs[0], *operands[WN_BLOCK_OPERANDS] = {output};
    for (int i = 0; i < problem->input_count; i++) {
        problem->inputs[i] = wn_broadcast(&problem->inputs[i], &output->shape);
        operands[1 + i] = &problem->inputs[i];
    }
    wn_merge_dims(operands, 1 + problem->input_count, 0);
    wn_shrink_broadcasts(operands + 1, problem->input_count, output->shape.rank);
}

void wn_elementwise_problem(wn_problem *problem, wn_dtype dtype, wn_random *random) {
    const wn_operand full = wn_random_operand(random, dtype, 0, 4, 150);
    for (int i = 0; i < problem->input_count; i++) {
        wn_shape shape = full.shape;
        const bool broadcast = problem->input_count > 1 && wn_one_in(random, 2);
        for (int axis = 0; axis < shape.rank; axis++)
            shape.dims[axis] = broadcast && wn_one_in(random, 2) ? 1 : shape.dims[axis];
        const int dropped = broadcast && wn_one_in(random, 3) ? (int)wn_random_int(random, 0, shape.rank) : 0;
        const bool is_condition = problem->op->inputs[i].dtypes == WN_DTYPES_BOOL;
        problem->inputs[i] = wn_dense(is_condition ? WN_BOOL : dtype, shape.rank - dropped, shape.dims + dropped);
    }
    for (int i = 0; i < WN_MAX_ATTRIBUTES && problem->op->attributes[i].name; i++) {
        const wn_attribute *attribute = &problem->op->attributes[i];
        if (attribute->kind == WN_ATTRIBUTE_FLOATS)
            problem->attributes[i].floats[0] = (float)wn_random_float(random, 2 * i - 2, 2 * i + 1);
        for (int word = 1; attribute->words && attribute->words[word]; word++)
            problem->attributes[i].ints[0] = wn_one_in(random, word + 1) ? word : problem->attributes[i].ints[0];
    }
}

/* Inputs */

static double extreme_float(wn_random *random) {
    static const double special[] = {0, 1, 0.5, INFINITY, NAN, FLT_MAX, FLT_MIN, 0x1p-140, 88.5, 89, 104, 0x1p23 + 1};
    const double sign = wn_one_in(random, 2) ? -1 : 1;
    switch (wn_random_int(random, 0, 3)) {
    case 0: return sign * special[wn_random_int(random, 0, WN_COUNT(special) - 1)];
    case 1: return ldexp(wn_random_term(random), (int)wn_random_int(random, -125, 127));
    default: return ldexp(wn_random_term(random), (int)wn_random_int(random, -12, 7));
    }
}

/* Stored by wrapping, so the shifted 1 is the dtype's lowest value, and one less is its highest. */
static int64_t extreme_int(wn_dtype dtype, wn_random *random) {
    const uint64_t lowest = UINT64_C(1) << (8 * wn_dtype_size(dtype) - 1);
    const uint64_t values[] = {lowest, lowest - 1, UINT64_MAX, 0, wn_random_bits(random), wn_random_bits(random)};
    return (int64_t)values[wn_random_int(random, 0, WN_COUNT(values) - 1)];
}

static void fill(const wn_operand *operand, wn_round round, bool positive, wn_random *random, void *data) {
    const int64_t count = wn_elements(operand), sign = round == WN_ROUND_TURNED ? -1 : 1;
    for (int64_t i = 0; i < count; i++) {
        if (operand->dtype == WN_BOOL) {
            wn_store_int(WN_BOOL, data, i, wn_one_in(random, 2) == (sign > 0));
        } else if (!wn_dtype_is_float(operand->dtype)) {
            wn_store_int(operand->dtype, data, i,
                         round == WN_ROUND_EXTREME ? extreme_int(operand->dtype, random)
                                                   : sign * wn_random_int(random, -9, 9));
        } else if (round == WN_ROUND_EXTREME) {
            wn_store_float(operand->dtype, data, i, extreme_float(random));
        } else {
            const double value =
                wn_one_in(random, 4) ? (double)wn_random_int(random, -3, 3) : wn_random_float(random, -4, 4);
            wn_store_float(operand->dtype, data, i, (double)sign * (positive ? fabs(value) + 0.125 : value));
        }
    }
}

void wn_elementwise_input(const wn_problem *problem, int input, wn_round round, wn_random *random, void *data) {
    fill(&problem->inputs[input], round, false, random, data);
}

void wn_positive_input(const wn_problem *problem, int input, wn_round round, wn_random *random, void *data) {
    fill(&problem->inputs[input], round, input == 0, random, data);
}

/* The driver. A unit is a row; where there is only one, it is a piece of that. */

#define PIECE 256

typedef struct blocks {
    wn_block_function *kernel;
    int count;
    wn_operand operands[WN_BLOCK_OPERANDS];
    int64_t sizes[WN_BLOCK_OPERANDS];
    wn_block plane; /* the last two dimensions, without addresses */
} blocks;

static wn_status run_pieces(const wn_work *work, int64_t begin, int64_t end) {
    const blocks *p = work->params;
    wn_block block = p->plane;
    block.columns = wn_min(end * PIECE, p->plane.columns) - begin * PIECE;
    for (int i = 0; i < p->count; i++)
        block.data[i] = (char *)work->buffers[i] + begin * PIECE * block.step[i] * p->sizes[i];
    p->kernel(&block);
    return WN_OK;
}

static wn_status run_rows(const wn_work *work, int64_t begin, int64_t end) {
    const blocks *p = work->params;
    wn_block block = p->plane;
    for (int64_t row = begin; row < end; row += block.rows) {
        block.rows = wn_min(p->plane.rows - row % p->plane.rows, end - row);
        for (int i = 0; i < p->count; i++)
            block.data[i] = (char *)work->buffers[i] +
                            wn_outer_offset(&p->operands[i], p->operands[i].shape.rank - 1, row) * p->sizes[i];
        p->kernel(&block);
    }
    return WN_OK;
}

void wn_elementwise_args(const wn_problem *problem, float args[2]) {
    for (int i = 0; i < 2; i++)
        args[i] = problem->op->attributes[i].kind == WN_ATTRIBUTE_FLOATS ? problem->attributes[i].floats[0] : 0;
}

unsigned wn_irregular_operands(const wn_problem *problem) {
    unsigned repeated = 0;
    bool one_varies = false;
    for (int i = 0; i < problem->input_count; i++) {
        repeated |= wn_stride(&problem->inputs[i], -1) == 0 ? WN_INPUT_BIT(i) : 0;
        one_varies |= wn_stride(&problem->inputs[i], -1) != 0 && wn_dim(&problem->inputs[i], -1) > 1;
    }
    return wn_spaced_operands(problem) & ~(one_varies ? repeated : 0);
}

wn_status wn_add_blocks(const wn_problem *problem, wn_plan_builder *plan, wn_block_function *kernel, double row_cycles,
                        double element_cycles) {
    const wn_operand *output = &problem->outputs[0];
    const bool one_row = output->shape.rank == 1;
    blocks p = {.kernel = kernel,
                .count = 1 + problem->input_count,
                .plane = {.rows = one_row ? 1 : wn_dim(output, -2), .columns = wn_dim(output, -1)}};
    const int64_t rows = wn_elements(output) / p.plane.columns;
    wn_step step = {.run = one_row ? run_pieces : run_rows,
                    .units = one_row ? wn_ceil_div(p.plane.columns, PIECE) : rows,
                    WN_PARAMS(p),
                    .cycles = (double)rows * (row_cycles + element_cycles * (double)p.plane.columns)};
    wn_elementwise_args(problem, p.plane.args);
    for (int i = 0; i < p.count; i++) {
        p.operands[i] = i ? wn_broadcast(&problem->inputs[i - 1], &output->shape) : *output;
        p.sizes[i] = (int64_t)wn_dtype_size(p.operands[i].dtype);
        p.plane.step[i] = wn_stride(&p.operands[i], -1);
        p.plane.row_step[i] = one_row ? 0 : wn_stride(&p.operands[i], -2);
        step.buffers[i] = i ? wn_input(plan, i - 1) : wn_output(plan, 0);
    }
    return wn_add_step(plan, &step);
}
