#version 450
// (x - mean) * gain / sqrt(sum((x - mean)^2) / divisor + epsilon) * scale + bias, in quads along a line.

#include "lines.glsl"

INPUT(2, scale)
INPUT(3, bias)
CONSTANT(OWN_CONSTANT, CENTRES); // or else the mean counts as 0
CONSTANT(OWN_CONSTANT + 1, DIVIDES);

#define EACH_QUAD(i) for (int i = 4 * lane(); i < terms(); i += 4 * LANES)

vec4 quad_at(int start, int i) {
    return LOAD4(x, start + i * given.along.y, given.along.y, given.terms - i);
}

float mean_of(int start) {
    vec2 sum = vec2(0.0);
    EACH_QUAD (i)
        accumulate(sum, dot(quad_at(start, i), vec4(1.0)));
    return team_sum(sum.x) / given.divisor;
}

float inverse_deviation(int start, float mean) {
    vec2 sum = vec2(0.0);
    EACH_QUAD (i) {
        const vec4 centred =
            mix(vec4(0.0), quad_at(start, i) - mean, lessThan(i + ivec4(0, 1, 2, 3), ivec4(given.terms)));
        accumulate(sum, dot(centred, centred));
    }
    return FLOAT(quotient_of(ONE, root_of(BITS(team_sum(sum.x) / given.divisor + given.epsilon))));
}

void run() {
    const ivec4 at = offsets_of(team());
    float mean = 0.0, factor = given.gain;
    if (CENTRES != 0)
        mean = mean_of(at.y);
    if (DIVIDES != 0)
        factor *= inverse_deviation(at.y, mean);
    EACH_QUAD (i) {
        precise vec4 result = (quad_at(at.y, i) - mean) * factor;
        if (PRESENT(scale))
            result *= LOAD4(scale, i * given.along.z, given.along.z, given.terms - i);
        if (PRESENT(bias))
            result += LOAD4(bias, i * given.along.w, given.along.w, given.terms - i);
        STORE4(y, at.x + i * given.along.x, given.along.x, given.terms - i, result);
    }
}
