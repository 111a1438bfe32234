#include "variants/simd/kernels.h"

#include "variants/simd/recast.h"

#define TILE WN_LONGEST_RECAST

/* An operand goes from its own dtype to the kernel's, or back, and is rounded to `via` in between. */
typedef struct route {
    wn_dtype own, via, kernel;
} route;

typedef struct staging {
    wn_block_function *kernel, *relu;
    int count;
    route routes[WN_BLOCK_OPERANDS];
} staging;

typedef struct tile_buffer {
    _Alignas(WN_ALIGNMENT) int64_t elements[TILE];
} tile_buffer;

static bool is_direct(const route *r) {
    return r->own == r->kernel && r->via == r->kernel;
}

static char *element(void *data, wn_dtype dtype, int64_t index) {
    return (char *)data + index * (int64_t)wn_dtype_size(dtype);
}

static void recast_via(wn_dtype from, const void *source, wn_dtype via, wn_dtype to, void *target, int64_t count) {
    if (via == from || via == to) {
        wn_recast(from, source, to, target, count);
        return;
    }
    tile_buffer between;
    wn_recast(from, source, via, &between, count);
    wn_recast(via, &between, to, target, count);
}

/* Converts one of a tile's inputs into the buffer, and points the tile there. What is broadcast stays so. */
static void stage_input(const route *r, wn_block *tile, int operand, tile_buffer *buffer) {
    const int64_t row_step = tile->row_step[operand];
    const int64_t rows = row_step ? tile->rows : 1, columns = tile->step[operand] ? tile->columns : 1;
    const int64_t together = row_step == columns ? rows : 1;
    for (int64_t row = 0; row < rows; row += together)
        recast_via(r->own, element(tile->data[operand], r->own, row * row_step), r->via, r->kernel,
                   element(buffer, r->kernel, row * columns), together * columns);
    tile->data[operand] = buffer;
    tile->row_step[operand] = row_step ? columns : 0;
}

/* A narrow integer must wrap before its sign is known. */
static void activate(const staging *s, wn_block tile) {
    const route *r = &s->routes[0];
    if (r->via != r->kernel && !wn_dtype_is_float(r->via))
        recast_via(r->kernel, tile.data[0], r->via, r->kernel, tile.data[0], tile.rows * tile.columns);
    tile.data[1] = tile.data[0];
    tile.row_step[1] = tile.row_step[0];
    tile.step[1] = 1;
    s->relu(&tile);
}

static void run_tile(const staging *s, wn_block *tile) {
    tile_buffer buffers[WN_BLOCK_OPERANDS];
    for (int i = 1; i < s->count; i++)
        if (!is_direct(&s->routes[i]))
            stage_input(&s->routes[i], tile, i, &buffers[i]);

    const route *r = &s->routes[0];
    void *output = tile->data[0];
    const int64_t row_step = tile->row_step[0], together = row_step == tile->columns ? tile->rows : 1;
    if (!is_direct(r)) {
        tile->data[0] = buffers;
        tile->row_step[0] = tile->columns;
    }
    s->kernel(tile);
    if (s->relu)
        activate(s, *tile);
    for (int64_t row = 0; row < tile->rows && !is_direct(r); row += together)
        recast_via(r->kernel, element(buffers, r->kernel, row * tile->columns), r->via, r->own,
                   element(output, r->own, row * row_step), together * tile->columns);
}

static void run_tiles(const wn_block *block) {
    const staging *s = block->params;
    const int64_t rows = wn_max(TILE / block->columns, 1);
    for (int64_t row = 0; row < block->rows; row += rows) {
        for (int64_t column = 0; column < block->columns; column += TILE) {
            wn_block tile = *block;
            tile.rows = wn_min(rows, block->rows - row);
            tile.columns = wn_min(TILE, block->columns - column);
            for (int i = 0; i < s->count; i++)
                tile.data[i] =
                    element(block->data[i], s->routes[i].own, row * block->row_step[i] + column * block->step[i]);
            run_tile(s, &tile);
        }
    }
}

/* Rows of a few elements, as the coordinates of boxes are, would each take a partial vector. So a tile of them is
 * gathered into one long row, and the results are scattered back. All operands have elements of 4 bytes. */

#define MOST_SHORT_COLUMNS 4

WN_INLINE void copy_short_rows(int64_t columns, float *to, int64_t to_step, const float *from, int64_t from_step,
                               int64_t rows) {
#pragma GCC unroll 4
    for (int64_t row = 0; row < rows; row++)
        memcpy(to + row * to_step, from + row * from_step, (size_t)columns * sizeof *to);
}

static void move_short_rows(int64_t columns, float *to, int64_t to_step, const float *from, int64_t from_step,
                            int64_t rows) {
    if (columns == 2)
        copy_short_rows(2, to, to_step, from, from_step, rows);
    else if (columns == 3)
        copy_short_rows(3, to, to_step, from, from_step, rows);
    else
        copy_short_rows(4, to, to_step, from, from_step, rows);
}

static void run_short_rows(const wn_block *block) {
    const staging *s = block->params;
    const int64_t columns = block->columns, most = sizeof(tile_buffer) / sizeof(float) / MOST_SHORT_COLUMNS;
    for (int64_t row = 0; row < block->rows; row += most) {
        const int64_t rows = wn_min(most, block->rows - row);
        tile_buffer buffers[WN_BLOCK_OPERANDS];
        wn_block line = *block;
        line.rows = 1;
        line.columns = rows * columns;
        for (int i = 0; i < s->count; i++) {
            float *own = (float *)block->data[i] + row * block->row_step[i];
            const bool spaced = block->step[i] && block->row_step[i] != columns;
            line.data[i] = spaced ? (void *)&buffers[i] : own;
            if (spaced && i > 0)
                move_short_rows(columns, line.data[i], columns, own, block->row_step[i], rows);
        }
        s->kernel(&line);
        if (block->row_step[0] != columns)
            move_short_rows(columns, (float *)block->data[0] + row * block->row_step[0], block->row_step[0],
                            line.data[0], columns, rows);
    }
}

/* An input that is the same along a row must be one value for all. */
static bool has_short_rows(const wn_problem *problem) {
    const wn_operand *output = problem->outputs;
    bool suits = output->shape.rank > 1 && wn_dim(output, -1) > 1 &&
                 wn_dim(output, -1) <= wn_min(MOST_SHORT_COLUMNS, LANES / 2) && wn_dim(output, -2) >= LANES &&
                 wn_dtype_size(output->dtype) == sizeof(float);
    for (int i = 0; i < problem->input_count && suits; i++) {
        const wn_operand input = wn_broadcast(&problem->inputs[i], &output->shape);
        suits = wn_dtype_size(input.dtype) == sizeof(float) && (wn_stride(&input, -1) || !wn_stride(&input, -2));
    }
    return suits;
}

static const wn_kernel *kernel_for(const wn_kernels *kernels, wn_dtype compute) {
    switch (compute) {
    case WN_F32: return kernels->f32;
    case WN_F64: return kernels->f64;
    case WN_I32: return kernels->i32;
    case WN_I64: return kernels->i64;
    case WN_U64: return kernels->u64;
    default: return kernels->logical;
    }
}

NUMBER_KERNELS(relu);

wn_status wn_add_formula(const wn_problem *problem, wn_plan_builder *plan, const wn_formula *formula) {
    if (wn_irregular_operands(problem))
        return wn_need_dense(plan, wn_irregular_operands(problem));
    const wn_typing *typing = &formula->typing;
    const wn_kernel *kernel = kernel_for(formula->kernels, typing->compute);
    const wn_kernel *relu = wn_option(problem, "act") ? kernel_for(&relu_kernels, typing->compute) : NULL;
    const int64_t row_bytes = wn_dim(problem->outputs, -1) * (int64_t)wn_dtype_size(typing->compute);
    const double vectors = wn_vector_count(wn_ceil_div(row_bytes, sizeof(float)));
    wn_block_step step = {kernel->run, 2 + vectors * (kernel->cycles + (relu ? relu->cycles : 0))};
    memcpy(step.args, formula->args, sizeof step.args);
    memcpy(step.ints, formula->ints, sizeof step.ints);

    staging s = {kernel->run, relu ? relu->run : NULL, 1 + problem->input_count};
    bool staged = relu;
    for (int i = 0; i < s.count; i++) {
        route *r = &s.routes[i];
        *r = i ? (route){problem->inputs[i - 1].dtype, typing->inputs[i - 1], kernel->dtypes[i]}
               : (route){problem->outputs[0].dtype, typing->result, kernel->dtypes[0]};
        if (is_direct(r))
            continue;
        staged = true;
        step.row_cycles += 4;
        step.element_cycles += wn_recast_cycles(r->own, r->via) + wn_recast_cycles(r->via, r->kernel);
    }
    const bool short_rows = !staged && has_short_rows(problem);
    if (short_rows)
        step.row_cycles = 0.6 * s.count + kernel->cycles * (double)wn_dim(problem->outputs, -1) / LANES;
    if (staged || short_rows) {
        step.kernel = staged ? run_tiles : run_short_rows;
        step.params = &s;
        step.params_size = sizeof s;
    }
    return wn_add_block_step(problem, plan, &step);
}
