/* The runtime's side of wn_plan_builder. */
#include "dispatch/builder.h"

#include <string.h>

#include "dispatch/gpu.h"
#include "dispatch/policy.h"

/* Stops variants that ask for one another without end. */
#define MAX_DEPTH 8

/* For estimates: handing a step to a team and meeting again; calling a step; packing one byte during a run. */
#define TEAM_CYCLES 4000
#define STEP_CYCLES 50
#define PACK_CYCLES_PER_BYTE 0.15

/* A constant comes from memory, where other operands come from the caches. */
#define REPACK_CYCLES_PER_BYTE 0.4

/* The index of a scratch buffer that holds a repacked constant. Children take it for a constant, so that they have the
 * keys, the choices and the bits that they would have without repack. */
#define REPACKED 1

/* One call of one prepare function. */
typedef struct builder {
    wn_gpu_builder base;
    wn_build *build;
    const wn_op *op;
    int threads;
    wn_own_buffers buffers;
    unsigned wants_dense;
    bool spread; /* some step went to more than one thread */
    wn_status status;
} builder;

static builder *inside(wn_plan_builder *plan) {
    return (builder *)plan;
}

static wn_status remember(builder *b, wn_status status) {
    if (b->status == WN_OK)
        b->status = status;
    return b->status;
}

static wn_status declined(wn_build *build, const char *reason) {
    if (!build->totals.declined)
        build->totals.declined = reason;
    return WN_ERROR_UNSUPPORTED;
}

static bool is_constant(const wn_build *build, wn_buffer buffer) {
    return buffer.space == WN_SPACE_PACKED || (buffer.space == WN_SPACE_SCRATCH && buffer.index == REPACKED) ||
           (buffer.space == WN_SPACE_INPUT && (build->constant_inputs & WN_INPUT_BIT(buffer.index)));
}

/* Steps and scratch */

static wn_buffer add_scratch(wn_build *build, size_t bytes) {
    const wn_buffer buffer = {.space = WN_SPACE_SCRATCH, .offset = (ptrdiff_t)build->shared_scratch};
    build->shared_scratch += wn_align(bytes);
    return buffer;
}

static wn_status record_task(const builder *b, const wn_step *step, int threads) {
    wn_plan *plan = b->build->plan;
    const void *params = wn_pool_copy(&plan->pool, step->params, step->params_size);
    if (!params || !WN_GROW(plan->pool.allocator, &plan->schedule))
        return wn_out_of_memory(b->build->error);
    wn_task *task = &plan->schedule.items[plan->schedule.count++];
    *task = (wn_task){.run = step->run, .params = params, .units = step->units, .threads = threads, .op = b->op};
    for (int i = 0; i < WN_MAX_STEP_BUFFERS; i++) {
        task->buffers[i] = step->buffers[i];
        if (step->buffers[i].space != WN_SPACE_NONE)
            task->buffer_count = i + 1;
    }
    return WN_OK;
}

static void note_constants(wn_build *build, const wn_step *step) {
    for (const wn_buffer *buffer = step->buffers; buffer < step->buffers + WN_MAX_STEP_BUFFERS; buffer++) {
        if (buffer->space == WN_SPACE_INPUT)
            build->read_constants |= build->constant_inputs & WN_INPUT_BIT(buffer->index);
        if (buffer->space != WN_SPACE_PACKED)
            continue;
        build->totals.packed_bytes += build->unread[buffer->index % WN_RECENT_REQUESTS];
        build->unread[buffer->index % WN_RECENT_REQUESTS] = 0;
        if (build->lists_requests)
            build->requests.items[buffer->index].read = true;
    }
}

/* `alone` keeps a step that is too short to pay for a barrier on one thread. */
static wn_status add_task(builder *b, const wn_step *step, bool alone) {
    if (b->status != WN_OK || step->units <= 0)
        return b->status;
    wn_build *build = b->build;
    if (b->base.gpu && step->run)
        return remember(b, declined(build, "needs constants where the problem has inputs"));
    const int threads = alone ? 1 : (int)wn_min(b->threads, step->units);
    const double longest_share = (double)wn_ceil_div(step->units, threads) / (double)step->units;
    build->totals.cycles += STEP_CYCLES + step->cycles * longest_share + (threads > 1 ? TEAM_CYCLES : 0);
    build->threads = threads > build->threads ? threads : build->threads;
    if (step->thread_scratch > build->thread_scratch)
        build->thread_scratch = step->thread_scratch;
    build->totals.scratch_bytes = build->shared_scratch + wn_align(build->thread_scratch) * (size_t)build->threads;
    if (build->constant_inputs)
        note_constants(build, step);
    b->spread |= threads > 1;
    return build->plan ? remember(b, record_task(b, step, threads)) : WN_OK;
}

/* Packings */

typedef struct pack_params {
    const wn_packing *packing;
    wn_pack_layout layout;
} pack_params;

static wn_status pack_units(const wn_work *work, int64_t begin, int64_t end) {
    const pack_params *p = work->params;
    wn_run_packing(p->packing, &p->layout, (const void *const *)&work->buffers[1], work->buffers[0], begin, end);
    return WN_OK;
}

static wn_buffer request_packing(builder *b, const wn_pack_request *request) {
    wn_build *build = b->build;
    const size_t index = build->requests.count;
    if (build->lists_requests && !WN_GROW(&build->context->allocator, &build->requests)) {
        remember(b, wn_out_of_memory(build->error));
        return (wn_buffer){WN_SPACE_NONE};
    }
    if (build->lists_requests)
        build->requests.items[index] = *request;
    build->requests.count++;
    build->unread[index % WN_RECENT_REQUESTS] = wn_align(request->packing->bytes(&request->layout));
    uint64_t hash = wn_hash(build->totals.packings + 1, request->packing->name, strlen(request->packing->name));
    for (size_t i = 0; i < WN_COUNT(request->layout.params); i++)
        hash = (hash ^ (uint64_t)request->layout.params[i]) * UINT64_C(0x9e3779b97f4a7c15);
    build->totals.packings = hash;
    return (wn_buffer){.space = WN_SPACE_PACKED, .index = (int)index};
}

static wn_buffer add_packing_step(builder *b, const wn_pack_request *request, bool constant) {
    const size_t bytes = request->packing->bytes(&request->layout);
    const pack_params params = {request->packing, request->layout};
    wn_step step = {.run = pack_units,
                    .units = request->packing->units(&request->layout),
                    WN_PARAMS(params),
                    .buffers = {add_scratch(b->build, bytes)},
                    .cycles = (double)bytes * (constant ? REPACK_CYCLES_PER_BYTE : PACK_CYCLES_PER_BYTE)};
    memcpy(&step.buffers[1], request->sources, sizeof request->sources);
    add_task(b, &step, step.cycles < TEAM_CYCLES);
    step.buffers[0].index = constant ? REPACKED : 0;
    return step.buffers[0];
}

/* Constants are packed once, and all else by a step. Under repack so are constants, except for those that would have to
 * be held in some other form for it. */
static wn_buffer serve_request(builder *b, const wn_pack_request *request) {
    const wn_buffer *first = request->sources;
    bool constant = true;
    bool step = first->space == WN_SPACE_INPUT && (b->build->packable & WN_INPUT_BIT(first->index));
    for (const wn_buffer *source = first; source < first + WN_MAX_PACKED_INPUTS; source++) {
        constant &= source->space == WN_SPACE_NONE || is_constant(b->build, *source);
        step |= source->space == WN_SPACE_SCRATCH;
    }
    return constant && !step ? request_packing(b, request) : add_packing_step(b, request, constant);
}

static wn_buffer pack(wn_plan_builder *plan, const int *inputs, size_t count, const wn_packing *packing,
                      const wn_pack_layout *layout) {
    builder *b = inside(plan);
    wn_pack_request request = {.packing = packing, .layout = *layout};
    if (count > WN_MAX_PACKED_INPUTS) {
        remember(b, declined(b->build, "packs too many inputs together"));
        return (wn_buffer){WN_SPACE_NONE};
    }
    for (size_t i = 0; i < count; i++)
        request.sources[i] = b->buffers.inputs[inputs[i]];
    return serve_request(b, &request);
}

/* Under repack, a constant that lies strided or misaligned is gathered by a step, where otherwise a copy is held. */
static void gather_constants(builder *b, const wn_problem *problem) {
    wn_build *build = b->build;
    build->packable = build->constants ? 0 : build->constant_inputs;
    for (int i = 0; build->constants && i < problem->input_count; i++) {
        const wn_constant *constant = &build->constants[i];
        const wn_operand *operand = &problem->inputs[i];
        const void *origin = constant->data ? constant->data : constant->origin;
        if (!operand->constant || !constant->lasting || !origin)
            continue;
        if (constant->data && wn_is_aligned(origin, operand->dtype)) {
            build->packable |= WN_INPUT_BIT(i);
        } else if (wn_is_dense(operand) && !(constant->data && problem->op->inputs[i].any_alignment)) {
            const wn_pack_request request = {{{.space = WN_SPACE_ADDRESS, .address = (char *)origin}},
                                             &wn_packing_dense,
                                             {constant->data ? *operand : *constant->strided}};
            b->buffers.inputs[i] = add_packing_step(b, &request, true);
        }
    }
}

/* Children */

static wn_status record_child(wn_build *build, const wn_problem *child, const wn_decision *decision) {
    wn_plan *plan = build->plan;
    if (!WN_GROW(plan->pool.allocator, &plan->children))
        return wn_out_of_memory(build->error);
    return wn_describe_decision(plan, child, decision, &plan->children.items[plan->children.count++], build->error);
}

static wn_status build_child(wn_build *build, wn_problem *child, const wn_buffer *inputs, const wn_buffer *outputs) {
    if (build->depth == MAX_DEPTH)
        return declined(build, "nests its children too deeply");
    for (int i = 0; i < child->input_count; i++)
        child->inputs[i].constant = wn_is_present(&child->inputs[i]) && is_constant(build, inputs[i]);
    if (wn_problem_finish(child, NULL) != WN_OK)
        return declined(build, "asks for a child problem that is not valid");
    wn_problem_simplify(child);

    wn_decision decision = {0};
    build->depth++;
    const bool accepted = wn_decide(build, child, &decision);
    if (accepted && build->lean)
        wn_decide_lean(build, child, &decision);
    decision.choice.repack = decision.choice.lean = false;
    wn_status status = accepted ? wn_build_choice(build, child, &decision.choice, inputs, outputs)
                                : declined(build, "needs a child that no variant accepts");
    build->depth--;
    build->totals.child_count++;
    if (status == WN_OK && build->plan)
        status = record_child(build, child, &decision);
    return status;
}

static wn_status start_child_in(wn_build *build, const char *name, wn_problem *child) {
    const wn_op *op = wn_context_op(build->context, name);
    if (!op)
        return declined(build, "needs an op that this context lacks");
    wn_problem_start(child, op);
    return WN_OK;
}

static wn_status add_copy(wn_build *build, const wn_operand *from, wn_buffer source, const wn_operand *to,
                          wn_buffer target) {
    wn_problem copy;
    WN_TRY(start_child_in(build, "copy", &copy));
    copy.inputs[0] = *from;
    copy.outputs[0] = *to;
    return build_child(build, &copy, &source, &target);
}

/* The calls that variants make */

static wn_status decline(wn_plan_builder *plan, const char *reason) {
    return remember(inside(plan), declined(inside(plan)->build, reason));
}

static wn_status need_dense(wn_plan_builder *plan, unsigned operands) {
    inside(plan)->wants_dense |= operands;
    return decline(plan, "needs dense operands");
}

static wn_buffer input(wn_plan_builder *plan, int index) {
    return inside(plan)->buffers.inputs[index];
}

static wn_buffer output(wn_plan_builder *plan, int index) {
    return inside(plan)->buffers.outputs[index];
}

static wn_buffer scratch(wn_plan_builder *plan, size_t bytes) {
    return add_scratch(inside(plan)->build, bytes);
}

static wn_status add_step(wn_plan_builder *plan, const wn_step *step) {
    return add_task(inside(plan), step, false);
}

static wn_status add_launch(wn_plan_builder *plan, const wn_launch *launch) {
    wn_step step = {.units = 1, WN_PARAMS(*launch), .cycles = launch->cycles};
    for (int i = 0; i < WN_MAX_SLOTS; i++)
        step.buffers[i] = launch->slots[i].buffer;
    return add_task(inside(plan), &step, true);
}

static wn_status start_child(wn_plan_builder *plan, const char *op, wn_problem *child) {
    return remember(inside(plan), start_child_in(inside(plan)->build, op, child));
}

static wn_status add_child(wn_plan_builder *plan, const wn_problem *child, const wn_buffer *inputs,
                           const wn_buffer *outputs) {
    builder *b = inside(plan);
    if (b->status != WN_OK)
        return b->status;
    wn_problem finished = *child;
    return remember(b, build_child(b->build, &finished, inputs, outputs));
}

static void *own(wn_plan_builder *plan, const wn_resource *resource, const void *argument) {
    builder *b = inside(plan);
    wn_plan *made = b->build->plan;
    if (!made || b->status != WN_OK)
        return NULL;
    if (!WN_GROW(made->pool.allocator, &made->owned)) {
        remember(b, wn_out_of_memory(b->build->error));
        return NULL;
    }
    void *object = resource->create(argument);
    if (!object)
        remember(b, declined(b->build, "could not create what it needs"));
    else if (resource->destroy)
        made->owned.items[made->owned.count++] = (wn_owned){object, resource->destroy};
    return object;
}

static const wn_builder_calls calls = {decline, need_dense, input,       output,    scratch,
                                       pack,    add_step,   start_child, add_child, own};

/* Preparing */

static unsigned strided_operands(const wn_problem *problem, bool only_constants) {
    unsigned operands = 0;
    for (int i = 0; i < problem->input_count; i++)
        if ((problem->inputs[i].constant || !only_constants) && !wn_is_dense(&problem->inputs[i]))
            operands |= WN_INPUT_BIT(i);
    for (int i = 0; i < problem->output_count && !only_constants; i++)
        if (!wn_is_dense(&problem->outputs[i]))
            operands |= WN_OUTPUT_BIT(i);
    return operands;
}

/* Replaces an input and its buffer by a dense copy: made once if it is constant, else by a step. */
static wn_status make_input_dense(builder *b, wn_operand *operand, wn_buffer *buffer) {
    wn_build *build = b->build;
    const wn_pack_layout strided = {.source = *operand};
    const wn_buffer source = *buffer;
    wn_make_dense(operand);
    if (is_constant(build, source)) {
        *buffer = serve_request(b, &(wn_pack_request){{source}, &wn_packing_dense, strided});
        return b->status;
    }
    *buffer = add_scratch(build, wn_dense_bytes(operand));
    return add_copy(build, &strided.source, source, operand, *buffer);
}

/* Calls prepare on the problem with the operands in `dense` made so. */
static wn_status prepare(builder *b, const wn_problem *problem, const wn_choice *choice, unsigned dense,
                         const wn_buffer *outputs) {
    wn_problem seen = *problem;
    if (b->build->depth == 0) {
        b->build->lean = choice->lean;
        if (choice->repack)
            gather_constants(b, problem);
    }
    for (int i = 0; i < seen.input_count; i++)
        if (dense & WN_INPUT_BIT(i))
            WN_TRY(make_input_dense(b, &seen.inputs[i], &b->buffers.inputs[i]));
    for (int i = 0; i < seen.output_count; i++) {
        if (dense & WN_OUTPUT_BIT(i)) {
            wn_make_dense(&seen.outputs[i]);
            b->buffers.outputs[i] = add_scratch(b->build, wn_dense_bytes(&seen.outputs[i]));
        }
    }
    const wn_status status = choice->entry->variant->prepare(&seen, choice->knobs, &b->base.base);
    if (b->status == WN_OK && status != WN_OK)
        return declined(b->build, "failed without giving a reason");
    WN_TRY(b->status);
    if (choice->threads > 1 && !b->spread)
        return declined(b->build, "has too little work to share between threads");
    for (int i = 0; i < seen.output_count; i++)
        if (dense & WN_OUTPUT_BIT(i))
            WN_TRY(add_copy(b->build, &seen.outputs[i], b->buffers.outputs[i], &problem->outputs[i], outputs[i]));
    return WN_OK;
}

/* Forgets what a call of prepare added. The lists may have moved since, so only their counts go back. */
static void roll_back(wn_build *build, const wn_build *before, size_t task_count, size_t child_count) {
    wn_build restored = *before;
    restored.requests.items = build->requests.items;
    restored.requests.capacity = build->requests.capacity;
    *build = restored;
    if (build->plan) {
        build->plan->schedule.count = task_count;
        build->plan->children.count = child_count;
    }
}

static const char *reason_to_skip(const wn_problem *problem, const wn_entry *entry) {
    if (entry->op != problem->op)
        return "is for another op";
    if (!entry->available)
        return "needs instructions that this CPU lacks";
    if (!wn_dtype_in(wn_problem_dtype(problem), entry->dtypes))
        return "does not take this dtype";
    /* References serve empty tensors, and sums and windows over nothing, so that no other kernel has to. */
    if (entry->reference || entry->parts)
        return NULL;
    if (wn_problem_is_empty(problem))
        return "has nothing to compute";
    for (int i = 0; i < problem->input_count; i++)
        if (wn_is_present(&problem->inputs[i]) && wn_elements(&problem->inputs[i]) == 0)
            return "does not take an empty input";
    return NULL;
}

wn_status wn_build_choice(wn_build *build, const wn_problem *problem, const wn_choice *choice, const wn_buffer *inputs,
                          const wn_buffer *outputs) {
    const char *reason = reason_to_skip(problem, choice->entry);
    reason = reason ? reason : wn_build_refusal(build, problem, choice);
    if (reason)
        return declined(build, reason);
    if (wn_problem_is_empty(problem))
        return WN_OK;

    const wn_side side = build->side;
    const wn_gpu_info *gpu = wn_runs_on_gpu(choice->entry) ? wn_context_gpu(build->context)->picked : NULL;
    build->side = gpu ? WN_SIDE_GPU : WN_SIDE_CPU;
    const wn_build before = *build;
    const size_t task_count = build->plan ? build->plan->schedule.count : 0;
    const size_t child_count = build->plan ? build->plan->children.count : 0;
    unsigned dense = strided_operands(problem, choice->entry->variant->takes_strides);
    for (;;) {
        builder b = {.base = {{sizeof b.base.base, &build->context->device, build->streamed, &calls}, gpu, add_launch},
                     .build = build,
                     .op = problem->op,
                     .threads = choice->threads};
        for (int i = 0; i < problem->input_count; i++)
            if (wn_is_present(&problem->inputs[i]))
                b.buffers.inputs[i] = inputs[i];
        memcpy(b.buffers.outputs, outputs, (size_t)problem->output_count * sizeof *outputs);
        const wn_status status = prepare(&b, problem, choice, dense, outputs);
        const unsigned more = b.wants_dense ? b.wants_dense & strided_operands(problem, false) & ~dense : 0;
        if (!more || status == WN_ERROR_MEMORY) {
            build->side = side;
            return status;
        }
        dense |= more;
        roll_back(build, &before, task_count, child_count);
    }
}

wn_own_buffers wn_build_start(wn_build *build, const wn_problem *problem) {
    wn_own_buffers buffers = {0};
    for (int i = 0; i < problem->input_count; i++) {
        buffers.inputs[i] = (wn_buffer){.space = WN_SPACE_INPUT, .index = i};
        if (problem->inputs[i].constant)
            build->constant_inputs |= WN_INPUT_BIT(i);
    }
    for (int i = 0; i < problem->output_count; i++)
        buffers.outputs[i] = (wn_buffer){.space = WN_SPACE_OUTPUT, .index = i};
    return buffers;
}
