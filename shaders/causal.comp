#version 450
// causal_conv1d on dense operands, four channels to a thread. With MOVES it gives the next state instead, from the
// oldest row on, so that may be in place.

#define ARGUMENTS causal_arguments
#include "launch.glsl"
#include "activations.glsl"

OUTPUT(0, y)
INPUT(1, x)
INPUT(2, weights)
INPUT(3, bias)
INPUT(4, state)
CONSTANT(OWN_CONSTANT, MOVES);
CONSTANT(OWN_CONSTANT + 1, SILU);

// Of the state followed by x.
vec4 row_at(int entry, int time, int channel) {
    const int count = given.channels - channel;
    if (time >= given.history)
        return LOAD4(x, (entry * given.tokens + time - given.history) * given.channels + channel, 1, count);
    return LOAD4(state, (entry * given.history + time) * given.channels + channel, 1, PRESENT(state) ? count : 0);
}

void run() {
    int entry = item();
    if (entry >= given.items)
        return;
    const int channel = 4 * peel(entry, CEIL_DIV(given.channels, 4)), count = given.channels - channel;
    if (MOVES != 0) {
        for (int time = 0; time < given.history; time++)
            STORE4(y, (entry * given.history + time) * given.channels + channel, 1, count,
                   row_at(entry, given.tokens + time, channel));
        return;
    }
    const int at = entry * given.channels + channel, token = peel(entry, given.tokens);
    vec4 sums = LOAD4(bias, channel, 1, PRESENT(bias) ? count : 0);
    for (int tap = 0; tap < given.taps; tap++)
        sums += LOAD4(weights, tap * given.channels + channel, 1, count) *
                row_at(entry, token + tap * given.dilation, channel);
    UNROLLED (j, SILU != 0 ? 4 : 0)
        sums[j] *= sigmoid_of(sums[j]);
    STORE4(y, at, 1, count, sums);
}
