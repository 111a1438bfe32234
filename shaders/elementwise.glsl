// A thread takes up to WIDTH neighbours in a row. The shader defines formula() on the bits of single elements.

#define ARGUMENTS elementwise_arguments
#include "launch.glsl"
#include "walk.glsl"

OUTPUT(0, y)
INPUT(1, a)
INPUT(2, b)
INPUT(3, c)
CONSTANT(OWN_CONSTANT, WIDTH);
CONSTANT(OWN_CONSTANT + 1, FORMULA);
CONSTANT(OWN_CONSTANT + 2, OPTION); // the op's own attribute
CONSTANT(OWN_CONSTANT + 3, RELU);

uint formula(uint a, uint b, uint c);

// 0 or 1 in the output's dtype.
uint truth(bool holds) {
    return !holds ? 0u : !IS_FLOAT(y) ? 1u : BYTES(y) == 2 ? 0x3c00u : ONE;
}

void run() {
    int index = item();
    if (index >= given.items)
        return;
    const ivec4 at = offsets_of(index);
    const int count = WIDTH == 1 ? 1 : given.columns - peel(index, given.walk.sizes[0].x) * WIDTH;
    const uvec4 first = a_get4(at.y, given.along.y, count);
    uvec4 second = uvec4(0), third = uvec4(0), results = uvec4(0);
    if (PRESENT(b))
        second = b_get4(at.z, given.along.z, count);
    if (PRESENT(c))
        third = c_get4(at.w, given.along.w, count);
    UNROLLED (j, WIDTH)
        if (j < count)
            results[j] = formula(first[j], second[j], third[j]);
    y_put4(at.x, given.along.x, count, results);
}
