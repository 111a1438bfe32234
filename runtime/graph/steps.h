/* The inside of a script, for those who follow it. */
#ifndef WN_GRAPH_STEPS_H
#define WN_GRAPH_STEPS_H

#include "graph/script.h"

typedef enum wn_step_kind {
    WN_STEP_NODE,
    WN_STEP_MOVE,
    WN_STEP_BRANCH, /* to the target, unless its input holds */
    WN_STEP_JUMP,
    WN_STEP_LOOP,   /* starts the count of iterations; the target is the step after its repeat */
    WN_STEP_REPEAT, /* back to the step after the target, which is its loop */
    WN_STEP_APPEND,
    WN_STEP_COLLECT,
    WN_STEP_CALL,
} wn_step_kind;

typedef struct wn_script_step {
    wn_step_kind kind;
    bool counted;        /* of a loop */
    wn_script_node node; /* every kind has a name, inputs and outputs */
    size_t target;
    size_t number;              /* of a list or a loop */
    const wn_tensor_info *item; /* of a collection */
    const wn_script_call *call;
} wn_script_step;

/* A position is the index of the step that comes next. */
typedef struct wn_value_note {
    const wn_weight *weight;
    size_t born, dead; /* the first position at which it may have been written, and the first at which none reads it */
    /* It passes between segments as data even where it is constant: a loop's counter, which would otherwise bind a
     * segment for each iteration, and all that is read outside of segments. */
    bool varies;
} wn_value_note;

typedef struct wn_variable {
    const char *name;
    wn_value value;
    wn_weight initial;
} wn_variable;

static inline wn_value_note *wn_note_of(const wn_script *script, wn_value value) {
    return &script->values.items[value - 1];
}

static inline bool wn_is_alive(const wn_script *script, wn_value value, size_t position) {
    return position < wn_note_of(script, value)->dead;
}

/* Passes the status on, and names the step's node in the message of a failure. */
wn_status wn_blame_step(const wn_script_step *step, wn_status status, wn_error *error);

/* Fails unless a tensor of this shape can be a condition. */
wn_status wn_check_condition(const wn_shape *shape, wn_error *error);

void wn_script_release(wn_script *script);

#endif
