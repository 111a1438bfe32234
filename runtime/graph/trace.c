/* Follows a script with concrete shapes, for as long as no data is needed. */
#include "graph/build.h"
#include "graph/demand.h"
#include "graph/model.h"
#include "graph/segment.h"

/* What a node demanded or trimmed. */
typedef struct answer {
    wn_view view;
    bool demanded;
    const void *data;
} answer;

typedef struct wn_tracer {
    wn_graph *graph;
    const wn_script *script;
    const wn_view **views; /* by value; NULL while it has none */
    size_t position;
    /* Of the node in hand. Those past the known ones are what it waits for. */
    struct {
        answer *items;
        size_t count, capacity;
    } answers;
    size_t known, taken;
    bool waiting;
} wn_tracer;

wn_view wn_graph_dense_data(wn_graph *graph, wn_view view) {
    if (!view.storage || (!wn_is_constant(view) && wn_is_dense(&view.layout)))
        return view;
    const wn_view dense = wn_graph_storage(graph, WN_STORAGE_ARENA, wn_view_dtype(view), &view.layout.shape);
    wn_graph_write(graph, view, dense);
    return dense;
}

/* Demands */

static void add_answer(wn_tracer *t, answer added) {
    if (WN_GROW(t->graph->pool.allocator, &t->answers))
        t->answers.items[t->answers.count++] = added;
    else
        wn_graph_fail(t->graph, WN_ERROR_MEMORY, "out of memory");
}

/* The next answer if an earlier segment has left it. Otherwise notes the question, and gives NULL. */
static const answer *ask(wn_graph *graph, wn_view view, bool demanded) {
    wn_tracer *t = graph->tracer;
    if (!t)
        wn_graph_fail(graph, WN_ERROR_UNSUPPORTED, "a shape depends on data, which only a model's nodes may ask for");
    if (!t || graph->status != WN_OK)
        return NULL;
    if (t->taken == t->known) {
        add_answer(t, (answer){demanded ? wn_graph_dense_data(graph, view) : view, demanded});
        return NULL;
    }
    const answer *next = &t->answers.items[t->taken++];
    if (next->demanded == demanded && wn_view_dtype(next->view) == wn_view_dtype(view) &&
        wn_same_shape(&next->view.layout.shape, &view.layout.shape))
        return next;
    wn_graph_fail(graph, WN_ERROR_UNSUPPORTED, "its importer asked for other data than before");
    return NULL;
}

const void *wn_graph_demand(wn_graph *graph, wn_view view) {
    if (!view.storage)
        wn_graph_fail(graph, WN_ERROR_FORMAT, "an input that it needs is missing");
    if (graph->status != WN_OK || wn_view_elements(view) == 0)
        return wn_graph_allocate(graph, 1, sizeof(int64_t));
    if (wn_is_constant(view))
        return wn_graph_read(graph, view);
    const answer *found = ask(graph, view, true);
    if (!found && graph->status == WN_OK) {
        graph->tracer->waiting = true;
        graph->status = WN_ERROR_DATA;
    }
    return found ? found->data : NULL;
}

void wn_graph_trim_many(wn_graph *graph, wn_view *padded, const int *axes, int view_count, wn_view count) {
    if (count.storage && wn_view_elements(count) != 1)
        wn_graph_fail(graph, WN_ERROR_ARGUMENT, "a count must have one element");
    for (int i = 0; i < view_count && !wn_is_constant(count); i++) {
        const answer *kept = padded[i].storage ? ask(graph, padded[i], false) : NULL;
        padded[i] = kept ? kept->view : padded[i];
    }
    const void *data = wn_graph_demand(graph, count);
    const int64_t length = data ? wn_load_int(wn_view_dtype(count), data, 0) : 0;
    for (int i = 0; i < view_count; i++) {
        const bool trimmed = padded[i].storage && axes[i] >= 0;
        if (trimmed && (length < 0 || length > wn_view_dim(padded[i], axes[i])))
            wn_graph_fail(graph, WN_ERROR_DATA, "the count %lld is out of range", (long long)length);
        if (graph->status != WN_OK)
            padded[i] = WN_NO_VIEW;
        else if (trimmed)
            padded[i] = wn_graph_slice(graph, padded[i], axes[i], 0, length, 1);
    }
}

wn_view wn_graph_trim(wn_graph *graph, wn_view padded, int axis, wn_view count) {
    wn_graph_trim_many(graph, &padded, &axis, 1, count);
    return padded;
}

/* Values */

static wn_view view_of(wn_tracer *t, wn_value value) {
    const wn_weight *weight = value && !t->views[value] ? wn_note_of(t->script, value)->weight : NULL;
    wn_view *view = weight ? wn_graph_allocate(t->graph, 1, sizeof *view) : NULL;
    if (view) {
        *view = wn_graph_weight(t->graph, weight->dtype, &weight->shape, weight->data, weight->home, weight->number);
        t->views[value] = view;
    }
    if (value && !t->views[value])
        wn_graph_fail(t->graph, WN_ERROR_FORMAT, "it reads a value that nothing has written");
    return t->views[value] ? *t->views[value] : WN_NO_VIEW;
}

static wn_view *views_of(wn_tracer *t, const wn_value *values, size_t count) {
    wn_view *views = wn_graph_allocate(t->graph, count, sizeof *views);
    for (size_t i = 0; views && i < count; i++)
        views[i] = view_of(t, values[i]);
    return views;
}

/* An empty tensor is a constant wherever it comes from, so a node sees the same before and after a cut. */
static void set_values(wn_tracer *t, const wn_value *values, wn_view *views, size_t count) {
    for (size_t i = 0; i < count; i++) {
        if (views[i].storage && wn_view_elements(views[i]) == 0)
            views[i] = wn_graph_storage(t->graph, WN_STORAGE_CONSTANT, views[i].layout.dtype, &views[i].layout.shape);
        if (values[i])
            t->views[values[i]] = views[i].storage ? &views[i] : NULL;
    }
}

static wn_view enter_data(wn_graph *graph, const wn_live *live, size_t index) {
    const wn_operand *layout = &live->view.layout;
    if (wn_elements(layout) == 0)
        return wn_graph_storage(graph, WN_STORAGE_CONSTANT, layout->dtype, &layout->shape);
    const wn_span span = wn_span_of(layout);
    const wn_view all =
        wn_graph_storage(graph, WN_STORAGE_INPUT, layout->dtype, &(wn_shape){1, {span.high - span.low}});
    if (!all.storage)
        return WN_NO_VIEW;
    all.storage->index = index;
    return (wn_view){all.storage, live->view.offset, *layout};
}

static void enter(wn_tracer *t, const wn_state *state) {
    wn_copier copier = {t->graph, {.allocator = t->graph->pool.allocator}};
    wn_view *views = wn_graph_allocate(t->graph, state->count, sizeof *views);
    for (size_t i = 0; views && i < state->count; i++) {
        const wn_live *live = &state->items[i];
        views[i] = live->view.storage ? wn_copy_constant(&copier, live->view) : enter_data(t->graph, live, i);
        if (live->value)
            t->views[live->value] = &views[i];
        else
            add_answer(t, (answer){views[i], live->demanded, wn_live_data(live)});
    }
    wn_copier_release(&copier);
    t->known = t->answers.count;
}

/* Steps. Each gives false if the segment ends before it. */

static bool import_node(wn_tracer *t, const wn_script_node *node) {
    wn_graph *graph = t->graph;
    const wn_view *inputs = views_of(t, node->inputs, node->input_count);
    wn_view *outputs = wn_graph_allocate(graph, node->output_count, sizeof *outputs);
    if (graph->status != WN_OK)
        return false;
    graph->node_name = node->name;
    node->import(graph, node->user, inputs, outputs);
    if (t->waiting) {
        graph->status = WN_OK;
        return false;
    }
    t->answers.count = t->known = t->taken = 0;
    set_values(t, node->outputs, outputs, node->output_count);
    t->position++;
    return true;
}

static bool move(wn_tracer *t, const wn_script_node *node) {
    wn_view *views = views_of(t, node->inputs, node->input_count);
    if (views)
        set_values(t, node->outputs, views, node->output_count);
    t->position++;
    return true;
}

static bool branch(wn_tracer *t, const wn_script_step *step) {
    const wn_view condition = view_of(t, step->node.inputs[0]);
    if (!condition.storage)
        wn_graph_fail(t->graph, WN_ERROR_FORMAT, "it has no condition");
    if (t->graph->status != WN_OK ||
        !wn_graph_check(t->graph, wn_check_condition(&condition.layout.shape, t->graph->error)) ||
        !wn_is_constant(condition))
        return false;
    const void *data = wn_graph_read(t->graph, condition);
    t->position = data && wn_load_float(wn_view_dtype(condition), data, 0) != 0 ? t->position + 1 : step->target;
    return true;
}

static bool take_step(wn_tracer *t, const wn_script_step *step) {
    switch (step->kind) {
    case WN_STEP_NODE: return import_node(t, &step->node);
    case WN_STEP_MOVE: return move(t, &step->node);
    case WN_STEP_BRANCH: return branch(t, step);
    case WN_STEP_JUMP: t->position = step->target; return true;
    default: return false;
    }
}

/* The end of the segment. Each output starts as a copy, which a pass removes wherever it can. */

typedef struct leaving {
    wn_graph *graph;
    wn_segment *segment;
    wn_copier copier;
    size_t *outputs; /* by a storage's serial: one more than the index of the output that it has become */
} leaving;

static void add_output(wn_graph *graph, wn_segment *segment, wn_view value) {
    const wn_view target = wn_graph_storage(graph, WN_STORAGE_OUTPUT, wn_view_dtype(value), &value.layout.shape);
    if (!target.storage)
        return;
    target.storage->index = segment->output_count;
    segment->outputs[segment->output_count++] = (wn_result){wn_view_dtype(value), value.layout.shape};
    wn_graph_write(graph, value, target);
}

static void add_model_output(wn_tracer *t, wn_segment *segment, size_t index) {
    const wn_tensor_info *declared = &t->script->model->outputs[index];
    const wn_value value = t->script->outputs[index];
    if (!value || (!t->views[value] && !wn_note_of(t->script, value)->weight))
        wn_graph_fail(t->graph, WN_ERROR_FORMAT, "nothing has written the output \"%s\"", declared->name);
    const wn_view view = view_of(t, value);
    if (declared->dtype != WN_DTYPE_NONE && declared->dtype != wn_view_dtype(view))
        wn_graph_fail(t->graph, WN_ERROR_FORMAT, "output \"%s\" is declared as %s, but its node gives %s",
                      declared->name, wn_dtype_name(declared->dtype), wn_dtype_name(wn_view_dtype(view)));
    t->graph->node_name = declared->name;
    add_output(t->graph, segment, view);
}

/* A storage leaves as a whole, so that its views keep their layouts and share it. */
static void add_exit(leaving *l, wn_value value, bool demanded, wn_view view) {
    wn_segment *segment = l->segment;
    if (l->graph->status != WN_OK)
        return;
    wn_exit *exit = &segment->exits[segment->exit_count++];
    wn_storage *storage = view.storage;
    *exit = (wn_exit){{value, demanded, {.layout = view.layout}}, WN_STORAGE_CONSTANT};
    if (wn_view_elements(view) == 0)
        return;
    if (wn_is_constant(view)) {
        exit->live.view = wn_copy_constant(&l->copier, view);
        return;
    }
    exit->live.view.offset = -wn_span_of(&view.layout).low;
    exit->offset = (ptrdiff_t)((view.offset - exit->live.view.offset) * (int64_t)wn_dtype_size(storage->dtype));
    exit->kind = storage->kind == WN_STORAGE_INPUT ? WN_STORAGE_INPUT : WN_STORAGE_OUTPUT;
    if (exit->kind == WN_STORAGE_OUTPUT && l->outputs[storage->serial] == 0) {
        l->graph->node_name = storage->writers ? storage->writers->name : "";
        add_output(l->graph, segment, (wn_view){storage, 0, wn_dense(storage->dtype, 1, &storage->elements)});
        l->outputs[storage->serial] = segment->output_count;
    }
    exit->index = exit->kind == WN_STORAGE_INPUT ? storage->index : l->outputs[storage->serial] - 1;
}

/* Forgets the values that no later segment needs. A node that waits must find its inputs as they were. */
static void settle_values(wn_tracer *t, bool last) {
    for (wn_value value = 1; value <= t->script->values.count; value++) {
        const wn_value_note *note = wn_note_of(t->script, value);
        if (note->weight || !wn_is_alive(t->script, value, t->position + last))
            t->views[value] = NULL;
        const bool becomes_data = t->views[value] && wn_is_constant(*t->views[value]) && note->varies && !t->waiting;
        wn_view *data = becomes_data ? wn_graph_allocate(t->graph, 1, sizeof *data) : NULL;
        if (data) {
            *data = wn_graph_dense_data(t->graph, *t->views[value]);
            t->views[value] = data;
        }
    }
}

static void leave(wn_tracer *t, wn_segment *segment) {
    wn_graph *graph = t->graph;
    segment->end = t->position;
    segment->last = t->position == t->script->steps.count;
    const size_t model_outputs = segment->last ? t->script->model->output_count : 0;
    size_t room = t->answers.count;
    for (wn_value value = 1; value <= t->script->values.count; value++)
        room += t->views[value] && wn_is_alive(t->script, value, t->position + segment->last);
    segment->exits = wn_pool_allocate(&segment->pool, room, sizeof *segment->exits);
    segment->outputs = wn_pool_allocate(&segment->pool, model_outputs + room, sizeof *segment->outputs);
    if (!segment->exits || !segment->outputs) {
        wn_graph_fail(graph, WN_ERROR_MEMORY, "out of memory");
        return;
    }
    for (size_t i = 0; i < model_outputs; i++)
        add_model_output(t, segment, i);
    settle_values(t, segment->last);
    leaving l = {graph,
                 segment,
                 {&segment->constants, {.allocator = graph->pool.allocator}},
                 wn_graph_allocate(graph, graph->storage_count, sizeof *l.outputs)};
    for (wn_value value = 1; value <= t->script->values.count; value++)
        if (t->views[value])
            add_exit(&l, value, false, *t->views[value]);
    for (size_t i = 0; i < t->answers.count; i++)
        add_exit(&l, WN_NO_VALUE, t->answers.items[i].demanded, t->answers.items[i].view);
    wn_copier_release(&l.copier);
    if (segment->constants.status != WN_OK)
        wn_graph_fail(graph, WN_ERROR_MEMORY, "out of memory");
}

void wn_trace(wn_graph *graph, const wn_model *model, size_t position, const wn_state *state, wn_segment *segment) {
    const wn_script *script = &model->script;
    wn_tracer t = {graph, script, wn_graph_allocate(graph, script->values.count + 1, sizeof *t.views), position};
    if (!t.views)
        return;
    graph->tracer = &t;
    enter(&t, state);
    for (bool going = true; going && graph->status == WN_OK && t.position < script->steps.count;) {
        const wn_script_step *step = &script->steps.items[t.position];
        going = take_step(&t, step);
        wn_blame_step(step, graph->status, graph->error);
    }
    graph->tracer = NULL;
    if (graph->status == WN_OK)
        leave(&t, segment);
    wn_release(graph->pool.allocator, t.answers.items);
}
