#version 450
// For few outputs: a team shares the depth of four columns of one row.

#include "product.glsl"
#include "team.glsl"

void run() {
    int index = team();
    const int quads = index < given.window.items ? TAPS * quads_per_tap() : 0;
    const int column = 4 * peel(index, CEIL_DIV(given.columns, 4)), row_index = peel(index, given.rows);
    const ivec4 batch = offsets_of(index);
    const row own = row_at(batch, row_index);
    vec4 sums = vec4(0.0);
    for (int quad = lane(); quad < quads; quad += LANES) {
        const stage deep = stage_at(quad);
        const vec4 left = floats_of(a_kind, from_a(run_of(own, deep.tap), deep.channel));
        UNROLLED (k, 4)
            sums += left[k] * floats_of(b_kind, from_b(batch, deep.tap, deep.channel + k, column));
    }
    sums = team_sums(sums);
    if (lane() == 0 && quads > 0)
        finish_row(sums, batch, index, row_index, column);
}
