#include "dispatch/stretch.h"

#include <string.h>

#include "dispatch/mirror.h"

/* A transfer, and where its element 0 lies in the stretch's memory. */
typedef struct crossing {
    wn_transfer transfer;
    int64_t offset;
} crossing;

struct wn_stretch {
    const wn_gpu_link *link;
    wn_lock lock;
    wn_pool pool;
    wn_gpu_script script;
    wn_gpu_commands *commands[2]; /* the second are timed, and recorded when someone first observes */
    size_t *tasks, *owners;       /* of each command */
    double *seconds;
    crossing *crossings;
    size_t crossing_count;
    bool may_fail;
};

typedef struct author {
    wn_stretch *stretch;
    const wn_stretch_request *request;
    wn_mirror mirror;
    wn_error *error;
} author;

static const wn_launch *launch_of(const wn_task *task) {
    return task->params;
}

static wn_span in_bytes(wn_span span, wn_dtype dtype) {
    const int64_t size = (int64_t)wn_dtype_size(dtype);
    return (wn_span){span.low * size, span.high * size};
}

static wn_buffer moved(const author *self, wn_buffer buffer, wn_dtype dtype) {
    const int *shares = self->request->shares;
    if (shares && buffer.space == WN_SPACE_INPUT && shares[buffer.index] >= 0)
        buffer = (wn_buffer){WN_SPACE_OUTPUT, shares[buffer.index], .offset = buffer.offset};
    if (self->request->shifted && (buffer.space == WN_SPACE_INPUT || buffer.space == WN_SPACE_OUTPUT))
        buffer.offset +=
            wn_dtype_size(dtype) < 4 ? (ptrdiff_t)wn_dtype_size(dtype) : 8; /* words may be halves of those */
    return buffer;
}

/* Memory */

static bool add_crossing(author *self, const wn_transfer *transfer) {
    const wn_dtype dtype = transfer->layout.dtype;
    if (wn_elements(&transfer->layout) == 0)
        return true;
    self->stretch->crossings[self->stretch->crossing_count++].transfer = *transfer;
    return wn_mirror_add(&self->mirror, moved(self, transfer->buffer, dtype),
                         in_bytes(wn_span_of(&transfer->layout), dtype));
}

/* A plain address is that of a value in the library itself, such as the zero that pads. */
static bool add_slots(author *self, const wn_task *task) {
    bool granted = true;
    for (int i = 0; granted && i < task->buffer_count; i++) {
        const wn_slot *slot = &launch_of(task)->slots[i];
        const wn_buffer buffer = task->buffers[i];
        if (buffer.space == WN_SPACE_ADDRESS)
            granted = add_crossing(self, &(wn_transfer){buffer, wn_dense(slot->dtype, 1, &slot->span.high)});
        else if (buffer.space != WN_SPACE_NONE && buffer.space != WN_SPACE_GPU)
            granted = wn_mirror_add(&self->mirror, moved(self, buffer, slot->dtype), in_bytes(slot->span, slot->dtype));
    }
    return granted;
}

static wn_status lay_out(author *self) {
    const wn_stretch_request *request = self->request;
    wn_stretch *stretch = self->stretch;
    size_t most = request->transfer_count;
    for (const wn_task *task = request->tasks; task < request->tasks + request->task_count; task++)
        for (int i = 0; i < task->buffer_count; i++)
            most += task->buffers[i].space == WN_SPACE_ADDRESS;
    bool granted = (stretch->crossings = wn_pool_allocate(&stretch->pool, most + 1, sizeof *stretch->crossings));
    for (size_t i = 0; granted && i < request->transfer_count; i++)
        granted = add_crossing(self, &request->transfers[i]);
    for (size_t i = 0; granted && i < request->task_count; i++) {
        granted = add_slots(self, &request->tasks[i]);
        stretch->may_fail |= launch_of(&request->tasks[i])->may_fail;
    }
    if (!granted)
        return wn_out_of_memory(self->error);
    const int64_t bytes = wn_mirror_settle(&self->mirror, WN_ALIGNMENT); /* after the word for faults */
    for (crossing *c = stretch->crossings; c < stretch->crossings + stretch->crossing_count; c++) {
        const wn_operand *layout = &c->transfer.layout;
        c->offset = wn_mirror_find(&self->mirror, moved(self, c->transfer.buffer, layout->dtype),
                                   in_bytes(wn_span_of(layout), layout->dtype));
    }
    return wn_gpu_allocate(stretch->link, bytes, true, &stretch->script.memory, self->error);
}

static bool list_ranges(wn_stretch *stretch, bool download, const wn_span **listed, size_t *count) {
    wn_span *ranges = wn_pool_allocate(&stretch->pool, stretch->crossing_count + 1, sizeof *ranges);
    if (!ranges)
        return false;
    if (stretch->may_fail)
        ranges[(*count)++] = (wn_span){0, sizeof(uint32_t)};
    for (const crossing *c = stretch->crossings; c < stretch->crossings + stretch->crossing_count; c++) {
        const wn_span span = in_bytes(wn_span_of(&c->transfer.layout), c->transfer.layout.dtype);
        if (c->transfer.download == download)
            wn_unite_span(ranges, count, (wn_span){c->offset + span.low, c->offset + span.high});
    }
    *listed = ranges;
    return true;
}

/* Commands */

static wn_gpu_command command_of(const author *self, const wn_task *task) {
    wn_gpu_command command = {launch_of(task)};
    for (int i = 0; i < task->buffer_count; i++) {
        const wn_slot *slot = &command.launch->slots[i];
        const wn_buffer buffer = moved(self, task->buffers[i], slot->dtype);
        if (buffer.space == WN_SPACE_GPU)
            command.places[i] = (wn_gpu_place){(wn_gpu_memory *)buffer.address, buffer.offset};
        else if (buffer.space != WN_SPACE_NONE)
            command.places[i] = (wn_gpu_place){
                self->stretch->script.memory, wn_mirror_find(&self->mirror, buffer, in_bytes(slot->span, slot->dtype))};
    }
    return command;
}

/* In whole quads of words, which is how slots are bound. */
static wn_span reach_of(const wn_gpu_command *command, int slot) {
    const wn_span span = in_bytes(command->launch->slots[slot].span, command->launch->slots[slot].dtype);
    const int64_t origin = command->places[slot].offset;
    return (wn_span){(origin + span.low) / 16, wn_ceil_div(origin + span.high, 16)};
}

static bool collide(const wn_gpu_command *a, const wn_gpu_command *b) {
    for (int i = 0; i < WN_MAX_SLOTS; i++)
        for (int j = 0; a->places[i].memory && j < WN_MAX_SLOTS; j++)
            if (a->places[i].memory == b->places[j].memory &&
                (a->launch->slots[i].written || b->launch->slots[j].written) &&
                reach_of(a, i).low < reach_of(b, j).high && reach_of(b, j).low < reach_of(a, i).high)
                return true;
    return a->launch->may_fail && b->launch->may_fail;
}

static wn_status write_script(author *self) {
    const wn_stretch_request *request = self->request;
    wn_stretch *stretch = self->stretch;
    wn_gpu_script *script = &stretch->script;
    const size_t room = request->task_count + 1;
    wn_gpu_command *commands = wn_pool_allocate(&stretch->pool, room, sizeof *commands);
    stretch->tasks = wn_pool_allocate(&stretch->pool, room, sizeof *stretch->tasks);
    stretch->owners = wn_pool_allocate(&stretch->pool, room, sizeof *stretch->owners);
    stretch->seconds = wn_pool_allocate(&stretch->pool, room, sizeof *stretch->seconds);
    if (!commands || !stretch->tasks || !stretch->owners || !stretch->seconds ||
        !list_ranges(stretch, false, &script->uploads, &script->upload_count) ||
        !list_ranges(stretch, true, &script->downloads, &script->download_count))
        return wn_out_of_memory(self->error);
    script->commands = commands;
    for (size_t i = 0, running = 0; i < request->task_count; i++) {
        wn_gpu_command command = command_of(self, &request->tasks[i]);
        const wn_gpu_place *places = command.places;
        if (command.launch->copies && places[0].memory == places[1].memory && places[0].offset == places[1].offset)
            continue;
        for (size_t earlier = running; earlier < script->command_count && !command.waits; earlier++)
            command.waits = collide(&commands[earlier], &command);
        running = command.waits ? script->command_count : running;
        stretch->tasks[script->command_count] = i;
        stretch->owners[script->command_count] = request->tasks[i].owner;
        commands[script->command_count++] = command;
    }
    return stretch->link->driver->record(stretch->link->gpu, script, false, &stretch->commands[0], self->error);
}

static wn_status create(const wn_context *context, const wn_stretch_request *request, wn_stretch **stretch,
                        wn_error *error) {
    const wn_allocator *allocator = &context->allocator;
    *stretch = NULL;
    author self = {wn_allocate(allocator, sizeof **stretch), request, {allocator}, error};
    if (!self.stretch)
        return wn_out_of_memory(error);
    *self.stretch = (wn_stretch){wn_context_gpu(context), .pool.allocator = allocator};
    wn_status status = lay_out(&self);
    if (status == WN_OK)
        status = write_script(&self);
    wn_mirror_release(&self.mirror);
    if (status == WN_OK)
        *stretch = self.stretch;
    else
        wn_stretch_destroy(self.stretch);
    return status;
}

static void destroy(wn_stretch *stretch) {
    const wn_gpu_link *link = stretch->link;
    const wn_allocator *allocator = stretch->pool.allocator;
    for (size_t i = 0; i < WN_COUNT(stretch->commands); i++)
        if (stretch->commands[i])
            link->driver->discard(link->gpu, stretch->commands[i]);
    if (stretch->script.memory)
        wn_gpu_release(link, stretch->script.memory);
    wn_pool_release(&stretch->pool);
    wn_release(allocator, stretch);
}

/* Running */

static void cross(const wn_stretch *stretch, const wn_frame *frame, bool download) {
    for (const crossing *c = stretch->crossings; c < stretch->crossings + stretch->crossing_count; c++) {
        if (c->transfer.download != download)
            continue;
        const wn_operand *layout = &c->transfer.layout;
        void *own = wn_resolved(&c->transfer.buffer, frame), *mirrored = stretch->script.memory->host + c->offset;
        void *to = download ? own : mirrored;
        const void *from = download ? mirrored : own;
        if (wn_is_dense(layout))
            memcpy(to, from, wn_dense_bytes(layout));
        else
            wn_copy_elements(layout, from, layout, to, 0, wn_elements(layout));
    }
}

static wn_status run_alone(wn_stretch *stretch, const wn_frame *frame, size_t *culprit, wn_error *error) {
    const wn_gpu_link *link = stretch->link;
    const wn_observer *observer = frame->observer;
    const bool timed = observer && observer->credit && link->picked->timestamps;
    if (!stretch->commands[timed])
        WN_TRY(link->driver->record(link->gpu, &stretch->script, true, &stretch->commands[timed], error));
    uint32_t fault = WN_NO_FAULT;
    memcpy(stretch->script.memory->host, &fault, sizeof fault);
    cross(stretch, frame, false);
    WN_TRY(link->driver->run(link->gpu, stretch->commands[timed], timed ? stretch->seconds : NULL, error));
    memcpy(&fault, stretch->script.memory->host, sizeof fault);
    if (fault < stretch->script.command_count) {
        *culprit = stretch->tasks[fault];
        return WN_ERROR_DATA;
    }
    cross(stretch, frame, true);
    for (size_t i = 0; timed && i < stretch->script.command_count; i++)
        observer->credit(observer->user, stretch->owners[i], stretch->seconds[i]);
    return WN_OK;
}

static wn_status run(wn_stretch *stretch, const wn_frame *frame, size_t *culprit, wn_error *error) {
    wn_lock_acquire(&stretch->lock);
    const wn_status status = run_alone(stretch, frame, culprit, error);
    wn_lock_release(&stretch->lock);
    return status;
}

const wn_stretch_calls wn_stretches = {create, destroy, run};
