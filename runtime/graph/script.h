/* A script is how a reader describes a model, once, when it opens it: a flat list of steps over numbered values.
 * Programs follow it with concrete shapes, and cut it into segments wherever a shape or a branch depends on data.
 *
 * A value may be written any number of times, so a body is written out in place, between moves into its inputs and out
 * of its outputs. Lists of values are copied. Names and `user` must last as long as the model.
 *
 * The first failure is remembered, and every later call does nothing. A reader that recurses into bodies must stop
 * once script->status is set: that is what bounds the nesting and the size of a model whose bodies call each other. */
#ifndef WN_GRAPH_SCRIPT_H
#define WN_GRAPH_SCRIPT_H

#include <winnow/model.h>

#include "graph/graph.h"

#define WN_MAX_NESTING 32
#define WN_MAX_SCRIPT_SIZE ((size_t)1 << 22) /* steps, values and operands together */

typedef uint32_t wn_value;

/* An operand that is left out. */
#define WN_NO_VALUE ((wn_value)0)

/* Adds one node of the model to the graph, and sets the views of its outputs, which start as WN_NO_VIEW. It is called
 * again for each binding, by several threads at once, and must do the same each time. See also graph/demand.h. */
typedef void wn_node_function(wn_graph *graph, const void *user, const wn_view *inputs, wn_view *outputs);

typedef struct wn_script_node {
    const char *name, *op; /* for messages, which start: node "name" (op) */
    wn_node_function *import;
    const void *user;
    const wn_value *inputs, *outputs;
    size_t input_count, output_count;
} wn_script_node;

/* Dense data that the model holds, as wn_graph_weight takes it. */
typedef struct wn_weight {
    wn_dtype dtype;
    wn_shape shape;
    const void *data;
    wn_home home;
    size_t number;
} wn_weight;

typedef struct wn_script {
    wn_model *model;
    wn_status status;
    wn_error *error;
    struct {
        struct wn_script_step *items;
        size_t count, capacity;
    } steps;
    struct {
        struct wn_value_note *items; /* value v is item v - 1 */
        size_t count, capacity;
    } values;
    struct {
        struct wn_variable *items;
        size_t count, capacity;
    } variables;
    const wn_value *inputs, *outputs;
    size_t size, list_count;
    size_t open[WN_MAX_NESTING]; /* the steps that began the ifs and loops that have not ended */
    int depth;
} wn_script;

/* The model's own script, which is freed with it. */
wn_script *wn_script_start(wn_model *model, wn_error *error);

/* Names the values of the model's inputs and outputs, whose counts are set by now. Gives the script's status. */
wn_status wn_script_finish(wn_script *script, const wn_value *inputs, const wn_value *outputs);

/* Counts work that adds no step towards WN_MAX_SCRIPT_SIZE. True if all is well. */
bool wn_script_count(wn_script *script, size_t size);

/* Cleared, and freed with the model. NULL after any failure. */
void *wn_script_allocate(wn_script *script, size_t count, size_t size);

/* These give a new value, or WN_NO_VALUE after a failure. Reading one that nothing has written fails at binding. */
wn_value wn_script_value(wn_script *script);
wn_value wn_script_weight(wn_script *script, const wn_weight *weight);

/* A value that keeps what was last written to it from one run to the next. It is read and written like any other, and
 * must end each run with the dtype and shape of `initial`, whose data may be NULL for zeros. */
wn_value wn_script_variable(wn_script *script, const char *name, const wn_weight *initial);

void wn_script_add(wn_script *script, const wn_script_node *node);

/* Reads all of `from`, then writes all of `to`. It copies no data. */
void wn_script_move(wn_script *script, const wn_value *from, const wn_value *to, size_t count);

/* A condition has one element, and holds unless that is 0. `name` is the node's.
 *
 *     wn_script_if(script, name, condition);      wn_script_loop(script, name);
 *         ...                                         ... what computes the condition ...
 *     wn_script_else(script);                     wn_script_while(script, condition);
 *         ...                                         ... the body, and a move into the values that it carries ...
 *     wn_script_end(script);                      wn_script_end(script);
 *
 * Shapes may differ between branches, and from one iteration to the next. */
void wn_script_if(wn_script *script, const char *name, wn_value condition);
void wn_script_else(wn_script *script);
void wn_script_loop(wn_script *script, const char *name);
void wn_script_while(wn_script *script, wn_value condition);
void wn_script_end(wn_script *script);

/* As wn_script_loop, for a loop that is sure to end, and so is not held to the context's limit. */
void wn_script_counted_loop(wn_script *script, const char *name);

/* A function of the host that runs between segments, on dense tensors. It is neither tuned nor folded. */
typedef struct wn_script_call {
    const char *name; /* the node's */
    wn_status (*run)(const void *user, const wn_tensor_info *inputs, const void *const *input_data,
                     const wn_tensor_info *outputs, void *const *output_data, wn_error *error);
    wn_status (*check)(const void *user, wn_error *error); /* optional: asked for each program that is no draft */
    const void *user;
    const wn_value *inputs, *outputs; /* none is left out */
    size_t input_count, output_count;
    const wn_tensor_info *output_infos; /* dtypes and shapes, which are copied */
} wn_script_call;

void wn_script_add_call(wn_script *script, const wn_script_call *call);

/* A list gathers tensors of one dtype and shape. Collecting stacks them along a new first axis, and empties the list.
 * `item` gives the dtype and shape for a list that is empty. */
size_t wn_script_list(wn_script *script);
void wn_script_append(wn_script *script, const char *name, size_t list, wn_value item);
void wn_script_collect(wn_script *script, const char *name, size_t list, const wn_tensor_info *item, wn_value result);

#endif
