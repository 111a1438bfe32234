// A team takes a line of x. Those past the last line take an empty one, so that they still come to the folds.

#define ARGUMENTS line_arguments
#include "launch.glsl"
#include "walk.glsl"
#include "team.glsl"
#include "activations.glsl"

OUTPUT(0, y)
INPUT(1, x)

#define EACH_TERM(i) for (int i = lane(); i < terms(); i += LANES)

int terms() {
    return team() < given.lines ? given.terms : 0;
}

bool leads() {
    return lane() == 0 && team() < given.lines;
}

// For lines that span two dimensions.
int offset_in_line(int i) {
    if (given.inner == given.terms)
        return i * given.along.y;
    const int inner = peel(i, given.inner);
    return inner * given.along.y + i * given.outer_step;
}
