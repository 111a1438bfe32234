#include <string.h>

#include "graph/model.h"
#include "graph/segment.h"

wn_script *wn_script_start(wn_model *model, wn_error *error) {
    model->script = (wn_script){.model = model, .error = error};
    return &model->script;
}

void wn_script_release(wn_script *script) {
    if (!script->model)
        return;
    const wn_allocator *allocator = script->model->pool.allocator;
    wn_release(allocator, script->steps.items);
    wn_release(allocator, script->values.items);
    wn_release(allocator, script->variables.items);
}

static bool check_memory(wn_script *script, bool granted) {
    if (!granted && script->status == WN_OK)
        script->status = wn_out_of_memory(script->error);
    return script->status == WN_OK;
}

bool wn_script_count(wn_script *script, size_t size) {
    if (script->status == WN_OK && size > WN_MAX_SCRIPT_SIZE - script->size)
        script->status = wn_fail(script->error, WN_ERROR_UNSUPPORTED,
                                 "with its bodies written out, the model has more than %zu nodes, values and operands",
                                 WN_MAX_SCRIPT_SIZE);
    script->size += script->status == WN_OK ? size : 0;
    return script->status == WN_OK;
}

void *wn_script_allocate(wn_script *script, size_t count, size_t size) {
    void *memory = script->status == WN_OK ? wn_pool_allocate(&script->model->pool, count, size) : NULL;
    return check_memory(script, memory) ? memory : NULL;
}

static void *keep(wn_script *script, const void *data, size_t bytes) {
    void *copy = wn_script_allocate(script, bytes, 1);
    return copy && bytes > 0 ? memcpy(copy, data, bytes) : copy;
}

/* Values */

wn_value wn_script_value(wn_script *script) {
    if (!wn_script_count(script, 1) || !check_memory(script, WN_GROW(script->model->pool.allocator, &script->values)))
        return WN_NO_VALUE;
    script->values.items[script->values.count++] = (wn_value_note){.born = SIZE_MAX};
    return (wn_value)script->values.count;
}

wn_value wn_script_weight(wn_script *script, const wn_weight *weight) {
    const wn_weight *copy = keep(script, weight, sizeof *weight);
    const wn_value value = wn_script_value(script);
    if (value)
        wn_note_of(script, value)->weight = copy;
    return value;
}

wn_value wn_script_variable(wn_script *script, const char *name, const wn_weight *initial) {
    const wn_operand operand = {initial->dtype, .shape = initial->shape};
    if (script->status == WN_OK && wn_operand_check(&operand, false, NULL) != WN_OK)
        script->status = wn_fail(script->error, WN_ERROR_FORMAT, "variable \"%s\" has a bad dtype or shape", name);
    const wn_value value = wn_script_value(script);
    if (!value || !check_memory(script, WN_GROW(script->model->pool.allocator, &script->variables)))
        return WN_NO_VALUE;
    script->variables.items[script->variables.count++] = (wn_variable){name, value, *initial};
    *wn_note_of(script, value) = (wn_value_note){.dead = SIZE_MAX, .varies = true};
    return value;
}

/* Steps. The result is NULL after a failure, and moves when the next step is added. */

static wn_script_step *add_step(wn_script *script, wn_step_kind kind, const wn_script_node *node) {
    if (!wn_script_count(script, 1 + node->input_count + node->output_count) ||
        !check_memory(script, WN_GROW(script->model->pool.allocator, &script->steps)))
        return NULL;
    wn_script_step step = {kind, .node = *node};
    step.node.inputs = keep(script, node->inputs, node->input_count * sizeof(wn_value));
    step.node.outputs = keep(script, node->outputs, node->output_count * sizeof(wn_value));
    if (script->status != WN_OK)
        return NULL;
    script->steps.items[script->steps.count] = step;
    return &script->steps.items[script->steps.count++];
}

void wn_script_add(wn_script *script, const wn_script_node *node) {
    add_step(script, WN_STEP_NODE, node);
}

/* A value that is moved to itself is left out, so that a weight which a loop merely hands on stays a constant. */
void wn_script_move(wn_script *script, const wn_value *from, const wn_value *to, size_t count) {
    wn_script_step *step = add_step(script, WN_STEP_MOVE, &(wn_script_node){.name = ""});
    wn_value *pairs = wn_script_count(script, 2 * count) ? wn_script_allocate(script, 2 * count, sizeof *to) : NULL;
    if (!step || !pairs)
        return;
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        pairs[kept] = from[i];
        pairs[count + kept] = to[i];
        kept += to[i] != WN_NO_VALUE && to[i] != from[i];
    }
    step->node = (wn_script_node){"", .inputs = pairs, pairs + count, kept, kept};
}

/* Branches and loops */

static wn_script_step *open_block(wn_script *script, wn_step_kind kind, const wn_script_node *node) {
    if (script->status == WN_OK && script->depth == WN_MAX_NESTING)
        script->status = wn_fail(script->error, WN_ERROR_UNSUPPORTED,
                                 "node \"%s\": branches and loops nest more than %d deep", node->name, WN_MAX_NESTING);
    wn_script_step *step = add_step(script, kind, node);
    if (step)
        script->open[script->depth++] = script->steps.count - 1;
    return step;
}

static wn_script_step *innermost(const wn_script *script) {
    return &script->steps.items[script->open[script->depth - 1]];
}

void wn_script_if(wn_script *script, const char *name, wn_value condition) {
    open_block(script, WN_STEP_BRANCH, &(wn_script_node){name, .inputs = &condition, .input_count = 1});
}

void wn_script_else(wn_script *script) {
    if (!add_step(script, WN_STEP_JUMP, &(wn_script_node){.name = ""}))
        return;
    innermost(script)->target = script->steps.count;
    script->open[script->depth - 1] = script->steps.count - 1;
}

static void open_loop(wn_script *script, const char *name, bool counted) {
    wn_script_step *step = open_block(script, WN_STEP_LOOP, &(wn_script_node){.name = name});
    if (step) {
        step->counted = counted;
        step->number = (size_t)script->depth - 1; /* loops that run at once differ in depth */
    }
}

void wn_script_loop(wn_script *script, const char *name) {
    open_loop(script, name, false);
}

void wn_script_counted_loop(wn_script *script, const char *name) {
    open_loop(script, name, true);
}

/* Until a loop ends, its target leads through a chain of its exits. */
void wn_script_while(wn_script *script, wn_value condition) {
    if (script->status != WN_OK)
        return;
    const wn_script_node node = {innermost(script)->node.name, .inputs = &condition, .input_count = 1};
    wn_script_step *exit = add_step(script, WN_STEP_BRANCH, &node);
    if (exit) {
        exit->target = innermost(script)->target;
        innermost(script)->target = script->steps.count - 1;
    }
}

void wn_script_end(wn_script *script) {
    if (script->status == WN_OK && innermost(script)->kind == WN_STEP_LOOP) {
        wn_script_step *repeat = add_step(script, WN_STEP_REPEAT, &(wn_script_node){innermost(script)->node.name});
        if (!repeat)
            return;
        repeat->target = script->open[script->depth - 1];
        for (size_t next = innermost(script)->target; next != 0;) {
            wn_script_step *exit = &script->steps.items[next];
            next = exit->target;
            exit->target = script->steps.count;
        }
    }
    if (script->status != WN_OK)
        return;
    innermost(script)->target = script->steps.count;
    script->depth--;
}

/* Lists and calls, which a run serves between segments */

size_t wn_script_list(wn_script *script) {
    return script->list_count++;
}

void wn_script_append(wn_script *script, const char *name, size_t list, wn_value item) {
    if (item && wn_note_of(script, item)->weight) {
        const wn_value weight = item;
        item = wn_script_value(script);
        wn_script_move(script, &weight, &item, 1);
    }
    wn_script_step *step = add_step(script, WN_STEP_APPEND, &(wn_script_node){name, .inputs = &item, .input_count = 1});
    if (step && item)
        wn_note_of(script, item)->varies = true;
    if (step)
        step->number = list;
}

void wn_script_collect(wn_script *script, const char *name, size_t list, const wn_tensor_info *item, wn_value result) {
    const wn_tensor_info *copy = keep(script, item, sizeof *item);
    wn_script_step *step =
        add_step(script, WN_STEP_COLLECT, &(wn_script_node){name, .outputs = &result, .output_count = 1});
    if (step) {
        step->number = list;
        step->item = copy;
    }
}

static void make_dense(wn_graph *graph, const void *user, const wn_view *inputs, wn_view *outputs) {
    (void)user;
    outputs[0] = wn_graph_dense_data(graph, inputs[0]);
}

void wn_script_add_call(wn_script *script, const wn_script_call *call) {
    wn_script_call *copy = keep(script, call, sizeof *call);
    wn_value *dense = keep(script, call->inputs, call->input_count * sizeof *dense);
    const wn_tensor_info *infos = keep(script, call->output_infos, call->output_count * sizeof *infos);
    for (size_t i = 0; i < call->input_count && script->status == WN_OK; i++) {
        dense[i] = wn_script_value(script);
        wn_script_add(script, &(wn_script_node){call->name, NULL, make_dense, NULL, &call->inputs[i], &dense[i], 1, 1});
    }
    for (size_t i = 0; i < call->output_count && script->status == WN_OK; i++)
        if (wn_operand_check(&(wn_operand){infos[i].dtype, .shape = infos[i].shape}, false, NULL) != WN_OK)
            script->status = wn_fail(script->error, WN_ERROR_FORMAT, "node \"%s\": output %zu has a bad dtype or shape",
                                     call->name, i);
    const wn_script_node node = {call->name, .inputs = dense, call->outputs, call->input_count, call->output_count};
    wn_script_step *step = add_step(script, WN_STEP_CALL, &node);
    if (step) {
        copy->output_infos = infos;
        step->call = copy;
    }
}

/* Lifetimes */

static void note_writes(wn_script *script, const wn_value *values, size_t count, size_t position) {
    for (size_t i = 0; i < count; i++)
        if (values[i] && wn_note_of(script, values[i])->born > position)
            wn_note_of(script, values[i])->born = position;
}

/* `loops` are those around the step, outermost first. What comes into a loop from outside lives to its end. */
static void note_step(wn_script *script, size_t position, const size_t *loops, int depth) {
    const wn_script_node *node = &script->steps.items[position].node;
    for (size_t i = 0; i < node->input_count; i++) {
        if (!node->inputs[i])
            continue;
        wn_value_note *note = wn_note_of(script, node->inputs[i]);
        int outer = 0;
        while (outer < depth && note->born > loops[outer])
            outer++;
        const size_t dead = outer < depth ? script->steps.items[loops[outer]].target : position + 1;
        note->dead = dead > note->dead ? dead : note->dead;
    }
    for (size_t i = 0; depth > 0 && i < node->output_count; i++)
        if (node->outputs[i] && wn_note_of(script, node->outputs[i])->born <= loops[depth - 1])
            wn_note_of(script, node->outputs[i])->varies = true;
    note_writes(script, node->outputs, node->output_count, position + 1);
}

wn_status wn_script_finish(wn_script *script, const wn_value *inputs, const wn_value *outputs) {
    const wn_model *model = script->model;
    script->inputs = keep(script, inputs, model->input_count * sizeof *inputs);
    script->outputs = keep(script, outputs, model->output_count * sizeof *outputs);
    script->error = NULL;
    WN_TRY(script->status);
    note_writes(script, inputs, model->input_count, 0);
    size_t loops[WN_MAX_NESTING];
    int depth = 0;
    for (size_t position = 0; position < script->steps.count; position++) {
        const wn_step_kind kind = script->steps.items[position].kind;
        note_step(script, position, loops, depth);
        if (kind == WN_STEP_LOOP)
            loops[depth++] = position;
        depth -= kind == WN_STEP_REPEAT;
    }
    for (size_t i = 0; i < model->output_count; i++)
        if (outputs[i] && !wn_is_alive(script, outputs[i], script->steps.count))
            wn_note_of(script, outputs[i])->dead = script->steps.count + 1;
    return WN_OK;
}

wn_status wn_blame_step(const wn_script_step *step, wn_status status, wn_error *error) {
    if (status != WN_OK && step->node.op)
        wn_error_prefix(error, "node \"%s\" (%s)", step->node.name, step->node.op);
    else if (status != WN_OK && step->node.name[0])
        wn_error_prefix(error, "node \"%s\"", step->node.name);
    return status;
}

wn_status wn_check_condition(const wn_shape *shape, wn_error *error) {
    if (wn_shape_elements(shape) == 1)
        return WN_OK;
    return wn_fail(error, WN_ERROR_ARGUMENT, "its condition has %lld elements, but must have one",
                   (long long)wn_shape_elements(shape));
}
