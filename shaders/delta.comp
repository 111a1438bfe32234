#version 450
// The gated delta rule on dense operands. The columns of a state never meet, so a team keeps one in its registers over
// all the tokens.

#define ARGUMENTS delta_arguments
#include "launch.glsl"
#include "team.glsl"
#include "activations.glsl"

OUTPUT(0, y)
INPUT(1, q)
INPUT(2, k)
INPUT(3, v)
INPUT(4, decay)
INPUT(5, beta)
INPUT(6, state)
OUTPUT(7, next_state)
OUTPUT(8, states)
CONSTANT(OWN_CONSTANT, ROWS); // of the column in each lane

void run() {
    int entry = min(team(), given.items - 1);
    const int column = peel(entry, given.value_depth), head = peel(entry, given.heads);
    const int depth = team() < given.items ? given.depth : 0, readers = given.result_heads / given.heads;
    const int matrix = given.depth * given.value_depth, start = (entry * given.heads + head) * matrix + column;
    float own[ROWS], keys[ROWS];
    UNROLLED (i, ROWS) {
        const int row = i * LANES + lane();
        own[i] = keys[i] = 0.0;
        if (PRESENT(state) && row < depth)
            own[i] = LOAD(state, start + row * given.value_depth);
    }
    for (int token = entry * given.tokens; token < (entry + 1) * given.tokens; token++) {
        const int at = token * given.heads + head;
        const int key_start = (token * given.key_heads + head / (given.heads / given.key_heads)) * given.depth;
        float kept = 1.0, known = 0.0;
        UNROLLED (i, ROWS) {
            const int row = i * LANES + lane();
            if (row >= depth)
                continue;
            if (PRESENT(decay) && (i == 0 || given.decays > 1))
                kept = exp_of(LOAD(decay, at * given.decays + min(row, given.decays - 1)));
            own[i] *= kept;
            keys[i] = LOAD(k, key_start + row);
            known += keys[i] * own[i];
        }
        float update = LOAD(v, at * given.value_depth + column);
        if (PRESENT(beta))
            update = LOAD(beta, at) * (update - team_sum(known));
        UNROLLED (i, ROWS) {
            const int row = i * LANES + lane();
            own[i] += keys[i] * update;
            if (PRESENT(states) && row < depth)
                STORE(states, at * matrix + row * given.value_depth + column, own[i]);
        }
        for (int reader = head * readers; reader < (head + 1) * readers; reader++) {
            const int query = token * given.query_heads + reader / (given.result_heads / given.query_heads);
            float sum = 0.0;
            UNROLLED (i, ROWS)
                if (i * LANES + lane() < depth)
                    sum += LOAD(q, query * given.depth + i * LANES + lane()) * own[i];
            sum = team_sum(sum);
            if (lane() == 0 && depth > 0)
                STORE(y, (token * given.result_heads + reader) * given.value_depth + column, given.scale * sum);
        }
    }
    UNROLLED (i, ROWS)
        if (i * LANES + lane() < depth)
            STORE(next_state, start + (i * LANES + lane()) * given.value_depth, own[i]);
}
