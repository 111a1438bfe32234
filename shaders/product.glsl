// Matrix products and convolutions as one: a row is an output pixel, and the depth runs over taps and quads of
// channels.

#define ARGUMENTS product_arguments
#include "launch.glsl"
#include "walk.glsl"
#include "window.glsl"
#include "ending.glsl"

INPUT(1, a)
INPUT(2, b)
CONSTANT(OWN_CONSTANT, WINDOWED); // or else rows lie evenly in every operand, and there is no padding

struct row {
    int start; // in a: of its image, or of the row itself
    ivec2 position;
    bool exists;
};

// A place in the depth.
struct stage {
    ivec2 tap;
    int channel;
};

row row_at(ivec4 batch, int index) {
    if (WINDOWED == 0)
        return row(batch.x + index * given.window.across.x, ivec2(0), index < given.rows);
    const bool exists = index < given.rows;
    const int across = peel(index, given.window.out_width), down = peel(index, given.window.out_height);
    return row(batch.x + index * given.window.image.x, ivec2(down, across), exists);
}

int quads_per_tap() {
    return CEIL_DIV(given.window.channels, 4);
}

// Past the depth, it has no channels.
stage stage_at(int quad) {
    if (TAPS == 1)
        return stage(ivec2(0), 4 * quad);
    const int channel = 4 * peel(quad, quads_per_tap());
    return stage(tap_at(quad), quad < TAPS ? channel : given.window.channels);
}

// Where a row's channels start under a tap, and how many it has there.
ivec2 run_of(row own, ivec2 tap) {
    if (WINDOWED == 0)
        return ivec2(own.start, own.exists ? given.window.channels : 0);
    const ivec2 source = source_of(own.position, tap);
    return ivec2(own.start + offsets_at(0, source, 0).x, own.exists && is_inside(source) ? given.window.channels : 0);
}

uvec4 from_a(ivec2 run, int channel) {
    return a_get4(run.x + channel * given.window.along.x, given.window.along.x, run.y - channel);
}

// Four columns for one channel.
uvec4 from_b(ivec4 batch, ivec2 tap, int channel, int column) {
    return b_get4(batch.y + offsets_at(column, tap, channel).y, given.window.image.y,
                  channel < given.window.channels ? given.columns - column : 0);
}

void finish_row(vec4 sums, ivec4 batch, int batch_index, int index, int column) {
    const int count = index < given.rows ? given.columns - column : 0;
    ivec2 position = ivec2(0, index);
    if (WINDOWED != 0) {
        position.y = peel(index, given.window.out_width);
        position.x = peel(index, given.window.out_height);
    }
    finish(sums, batch.zw + offsets_at(WINDOWED != 0 ? index : 0, position, column).zw, given.window.along.zw,
           batch_index * given.bias_batch_step + column, count);
}
