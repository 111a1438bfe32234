#version 450
// From sums of products of codes to floats. With x = a * sx + ox and w = b * sw + ow, the sum of x * w is
// sw * (sx * sum(a * b) + ox * sum(b)) + ow * (sx * sum(a) + ox * depth).

#define ARGUMENTS quantised_arguments
#include "launch.glsl"
#include "ending.glsl"

INPUT(1, products)
INPUT(2, column_sums)
INPUT(5, scales)
INPUT(6, offsets)
INPUT(7, of_rows) // the scales of all rows, their offsets, and the sums of their codes

void run() {
    int row = item();
    const int column = 4 * peel(row, CEIL_DIV(given.columns, 4)), count = given.columns - column;
    if (row >= given.rows)
        return;
    const float scale = LOAD(of_rows, row), offset = LOAD(of_rows, given.rows + row);
    const vec4 own = vec4(ivec4(products_get4(row * given.row_step + column, 1, count)));
    vec4 sums = LOAD4(scales, column, 1, count) * (scale * own + offset * LOAD4(column_sums, column, 1, count));
    if (PRESENT(offsets))
        sums += LOAD4(offsets, column, 1, count) *
                (scale * float(int(of_rows_get(2 * given.rows + row))) + offset * float(given.depth));
    finish(sums, ivec2(row * given.columns + column), ivec2(1), column, count);
}
