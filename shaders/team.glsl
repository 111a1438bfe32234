// A team is LANES threads that work on one item, and fold their results: as a subgroup with SUBGROUPS, and otherwise
// through shared memory. Every thread of the workgroup must come to each fold.

CONSTANT(LANES_CONSTANT, LANES);
CONSTANT(LANES_CONSTANT + 1, INTERLEAVED); // neighbouring threads have neighbouring items
const int TEAMS = CEIL_DIV(THREADS, LANES);

#ifdef SUBGROUPS
#extension GL_KHR_shader_subgroup_arithmetic : require

int lane() {
    return int(gl_SubgroupInvocationID);
}

int team() {
    return group() * TEAMS + int(gl_SubgroupID);
}

// clang-format off
#define TEAM_FOLD(name, type, of_two, of_subgroup) \
    type name(type a) { return of_subgroup(a); }
// clang-format on

#else

int lane() {
    return INTERLEAVED != 0 ? thread() / TEAMS : thread() % LANES;
}

int team() {
    return group() * TEAMS + (INTERLEAVED != 0 ? thread() % TEAMS : thread() / LANES);
}

// clang-format off
#define TEAM_FOLD(name, type, of_two, of_subgroup) \
    shared type name##_parts[THREADS]; \
    type name(type a) { \
        if (LANES == 1) \
            return a; \
        const int apart = INTERLEAVED != 0 ? TEAMS : 1; \
        barrier(); \
        name##_parts[thread()] = a; \
        [[unroll]] for (int half_way = LANES / 2; half_way > 0; half_way /= 2) { \
            barrier(); \
            if (lane() < half_way) { \
                const type b = name##_parts[thread() + half_way * apart]; \
                name##_parts[thread()] = a = of_two; \
            } \
        } \
        barrier(); \
        return name##_parts[thread() - lane() * apart]; \
    }
// clang-format on

#endif

TEAM_FOLD(team_sum, float, a + b, subgroupAdd)
TEAM_FOLD(team_sums, vec4, a + b, subgroupAdd)
TEAM_FOLD(team_counts, ivec4, a + b, subgroupAdd)
TEAM_FOLD(team_most, int, max(a, b), subgroupMax)

// Kahan's summation: y is what x has too much.
void accumulate(inout vec2 sum, float term) {
    precise float corrected = term - sum.y, next = sum.x + corrected, excess = (next - sum.x) - corrected;
    sum = vec2(next, (BITS(next) & INF) == INF ? 0.0 : excess);
}
