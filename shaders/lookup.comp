#version 450
// Gathers and scatters. A thread of a scatter applies, in order, all the updates that could meet.

#define ARGUMENTS lookup_arguments
#include "launch.glsl"
#include "walk.glsl"

OUTPUT(0, y)
INPUT(1, x)
INPUT(2, indices)
CONSTANT(OWN_CONSTANT, WIDTH);
CONSTANT(OWN_CONSTANT + 1, DEPTH); // indices for each element
CONSTANT(OWN_CONSTANT + 2, WRAPS);
CONSTANT(OWN_CONSTANT + 3, SCATTERS);

void move(int index) {
    ivec4 at = offsets_of(index);
    int count = WIDTH == 1 ? 1 : given.columns - peel(index, given.walk.sizes[0].x) * WIDTH;
    UNROLLED (i, DEPTH) {
        int position = indices_index(at.z + i * given.index_step);
        position += WRAPS != 0 && position < 0 ? given.sizes[i] : 0;
        if (uint(position) >= uint(given.sizes[i])) {
            fail();
            count = 0;
        }
        at.y += position * given.strides[i];
    }
    const ivec2 from = SCATTERS != 0 ? ivec2(at.x, given.along.x) : ivec2(at.y, given.along.y);
    const ivec2 to = SCATTERS != 0 ? ivec2(at.y, given.along.y) : ivec2(at.x, given.along.x);
    y_put4(to.x, to.y, count, x_get4(from.x, from.y, count));
}

void run() {
    for (int i = 0; item() < given.items && i < (SCATTERS != 0 ? given.serial : 1); i++)
        move(item() * given.serial + i);
}
