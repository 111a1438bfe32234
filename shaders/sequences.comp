#version 450
// range, and with indices one_hot.

#define ARGUMENTS sequence_arguments
#include "launch.glsl"
#include "exact.glsl"

OUTPUT(0, y)
INPUT(1, first)
INPUT(2, second)
INPUT(3, indices)
CONSTANT(OWN_CONSTANT, WRAPS);

uint hot_or_not(int at) {
    const int inner = peel(at, given.inner), place = peel(at, given.depth);
    const int index = indices_index(at * given.inner + inner);
    return index == place || (WRAPS != 0 && index == place - given.depth) ? first_get(0) : second_get(0);
}

// Rounded once.
float step_of_range(int index) {
    const vec2 stride = two_product(float(index), LOAD(second, 0)), sum = two_sum(LOAD(first, 0), stride.x);
    precise float result = sum.x + (sum.y + stride.y);
    return size_of(BITS(sum.x)) >= INF ? sum.x : result;
}

void run() {
    const int at = item();
    if (at >= given.items)
        return;
    if (PRESENT(indices))
        y_put(at, hot_or_not(at));
    else if (IS_FLOAT(y))
        STORE(y, at, step_of_range(at));
    else
        y_put(at, first_get(0) + uint(at) * second_get(0));
}
