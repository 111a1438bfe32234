#version 450
// Dense rows times packed weights. A team takes COLUMNS outputs of one row, and its lanes neighbouring chunks.

#define ARGUMENTS quantised_arguments
#include "launch.glsl"
#include "team.glsl"
#include "ending.glsl"
#include "codes.glsl"

INPUT(1, x)
CONSTANT(OWN_CONSTANT + 2, COLUMNS);
CONSTANT(OWN_CONSTANT + 3, GRAIN); // 32, 4 or 1: so many neighbouring weights always share their factors

float dot_with(vec4 inputs[8], float total, int column, int index) {
    const chunk own = chunk_at(column, index);
    float sum = 0.0;
    UNROLLED (quad, 8) {
        vec4 weights = vec4(codes_in(own, quad));
        vec2 factors;
        UNROLLED (j, GRAIN < 32 ? 4 : 0) {
            if (j % GRAIN == 0)
                factors = factors_at(column, 32 * index + 4 * quad + j);
            weights[j] = weights[j] * factors.x + factors.y;
        }
        sum += dot(inputs[quad], weights);
    }
    if (GRAIN < 32)
        return sum;
    const vec2 factors = factors_at(column, 32 * index);
    return sum * factors.x + (PRESENT(offsets) ? total * factors.y : 0.0);
}

void run() {
    int first = team();
    const int row = peel(first, given.rows);
    first *= COLUMNS;
    const int count = min(given.columns - first, COLUMNS);
    vec4 sums = vec4(0.0);
    for (int index = lane(); count > 0 && index < chunks_per_column(); index += LANES) {
        vec4 inputs[8], totals = vec4(0.0);
        UNROLLED (quad, 8) {
            const int k = 32 * index + 4 * quad;
            totals += inputs[quad] = LOAD4(x, row * given.depth + k, 1, given.depth - k);
        }
        UNROLLED (j, COLUMNS)
            sums[j] += dot_with(inputs, dot(totals, vec4(1.0)), min(first + j, given.columns - 1), index);
    }
    sums = team_sums(sums);
    if (lane() == 0)
        finish(sums, ivec2(row * given.columns + first), ivec2(1), first, count);
}
