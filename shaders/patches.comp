#version 450
// Between an image and the matrix of its patches, which has a row for each pixel, and in that the channels of each tap.
// A convolution unfolds its source into one. A transposed convolution adds up those that overlap, and finishes.

#define ARGUMENTS image_arguments
#include "launch.glsl"
#include "window.glsl"
#include "ending.glsl"

INPUT(1, x)

void run() {
    if (item() >= given.window.items)
        return;
    const cell own = cell_of(item(), 1);
    const ivec4 at = offsets_at(own.image, own.position, own.channel);
    vec4 sums = vec4(0.0);
    for (int tap = 0; tap < TAPS; tap++) {
        const ivec2 source = source_of(own.position, tap_at(tap));
        const int from = offsets_at(own.image, source, own.channel).x, in_row = tap * given.window.channels;
        const uvec4 bits =
            x_get4(from + (TRANSPOSED != 0 ? in_row : 0), given.window.along.x, is_inside(source) ? own.count : 0);
        if (TRANSPOSED != 0)
            sums += FLOAT(bits);
        else
            y_put4(at.z + in_row, 1, own.count, bits);
    }
    if (TRANSPOSED != 0)
        finish(sums, at.zw, given.window.along.zw, own.channel, own.count);
}
