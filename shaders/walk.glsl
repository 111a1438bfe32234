// For arguments that have a walk.

CONSTANT(RANK_CONSTANT, RANK);

ivec4 offsets_of(int index) {
    ivec4 offsets = ivec4(0);
    UNROLLED (axis, RANK - 1)
        offsets += peel(index, given.walk.sizes[axis / 4][axis % 4]) * given.walk.steps[axis];
    return offsets + index * given.walk.steps[RANK - 1];
}
