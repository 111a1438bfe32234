#include "graph/lower.h"

#include "graph/arena.h"
#include "graph/constant.h"

typedef struct storage_note {
    size_t last_use;  /* the index of a node */
    wn_extent extent; /* empty while the storage is not alive */
    int64_t offset;
    int64_t counted_bytes; /* of a constant, towards what a run reads */
} storage_note;

typedef struct lowering {
    wn_graph *graph;
    const wn_program_request *request;
    wn_program *program;
    storage_note *notes;
    wn_arena arena;
} lowering;

static int64_t bytes_of(const wn_storage *storage, int64_t elements) {
    return elements * (int64_t)wn_dtype_size(storage->dtype);
}

static bool in_arena(const wn_view *view) {
    return view->storage && view->storage->kind == WN_STORAGE_ARENA;
}

/* Finds when each storage dies, and how many bytes of constants a run reads. */
static int64_t survey(lowering *l) {
    int64_t total = 0;
    for (size_t n = 0; n < l->graph->nodes.count; n++) {
        const wn_node *node = l->graph->nodes.items[n];
        for (int i = 0; i < node->output_count; i++)
            l->notes[node->outputs[i].storage->serial].last_use = n;
        for (int i = 0; i < node->input_count; i++) {
            const wn_view input = node->inputs[i];
            if (!input.storage)
                continue;
            storage_note *note = &l->notes[input.storage->serial];
            note->last_use = n;
            if (!wn_is_constant(input) || wn_node_is(node, "gather"))
                continue;
            const int64_t uncounted = bytes_of(input.storage, input.storage->elements) - note->counted_bytes;
            const int64_t bytes = wn_min(bytes_of(input.storage, wn_view_elements(wn_view_shrunk(input))), uncounted);
            note->counted_bytes += bytes;
            total += bytes;
        }
    }
    return total;
}

static wn_status make_plan(lowering *l, const wn_node *node, const wn_problem *problem, wn_plan **plan) {
    wn_constant_source sources[WN_MAX_INPUTS];
    wn_constant constants[WN_MAX_INPUTS] = {0};
    for (int i = 0; i < node->input_count; i++) {
        sources[i] = (wn_constant_source){l->graph, wn_node_operand(node, i)};
        if (wn_is_constant(sources[i].view))
            constants[i] = wn_constant_of(&sources[i]);
    }
    /* Masks and positions come with each new length, and must not pile up in the model. */
    const bool own = node->op->elementwise;
    const wn_plan_request request = {.problem = problem,
                                     .streamed = l->program->streamed,
                                     .reference = l->request->reference,
                                     .constants = l->request->draft ? NULL : constants,
                                     .store = own ? &l->program->store : &l->program->model->store};
    return wn_plan_build(l->graph->context, &request, plan, l->graph->error);
}

/* Whether the output may overwrite this input: it dies here, and the node reads its storage in no other way. */
static bool can_overwrite(const lowering *l, size_t n, const wn_problem *problem, int input) {
    const wn_node *node = l->graph->nodes.items[n];
    const wn_view *view = &node->inputs[input], *output = &node->outputs[node->op->inputs[input].output];
    if (!in_arena(view) || l->notes[view->storage->serial].last_use != n || view->offset != output->offset ||
        view->storage->elements < output->storage->elements)
        return false;
    for (int i = 0; i < node->input_count; i++)
        if (node->inputs[i].storage == view->storage &&
            (!wn_view_same(&node->inputs[i], view) || !wn_problem_in_place(problem, i) ||
             node->op->inputs[i].output != node->op->inputs[input].output))
            return false;
    return true;
}

static void place_output(lowering *l, size_t n, const wn_problem *problem, int output) {
    const wn_node *node = l->graph->nodes.items[n];
    const wn_storage *storage = node->outputs[output].storage;
    storage_note *note = &l->notes[storage->serial];
    if (!in_arena(&node->outputs[output]) || note->extent.bytes > 0)
        return;
    for (int i = 0; i < node->input_count && note->extent.bytes == 0; i++) {
        if (node->op->inputs[i].output == output && can_overwrite(l, n, problem, i)) {
            storage_note *dying = &l->notes[node->inputs[i].storage->serial];
            note->extent = dying->extent;
            dying->extent = (wn_extent){0};
        }
    }
    if (note->extent.bytes == 0)
        note->extent = wn_arena_take(&l->arena, bytes_of(storage, storage->elements));
    note->offset = note->extent.offset;
}

static void release_if_dead(lowering *l, size_t n, const wn_view *view) {
    storage_note *note = in_arena(view) ? &l->notes[view->storage->serial] : NULL;
    if (note && note->last_use == n) {
        wn_arena_give_back(&l->arena, note->extent);
        note->extent = (wn_extent){0};
    }
}

static wn_buffer buffer_of(const lowering *l, const wn_view *view) {
    if (!view->storage || wn_is_constant(*view))
        return (wn_buffer){WN_SPACE_NONE};
    const wn_storage *storage = view->storage;
    const int64_t offset = bytes_of(storage, view->offset);
    if (in_arena(view))
        return (wn_buffer){WN_SPACE_SCRATCH, .offset = (ptrdiff_t)(l->notes[storage->serial].offset + offset)};
    const wn_space space = storage->kind == WN_STORAGE_INPUT ? WN_SPACE_INPUT : WN_SPACE_OUTPUT;
    return (wn_buffer){space, (int)storage->index, .offset = (ptrdiff_t)offset};
}

static wn_status lower_node(lowering *l, size_t n) {
    const wn_node *node = l->graph->nodes.items[n];
    wn_program *program = l->program;
    wn_error *error = l->graph->error;
    wn_problem problem;
    wn_plan *plan = NULL;
    WN_TRY(wn_node_problem(node, true, &problem, error));
    WN_TRY(make_plan(l, node, &problem, &plan));
    program->stages[program->stage_count++] = (wn_stage){plan, node->name};

    /* Scratch is given back last and taken first, so that one plan after another works in the same warm memory. */
    const wn_extent scratch = wn_arena_take(&l->arena, (int64_t)plan->shared_scratch);
    wn_buffer inputs[WN_MAX_INPUTS] = {0}, outputs[WN_MAX_OUTPUTS] = {0};
    for (int i = 0; i < node->output_count; i++) {
        place_output(l, n, &problem, i);
        outputs[i] = buffer_of(l, &node->outputs[i]);
    }
    if (l->arena.bytes > WN_MAX_OPERAND_BYTES)
        return wn_fail(error, WN_ERROR_MEMORY, "the values that are alive at once are too large; use smaller shapes");
    for (int i = 0; i < node->input_count; i++) {
        inputs[i] = buffer_of(l, &node->inputs[i]);
        release_if_dead(l, n, &node->inputs[i]);
    }
    for (int i = 0; i < node->output_count; i++)
        release_if_dead(l, n, &node->outputs[i]);
    wn_arena_give_back(&l->arena, scratch);
    if (l->request->draft)
        return WN_OK;
    const wn_placement placement = {inputs, outputs, {WN_SPACE_SCRATCH, .offset = (ptrdiff_t)scratch.offset}};
    return wn_schedule_append(&l->graph->context->allocator, &program->schedule, &plan->schedule, &placement, n, error);
}

wn_status wn_lower(wn_graph *graph, const wn_program_request *request, wn_program *program) {
    lowering l = {graph, request, program, wn_graph_allocate(graph, graph->storage_count, sizeof *l.notes)};
    program->stages = wn_pool_allocate(&program->pool, graph->nodes.count, sizeof *program->stages);
    if (!l.notes || !program->stages)
        return wn_out_of_memory(graph->error);
    program->streamed = survey(&l) > wn_device_last_cache(&graph->context->device) / 2;
    for (size_t n = 0; n < graph->nodes.count; n++) {
        const wn_status status = lower_node(&l, n);
        if (status != WN_OK) {
            wn_error_prefix(graph->error, "node \"%s\"", graph->nodes.items[n]->name);
            return status;
        }
    }
    program->arena_bytes = (size_t)l.arena.bytes;
    return WN_OK;
}
