/* The runtime's side of wn_plan_builder. */
#include "dispatch/builder.h"

#include <string.h>

#include "dispatch/policy.h"

/* Stops variants that ask for one another without end. */
#define MAX_DEPTH 8

/* For estimates: handing a step to a team and meeting again; calling a step; packing one byte during a run. */
#define TEAM_CYCLES 4000
#define STEP_CYCLES 50
#define PACK_CYCLES_PER_BYTE 0.15

/* One call of one prepare function. */
typedef struct builder {
    wn_plan_builder base;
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
    return buffer.space == WN_SPACE_PACKED ||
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

/* `alone` keeps a step that is too short to pay for a barrier on one thread. */
static wn_status add_task(builder *b, const wn_step *step, bool alone) {
    if (b->status != WN_OK || step->units <= 0)
        return b->status;
    wn_build *build = b->build;
    const int threads = alone ? 1 : (int)wn_min(b->threads, step->units);
    const double longest_share = (double)wn_ceil_div(step->units, threads) / (double)step->units;
    build->totals.cycles += STEP_CYCLES + step->cycles * longest_share + (threads > 1 ? TEAM_CYCLES : 0);
    build->threads = threads > build->threads ? threads : build->threads;
    if (step->thread_scratch > build->thread_scratch)
        build->thread_scratch = step->thread_scratch;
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

static wn_status request_packing(wn_build *build, const wn_pack_request *request, wn_buffer *packed) {
    *packed = (wn_buffer){.space = WN_SPACE_PACKED, .index = (int)build->requests.count};
    if (!build->plan)
        return WN_OK;
    if (!WN_GROW(build->plan->pool.allocator, &build->requests))
        return wn_out_of_memory(build->error);
    build->requests.items[build->requests.count++] = *request;
    return WN_OK;
}

static wn_buffer pack(wn_plan_builder *plan, const int *inputs, size_t count, const wn_packing *packing,
                      const wn_pack_layout *layout) {
    builder *b = inside(plan);
    wn_pack_request request = {.packing = packing, .layout = *layout};
    if (count > WN_MAX_PACKED_INPUTS) {
        remember(b, declined(b->build, "packs too many inputs together"));
        return (wn_buffer){WN_SPACE_NONE};
    }
    bool constant = true;
    for (size_t i = 0; i < count; i++) {
        request.sources[i] = b->buffers.inputs[inputs[i]];
        constant &= request.sources[i].space == WN_SPACE_NONE || is_constant(b->build, request.sources[i]);
    }
    if (constant) {
        wn_buffer packed;
        remember(b, request_packing(b->build, &request, &packed));
        return packed;
    }
    const size_t bytes = packing->bytes(layout);
    const pack_params params = {packing, *layout};
    wn_step step = {.run = pack_units,
                    .units = packing->units(layout),
                    WN_PARAMS(params),
                    .buffers = {add_scratch(b->build, bytes)},
                    .cycles = (double)bytes * PACK_CYCLES_PER_BYTE};
    memcpy(&step.buffers[1], request.sources, sizeof request.sources);
    add_task(b, &step, step.cycles < TEAM_CYCLES);
    return step.buffers[0];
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

    wn_decision decision;
    build->depth++;
    wn_status status = wn_decide(build, child, &decision)
                           ? wn_build_choice(build, child, &decision.choice, inputs, outputs)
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

static const struct wn_builder_calls calls = {decline, need_dense, input,       output,   scratch,
                                              pack,    add_step,   start_child, add_child};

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
static wn_status make_input_dense(wn_build *build, wn_operand *operand, wn_buffer *buffer) {
    const wn_pack_layout strided = {.source = *operand};
    const wn_buffer source = *buffer;
    wn_make_dense(operand);
    if (is_constant(build, source))
        return request_packing(build, &(wn_pack_request){{source}, &wn_packing_dense, strided}, buffer);
    *buffer = add_scratch(build, wn_dense_bytes(operand));
    return add_copy(build, &strided.source, source, operand, *buffer);
}

/* Calls prepare on the problem with the operands in `dense` made so. */
static wn_status prepare(builder *b, const wn_problem *problem, const wn_choice *choice, unsigned dense,
                         const wn_buffer *outputs) {
    wn_problem seen = *problem;
    for (int i = 0; i < seen.input_count; i++)
        if (dense & WN_INPUT_BIT(i))
            WN_TRY(make_input_dense(b->build, &seen.inputs[i], &b->buffers.inputs[i]));
    for (int i = 0; i < seen.output_count; i++) {
        if (dense & WN_OUTPUT_BIT(i)) {
            wn_make_dense(&seen.outputs[i]);
            b->buffers.outputs[i] = add_scratch(b->build, wn_dense_bytes(&seen.outputs[i]));
        }
    }
    const wn_status status = choice->entry->variant->prepare(&seen, choice->knobs, &b->base);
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

    const wn_build before = *build;
    const size_t task_count = build->plan ? build->plan->schedule.count : 0;
    const size_t child_count = build->plan ? build->plan->children.count : 0;
    unsigned dense = strided_operands(problem, choice->entry->variant->takes_strides);
    for (;;) {
        builder b = {.base = {sizeof b.base, &build->context->device, build->streamed, &calls},
                     .build = build,
                     .op = problem->op,
                     .threads = choice->threads};
        for (int i = 0; i < problem->input_count; i++)
            if (wn_is_present(&problem->inputs[i]))
                b.buffers.inputs[i] = inputs[i];
        memcpy(b.buffers.outputs, outputs, (size_t)problem->output_count * sizeof *outputs);
        const wn_status status = prepare(&b, problem, choice, dense, outputs);
        const unsigned more = b.wants_dense ? b.wants_dense & strided_operands(problem, false) & ~dense : 0;
        if (!more || status == WN_ERROR_MEMORY)
            return status;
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
