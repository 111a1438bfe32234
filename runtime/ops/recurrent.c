#include "ops/recurrent.h"

static wn_attribute_value value_of(const wn_problem *problem, const char *name) {
    const wn_attribute_value *value = wn_problem_attribute(problem, name);
    return value ? *value : (wn_attribute_value){0};
}

wn_recurrence wn_recurrence_of(const wn_problem *problem) {
    return (wn_recurrence){
        .cell = problem->input_count > WN_RNN_PEEPHOLES ? WN_CELL_LSTM
                : problem->input_count > WN_RNN_EXTRA   ? WN_CELL_GRU
                                                        : WN_CELL_RNN,
        .steps = wn_dim(&problem->inputs[WN_RNN_GATES], 0),
        .batch = wn_dim(&problem->inputs[WN_RNN_GATES], 1),
        .size = wn_dim(&problem->inputs[WN_RNN_WEIGHTS], 1),
        .reverse = value_of(problem, "reverse").ints[0],
        .relu = value_of(problem, "act").ints[0],
        .hard_gates = value_of(problem, "gate").ints[0],
        .reset_after = value_of(problem, "reset_after").ints[0],
        .coupled = value_of(problem, "coupled").ints[0],
        .clip = value_of(problem, "clip").floats[0],
        .cell_clip = value_of(problem, "cell_clip").floats[0],
        .alpha = value_of(problem, "alpha").floats[0],
        .beta = value_of(problem, "beta").floats[0],
    };
}
