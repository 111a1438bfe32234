/* The references of the Fourier transforms: the sums as they are defined, first down the columns and then along the
 * row. A unit is a piece of a row of the outputs, so that a check can sample even one long signal. */
#include <math.h>

#include "variants/portable/portable.h"

typedef struct complex_number {
    double real, imaginary;
} complex_number;

static void add_product(complex_number *sum, complex_number a, complex_number b) {
    sum->real += a.real * b.real - a.imaginary * b.imaginary;
    sum->imaginary += a.real * b.imaginary + a.imaginary * b.real;
}

static void fill_roots(complex_number *roots, int64_t count, bool inverse) {
    for (int64_t i = 0; i < count; i++) {
        const double angle = (inverse ? 2 : -2) * WN_PI * (double)i / (double)count;
        roots[i] = (complex_number){cos(angle), sin(angle)};
    }
}

/* Adds a row of the input, turned by one root, to the line. */
static void add_row(const wn_problem *problem, const wn_work *work, int64_t row, complex_number root,
                    complex_number *line) {
    const wn_operand *in = problem->inputs;
    const int64_t starts[] = {wn_outer_offset(&in[0], 2, row),
                              wn_is_present(&in[1]) ? wn_outer_offset(&in[1], 2, row) : 0};
    for (int64_t x = 0; x < wn_dim(in, 2); x++) {
        double parts[2] = {0};
        for (int i = 0; i < 2 && wn_is_present(&in[i]); i++)
            parts[i] = wn_load_float(in[i].dtype, work->buffers[i], starts[i] + x * in[i].strides[2]);
        add_product(&line[x], (complex_number){parts[0], parts[1]}, root);
    }
}

/* A piece is worth its row's pass down the columns. */
static int64_t pieces_per_row(const wn_problem *problem) {
    return wn_ceil_div(wn_dim(problem->outputs, 2), wn_max(wn_dim(problem->inputs, 1), 8));
}

/* Where a piece starts, in proportion. */
static int64_t column_of(int64_t piece, int64_t pieces, int64_t columns) {
    return (int64_t)((double)piece / (double)pieces * (double)columns);
}

static wn_status run_pieces(const wn_work *work, int64_t begin, int64_t end) {
    const wn_problem *problem = &((const wn_reference *)work->params)->problem;
    const int64_t height = wn_dim(problem->inputs, 1), width = wn_dim(problem->inputs, 2);
    const int64_t kept = wn_dim(problem->outputs, 2), pieces = pieces_per_row(problem);
    complex_number *line = work->scratch, *along = line + width, *down = along + width;
    fill_roots(along, width, problem->attributes[0].ints[0]);
    fill_roots(down, height, problem->attributes[0].ints[0]);
    for (int64_t row = begin / pieces; row * pieces < end; row++) {
        for (int64_t x = 0; x < width; x++)
            line[x] = (complex_number){0};
        for (int64_t y = 0, turn = 0; y < height; y++, turn = (turn + row) % height)
            add_row(problem, work, row / height * height + y, down[turn], line);
        const int64_t last = column_of(wn_min(end - row * pieces, pieces), pieces, kept);
        for (int64_t column = column_of(wn_max(begin - row * pieces, 0), pieces, kept); column < last; column++) {
            complex_number sum = {0};
            for (int64_t x = 0, turn = 0; x < width; x++, turn += turn < width - column ? column : column - width)
                add_product(&sum, line[x], along[turn]);
            for (int i = 0; i < 2; i++)
                wn_store_float(problem->outputs[i].dtype, work->buffers[problem->input_count + i],
                               wn_offset_of(&problem->outputs[i], row * kept + column), i ? sum.imaginary : sum.real);
        }
    }
    return WN_OK;
}

static wn_status prepare(const wn_problem *problem, const int *knobs, wn_plan_builder *plan) {
    (void)knobs;
    const int64_t height = wn_dim(problem->inputs, 1), width = wn_dim(problem->inputs, 2);
    return wn_add_reference_with(
        problem, plan, run_pieces, wn_dim(problem->inputs, 0) * height * pieces_per_row(problem),
        (double)(8 + height + width), NULL, (size_t)(2 * width + height) * sizeof(complex_number));
}

REFERENCE_VARIANT(fft2d, prepare);
REFERENCE_VARIANT(rfft2d, prepare);
