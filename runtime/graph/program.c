#include "graph/lower.h"
#include "graph/passes.h"

static wn_view *bind_inputs(wn_program *program, wn_graph *graph, const wn_shape *shapes) {
    const wn_model *model = program->model;
    wn_view *views = wn_graph_allocate(graph, model->input_count, sizeof *views);
    for (size_t i = 0; views && i < model->input_count; i++) {
        wn_tensor_info *input = &program->inputs[i];
        *input = model->inputs[i];
        if (!wn_graph_check(graph,
                            wn_bind_input(&model->inputs[i], shapes ? &shapes[i] : NULL, &input->shape, graph->error)))
            return NULL;
        views[i] = wn_graph_storage(graph, WN_STORAGE_INPUT, input->dtype, &input->shape);
        if (!views[i].storage) {
            wn_error_prefix(graph->error, "input \"%s\"", input->name);
            return NULL;
        }
        views[i].storage->index = i;
    }
    return views;
}

/* Each output starts as a copy, which a pass removes wherever it can. */
static void bind_output(wn_program *program, wn_graph *graph, size_t index, wn_view value) {
    const wn_tensor_info *declared = &program->model->outputs[index];
    if (declared->dtype != WN_DTYPE_NONE && declared->dtype != wn_view_dtype(value))
        wn_graph_fail(graph, WN_ERROR_FORMAT, "output \"%s\" is declared as %s, but its node gives %s", declared->name,
                      wn_dtype_name(declared->dtype), wn_dtype_name(wn_view_dtype(value)));
    const wn_view target = wn_graph_storage(graph, WN_STORAGE_OUTPUT, wn_view_dtype(value), &value.layout.shape);
    if (!target.storage)
        return;
    target.storage->index = index;
    graph->node_name = declared->name;
    wn_graph_write(graph, value, target);
    wn_tensor_info *output = &program->outputs[index];
    *output = declared->shape.rank == wn_view_rank(value) ? *declared : (wn_tensor_info){.name = declared->name};
    output->dtype = wn_view_dtype(value);
    output->shape = value.layout.shape;
}

static wn_status build(wn_program *program, wn_graph *graph, const wn_program_request *request) {
    static void (*const passes[])(wn_graph *) = {wn_fuse_patterns, wn_fuse_epilogues, wn_look_up_one_hots,
                                                 wn_share_copies, wn_elide_copies};
    const wn_model *model = program->model;
    program->inputs = wn_pool_allocate(&program->pool, model->input_count, sizeof *program->inputs);
    program->outputs = wn_pool_allocate(&program->pool, model->output_count, sizeof *program->outputs);
    if (!program->inputs || !program->outputs)
        return wn_out_of_memory(graph->error);
    const wn_view *inputs = bind_inputs(program, graph, request->input_shapes);
    wn_view *outputs = wn_graph_allocate(graph, model->output_count, sizeof *outputs);
    if (!inputs || !outputs)
        return graph->status;
    model->import(model, graph, inputs, outputs);
    for (size_t i = 0; i < model->output_count; i++)
        bind_output(program, graph, i, outputs[i]);
    for (size_t i = 0; i < WN_COUNT(passes) && graph->status == WN_OK; i++) {
        wn_graph_prune(graph);
        passes[i](graph);
    }
    WN_TRY(graph->status);
    wn_graph_prune(graph);
    return wn_lower(graph, request, program);
}

static wn_status allocate_memory(wn_program *program, wn_error *error) {
    const size_t bytes = program->arena_bytes + wn_schedule_thread_bytes(&program->schedule);
    program->memory = wn_allocate(&program->model->context->allocator, bytes);
    if (!program->memory)
        return wn_fail(error, WN_ERROR_MEMORY, "out of memory: these shapes need an arena of %zu bytes", bytes);
    return WN_OK;
}

wn_status wn_program_build(wn_model *model, const wn_program_request *request, wn_program **program, wn_error *error) {
    if (program)
        *program = NULL;
    if (!model || !program)
        return wn_fail(error, WN_ERROR_ARGUMENT, "a program needs a model, and a place for the result");
    const wn_allocator *allocator = &model->context->allocator;
    wn_program *made = wn_allocate(allocator, sizeof *made);
    if (!made)
        return wn_out_of_memory(error);
    *made = (wn_program){.model = model, .pool = {.allocator = allocator}, .store = wn_store_over(allocator)};
    wn_graph graph = wn_graph_start(model->context, error);
    wn_status status = build(made, &graph, request);
    wn_graph_release(&graph);
    if (status == WN_OK && !request->draft)
        status = allocate_memory(made, error);
    if (status == WN_OK)
        *program = made;
    else
        wn_program_destroy(made);
    return status;
}

wn_status wn_program_create(wn_model *model, const wn_shape *input_shapes, wn_program **program, wn_error *error) {
    return wn_program_build(model, &(wn_program_request){.input_shapes = input_shapes}, program, error);
}

void wn_program_destroy(wn_program *program) {
    if (!program)
        return;
    const wn_allocator *allocator = &program->model->context->allocator;
    for (size_t i = 0; i < program->stage_count; i++)
        wn_plan_destroy(program->stages[i].plan);
    wn_schedule_release(allocator, &program->schedule);
    wn_store_release(&program->store);
    wn_pool_release(&program->pool);
    wn_release(allocator, program->memory);
    wn_release(allocator, program);
}

static wn_status check_buffer(const char *role, const wn_tensor_info *info, const void *buffer, wn_error *error) {
    if (!buffer && wn_shape_elements(&info->shape) > 0)
        return wn_fail(error, WN_ERROR_ARGUMENT, "the buffer of %s \"%s\" is NULL", role, info->name);
    if (((uintptr_t)buffer & (wn_dtype_size(info->dtype) - 1)) != 0)
        return wn_fail(error, WN_ERROR_ARGUMENT, "the buffer of %s \"%s\" is not aligned to its %s elements", role,
                       info->name, wn_dtype_name(info->dtype));
    return WN_OK;
}

wn_status wn_program_run(wn_program *program, const void *const *inputs, void *const *outputs, wn_error *error) {
    if (!program || !program->memory)
        return wn_fail(error, WN_ERROR_ARGUMENT, "the program is %s, and cannot run", program ? "a draft" : "NULL");
    const wn_model *model = program->model;
    for (size_t i = 0; i < model->input_count; i++)
        WN_TRY(check_buffer("input", &program->inputs[i], inputs ? inputs[i] : NULL, error));
    for (size_t i = 0; i < model->output_count; i++)
        WN_TRY(check_buffer("output", &program->outputs[i], outputs ? outputs[i] : NULL, error));
    const wn_frame frame = {inputs, outputs, program->memory, program->memory + program->arena_bytes};
    size_t stage = 0;
    const wn_status status = wn_schedule_run(model->context, &program->schedule, &frame, &stage, error);
    if (status != WN_OK)
        wn_error_prefix(error, "node \"%s\"", program->stages[stage].node_name);
    return status;
}

const wn_tensor_info *wn_program_input(const wn_program *program, size_t index) {
    return index < program->model->input_count ? &program->inputs[index] : NULL;
}

const wn_tensor_info *wn_program_output(const wn_program *program, size_t index) {
    return index < program->model->output_count ? &program->outputs[index] : NULL;
}

size_t wn_program_plan_count(const wn_program *program) {
    return program->stage_count;
}

const wn_plan *wn_program_plan_at(const wn_program *program, size_t index) {
    return index < program->stage_count ? program->stages[index].plan : NULL;
}

const wn_plan_info *wn_program_plan(const wn_program *program, size_t index) {
    return index < program->stage_count ? wn_plan_describe(program->stages[index].plan) : NULL;
}

const char *wn_program_node_name(const wn_program *program, size_t index) {
    return index < program->stage_count ? program->stages[index].node_name : NULL;
}

bool wn_program_streamed(const wn_program *program) {
    return program->streamed;
}

size_t wn_program_arena_bytes(const wn_program *program) {
    return program->arena_bytes;
}
