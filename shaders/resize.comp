#version 450

#define ARGUMENTS resize_arguments
#include "launch.glsl"
#include "window.glsl"
#include "exact.glsl"

OUTPUT(0, y)
INPUT(1, x)
CONSTANT(OWN_CONSTANT, LINEAR);

// The pixels on either side, and the rest. The quotient is estimated, and corrected by a remainder that may wrap.
ivec3 neighbours_of(resize_axis_part axis, int index, int size) {
    int whole = int((float(index) * float(axis.rest_step) + float(axis.rest)) / float(axis.denominator));
    int rest = index * axis.rest_step + axis.rest - whole * axis.denominator;
    const int correction = int(rest >= axis.denominator) - int(rest < 0);
    whole += correction + axis.whole + index * axis.whole_step;
    return ivec3(clamp(ivec2(whole, whole + 1), 0, size - 1), rest - correction * axis.denominator);
}

vec2 weights_of(resize_axis_part axis, int rest) {
    const uint whole = BITS(float(axis.denominator));
    return FLOAT(
        uvec2(quotient_of(BITS(float(axis.denominator - rest)), whole), quotient_of(BITS(float(rest)), whole)));
}

uvec4 pixel_at(cell own, int down, int across) {
    return x_get4(offsets_at(own.image, ivec2(down, across), own.channel).x, given.window.along.x, own.count);
}

void run() {
    if (item() >= given.window.items)
        return;
    const cell own = cell_of(item(), 1);
    const ivec3 down = neighbours_of(given.down, own.position.x, given.window.height);
    const ivec3 across = neighbours_of(given.across, own.position.y, given.window.width);
    uvec4 result;
    if (LINEAR != 0) {
        const vec2 vertical = weights_of(given.down, down.z), horizontal = weights_of(given.across, across.z);
        vec4 sums = vec4(0.0);
        UNROLLED (i, 2)
            sums += vertical[i] * (horizontal.x * floats_of(x_kind, pixel_at(own, down[i], across.x)) +
                                   horizontal.y * floats_of(x_kind, pixel_at(own, down[i], across.y)));
        result = bits_of(y_kind, sums);
    } else {
        result = pixel_at(own, down.z >= given.down.least_for_high ? down.y : down.x,
                          across.z >= given.across.least_for_high ? across.y : across.x);
    }
    y_put4(offsets_at(own.image, own.position, own.channel).z, given.window.along.z, own.count, result);
}
