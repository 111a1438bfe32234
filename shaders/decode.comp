#version 450
// Unpacks weights into a matrix [depth][row_step] for a product: as floats, or as codes of one byte. A thread takes a
// chunk of four columns.

#define ARGUMENTS quantised_arguments
#include "launch.glsl"
#include "codes.glsl"

OUTPUT(0, y)

void run() {
    int index = item();
    const int first = 4 * peel(index, given.row_step / 4);
    if (index >= chunks_per_column())
        return;
    const ivec4 columns = min(first + ivec4(0, 1, 2, 3), given.columns - 1);
    chunk chunks[4];
    UNROLLED (j, 4)
        chunks[j] = chunk_at(columns[j], index);
    vec2 factors[4];
    for (int i = 0, k = 32 * index; i < 32 && k < given.depth; i++, k++) {
        ivec4 own;
        vec4 values;
        UNROLLED (j, 4) {
            if (IS_FLOAT(y) && (i == 0 || uint(k) % uint(given.block) == 0u))
                factors[j] = factors_at(columns[j], k);
            own[j] = codes_in(chunks[j], i / 4)[i % 4];
            values[j] = float(own[j]) * factors[j].x + factors[j].y;
        }
        y_put4(k * given.row_step + first, 1, 4, IS_FLOAT(y) ? bits_of(y_kind, values) : uvec4(own));
    }
}
