#version 450
// Winograd's transforms for 3x3 windows, at the points of ops/winograd.h: of the input's tiles into a matrix for each
// point, or with RESTORES of their products into the output. A thread has one channel of one tile.

#define ARGUMENTS winograd_arguments
#include "launch.glsl"
#include "window.glsl"
#include "ending.glsl"

INPUT(1, x)
CONSTANT(OWN_CONSTANT, TILE);
CONSTANT(OWN_CONSTANT + 1, RESTORES);
const int SPAN = TILE + 2, PAIRS = TILE / 2;

float values[SPAN * SPAN];

// Both work on the line of `values` that starts at `first`.

void transform(int first, int step) {
    float d[SPAN];
    UNROLLED (i, SPAN)
        d[i] = values[first + i * step];
    vec2 ends = vec2(d[SPAN - 2], d[SPAN - 1]);
    UNROLLED (i, PAIRS)
        ends += given.all_pairs[i] * vec2(d[2 * i], d[2 * i + 1]);
    values[first] = ends.x;
    values[first + (SPAN - 1) * step] = ends.y;
    UNROLLED (pair, PAIRS) {
        vec2 parts = vec2(d[SPAN - 3], d[SPAN - 2]);
        UNROLLED (i, PAIRS - 1)
            parts += given.other_pairs[pair][i] * vec2(d[2 * i + 1], d[2 * i + 2]);
        values[first + (2 * pair + 1) * step] = parts.y + given.points[pair] * parts.x;
        values[first + (2 * pair + 2) * step] = parts.y - given.points[pair] * parts.x;
    }
}

void restore(int first, int step) {
    float m[SPAN];
    UNROLLED (i, SPAN)
        m[i] = values[first + i * step];
    vec4 powers = vec4(1.0);
    UNROLLED (j, TILE) {
        float sum = j == 0 ? m[0] : j == TILE - 1 ? m[SPAN - 1] : 0.0;
        UNROLLED (pair, PAIRS)
            sum += powers[pair] * (j % 2 != 0 ? m[2 * pair + 1] - m[2 * pair + 2] : m[2 * pair + 1] + m[2 * pair + 2]);
        powers *= given.points;
        values[first + j * step] = sum;
    }
}

void run() {
    int image = item();
    if (image >= given.window.items)
        return;
    const int channel = peel(image, given.window.channels), across = peel(image, given.tiles_across);
    const ivec2 corner = TILE * ivec2(peel(image, given.tiles_down), across);
    UNROLLED (i, SPAN * SPAN) {
        const ivec2 source = corner + ivec2(i / SPAN - given.window.top, i % SPAN - given.window.left);
        values[i] = 0.0;
        if (RESTORES != 0 || is_inside(source))
            values[i] = LOAD(x, RESTORES != 0 ? i * given.point_step + item() : offsets_at(image, source, channel).x);
    }
    UNROLLED (line, SPAN + (RESTORES != 0 ? TILE : SPAN)) {
        const int first = line < SPAN ? line : (line - SPAN) * SPAN, step = line < SPAN ? SPAN : 1;
        if (RESTORES != 0)
            restore(first, step);
        else
            transform(first, step);
    }
    UNROLLED (i, RESTORES != 0 ? TILE * TILE : SPAN * SPAN) {
        const ivec2 position = corner + ivec2(i / TILE, i % TILE);
        if (RESTORES == 0)
            y_put(i * given.point_step + item(), BITS(values[i]));
        else if (position.x < given.window.out_height && position.y < given.window.out_width)
            finish(vec4(values[i / TILE * SPAN + i % TILE]), offsets_at(image, position, channel).zw, ivec2(0), channel,
                   1);
    }
}
