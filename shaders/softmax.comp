#version 450

#include "lines.glsl"

void run() {
    const ivec4 at = offsets_of(team());
    int order = LOWEST + 1;
    EACH_TERM (i)
        order = max(order, order_of(BITS(LOAD(x, at.y + i * given.along.y))));
    const float largest = FLOAT(at_order(team_most(order)));
    vec2 sum = vec2(0.0);
    EACH_TERM (i)
        accumulate(sum, exp_of(LOAD(x, at.y + i * given.along.y) - largest));
    const float share = 1.0 / team_sum(sum.x);
    EACH_TERM (i)
        STORE(y, at.x + i * given.along.x, exp_of(LOAD(x, at.y + i * given.along.y) - largest) * share);
}
