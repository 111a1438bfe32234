/* The reference of copy, and its plain fast form. */
#include <string.h>

#include "ops/elementwise.h"
#include "variants/portable/movement.h"

static wn_status copy_each(const wn_work *work, int64_t begin, int64_t end) {
    const wn_problem *problem = work->params;
    for (int64_t i = begin; i < end; i++)
        wn_move_element(work->buffers[1], wn_offset_of(problem->outputs, i), work->buffers[0],
                        wn_offset_of(problem->inputs, i), wn_dtype_size(problem->inputs[0].dtype));
    return WN_OK;
}

static wn_status prepare_copy(const wn_problem *problem, const int *knobs, wn_plan_builder *plan) {
    (void)knobs;
    return wn_add_reference(problem, plan, copy_each, wn_elements(problem->outputs), 0, NULL);
}

REFERENCE_VARIANT(copy, prepare_copy);

/* Short rows are walked down their columns, a strip at a time, so that the inner loop is long either way. */
#define SHORT_ROW 8
#define STRIP 128

#define COPY_BLOCK(name, type)                                                                                         \
    static inline void name##_run(type to[], int64_t to_step, const type from[], int64_t from_step, int64_t count) {   \
        for (int64_t i = 0; i < count; i++)                                                                            \
            memcpy(&to[i * to_step], &from[i * from_step], sizeof to[0]);                                              \
    }                                                                                                                  \
    static void name(const wn_block *b) {                                                                              \
        const int64_t strip = b->columns < SHORT_ROW ? STRIP : 1;                                                      \
        for (int64_t row = 0; row < b->rows; row += strip) {                                                           \
            typedef type element;                                                                                      \
            element *to = (element *)b->data[0] + row * b->row_step[0];                                                \
            const element *from = (const element *)b->data[1] + row * b->row_step[1];                                  \
            if (strip > 1)                                                                                             \
                for (int64_t i = 0; i < b->columns; i++)                                                               \
                    name##_run(to + i * b->step[0], b->row_step[0], from + i * b->step[1], b->row_step[1],             \
                               wn_min(strip, b->rows - row));                                                          \
            else if (b->step[0] == 1 && b->step[1] == 1)                                                               \
                memcpy(to, from, (size_t)b->columns * sizeof *to);                                                     \
            else                                                                                                       \
                name##_run(to, b->step[0], from, b->step[1], b->columns);                                              \
        }                                                                                                              \
    }

COPY_BLOCK(copy_1, uint8_t)
COPY_BLOCK(copy_2, uint16_t)
COPY_BLOCK(copy_4, uint32_t)
COPY_BLOCK(copy_8, uint64_t)

static wn_status prepare_copy_blocks(const wn_problem *problem, const int *knobs, wn_plan_builder *plan) {
    (void)knobs;
    static wn_block_function *const kernels[] = {[1] = copy_1, [2] = copy_2, [4] = copy_4, [8] = copy_8};
    const size_t size = wn_dtype_size(problem->inputs[0].dtype);
    if (wn_dim(problem->outputs, -1) < SHORT_ROW)
        return wn_add_blocks(problem, plan, kernels[size], 0, 1.2);
    return wn_add_blocks(problem, plan, kernels[size], 20, wn_spaced_operands(problem) ? 2 : 0.06 * (double)size);
}

PORTABLE_VARIANT(copy_blocks, "copy", .numerics = WN_NUMERICS_REPRODUCIBLE, .takes_strides = true,
                 .prepare = prepare_copy_blocks);
