#version 450
// The `count` first elements of each line in an order, or their positions, or both. Each takes a pass over the line.

#include "lines.glsl"

OUTPUT(2, positions)
CONSTANT(OWN_CONSTANT, LARGEST);
CONSTANT(OWN_CONSTANT + 1, NAN_FIRST);
CONSTANT(OWN_CONSTANT + 2, LAST); // of equal ones

// What comes earlier has a higher key, or else a higher rank.
int key_of(uint bits) {
    if (!IS_FLOAT(x))
        return LARGEST != 0 ? int(bits) : ~int(bits);
    bits = widened(x_kind, bits);
    return is_nan(bits) ? (NAN_FIRST != 0 ? HIGHEST : LOWEST) : LARGEST != 0 ? order_of(bits) : -order_of(bits);
}

bool precedes(ivec2 a, ivec2 b) {
    return a.x > b.x || (a.x == b.x && a.y > b.y);
}

void run() {
    const ivec4 at = offsets_of(team());
    ivec2 taken = ivec2(HIGHEST);
    for (int place = 0; place < given.count; place++) {
        ivec2 best = ivec2(LOWEST);
        EACH_TERM (i) {
            const ivec2 own = ivec2(key_of(x_get(at.y + offset_in_line(i))), LAST != 0 ? i : -i);
            best = precedes(taken, own) && precedes(own, best) ? own : best;
        }
        taken.x = team_most(best.x);
        taken.y = team_most(best.x == taken.x ? best.y : LOWEST);
        if (leads() && PRESENT(y))
            y_put(at.x + place * given.along.x, x_get(at.y + offset_in_line(abs(taken.y))));
        if (leads() && PRESENT(positions))
            positions_put(at.z + place * given.along.z, uint(abs(taken.y)));
    }
}
