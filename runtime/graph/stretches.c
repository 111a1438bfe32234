#include "graph/stretches.h"

#include "dispatch/stretch.h"

/* The nodes that touch a storage. Each counts from 1, so 0 is the host before the segment, or nobody. */
typedef struct uses {
    size_t first_writer, last_writer, last_reader;
    size_t crossed[2]; /* the last stretch that took all of it up and down, by its first node */
} uses;

static bool is_variable(const wn_view *view) {
    return view->storage && !wn_is_constant(*view);
}

static uses *find_uses(wn_graph *graph) {
    uses *all = wn_graph_allocate(graph, graph->storage_count + 1, sizeof *all);
    for (size_t n = 0; all && n < graph->nodes.count; n++) {
        const wn_node *node = graph->nodes.items[n];
        for (int i = 0; i < node->input_count; i++)
            if (is_variable(&node->inputs[i]))
                all[node->inputs[i].storage->serial].last_reader = n + 1;
        for (int i = 0; i < node->output_count; i++) {
            uses *written = &all[node->outputs[i].storage->serial];
            written->first_writer = written->first_writer ? written->first_writer : n + 1;
            written->last_writer = n + 1;
        }
    }
    return all;
}

typedef struct joiner {
    wn_graph *graph;
    wn_locator locator;
    uses *uses;
    size_t first, last; /* the nodes of the stretch in hand, counted from 1 */
    struct {
        wn_transfer *items;
        size_t count, capacity;
    } transfers;
} joiner;

/* A storage crosses in one piece where that is allowed, and then only once. */
static bool add_transfer(joiner *self, wn_view view, bool whole, bool download) {
    size_t *crossed = &self->uses[view.storage->serial].crossed[download];
    if (*crossed == self->first)
        return true;
    if (whole) {
        *crossed = self->first;
        view = (wn_view){view.storage, 0, wn_dense(view.storage->dtype, 1, &view.storage->elements)};
    }
    if (!WN_GROW(&self->graph->context->allocator, &self->transfers))
        return false;
    self->transfers.items[self->transfers.count++] =
        (wn_transfer){self->locator.locate(self->locator.user, &view), wn_view_shrunk(view).layout, download};
    return true;
}

static bool add_transfers(joiner *self, const wn_node *node) {
    bool granted = true;
    for (const wn_view *view = node->inputs; granted && view < node->inputs + node->input_count; view++) {
        if (!is_variable(view) || self->uses[view->storage->serial].first_writer >= self->first)
            continue;
        const bool most = 2 * wn_view_elements(wn_view_shrunk(*view)) >= view->storage->elements;
        granted = add_transfer(self, *view, most && view->storage->kind == WN_STORAGE_ARENA, false);
    }
    for (const wn_view *view = node->outputs; granted && view < node->outputs + node->output_count; view++) {
        const uses *written = &self->uses[view->storage->serial];
        const bool in_arena = view->storage->kind == WN_STORAGE_ARENA;
        const bool alone = written->first_writer >= self->first && written->last_writer <= self->last;
        if (!in_arena || written->last_reader > self->last)
            granted =
                add_transfer(self, *view, alone && (in_arena || wn_view_covers(view, view->storage->elements)), true);
    }
    return granted;
}

static wn_status join(joiner *self, wn_task *tasks, size_t count) {
    wn_graph *graph = self->graph;
    self->first = tasks[0].owner + 1;
    self->last = tasks[count - 1].owner + 1;
    self->transfers.count = 0;
    for (size_t n = self->first; n <= self->last; n++)
        if (!add_transfers(self, graph->nodes.items[n - 1]))
            return wn_out_of_memory(graph->error);
    const wn_stretch_request request = {tasks, count, self->transfers.items, self->transfers.count};
    const wn_status status = wn_stretch_create(graph->context, &request, &tasks->stretch, graph->error);
    if (status != WN_OK)
        wn_error_prefix(graph->error, "the GPU's nodes from \"%s\"", graph->nodes.items[tasks->owner]->name);
    return status;
}

wn_status wn_join_stretches(wn_graph *graph, wn_segment *segment, wn_locator locator) {
    const wn_schedule *schedule = &segment->schedule;
    joiner self = {graph, locator};
    wn_status status = WN_OK;
    for (size_t first = 0, end = 0; status == WN_OK && first < schedule->count; first = ++end) {
        while (end < schedule->count && wn_is_launch(&schedule->items[end]))
            end++;
        if (end > first && !self.uses && !(self.uses = find_uses(graph)))
            status = graph->status;
        else if (end > first)
            status = join(&self, &schedule->items[first], end - first);
    }
    wn_release(&graph->context->allocator, self.transfers.items);
    return status;
}

static wn_flow flow_of(const uses *all, size_t node, const wn_view *view, bool written) {
    const wn_storage *storage = view->storage;
    const uses *own = &all[storage->serial];
    const size_t partner = !written ? own->first_writer : storage->kind == WN_STORAGE_ARENA ? own->last_reader : 0;
    return (wn_flow){node, storage->serial, partner ? partner - 1 : WN_HOST, written,
                     wn_view_elements(wn_view_shrunk(*view)) * (int64_t)wn_dtype_size(storage->dtype)};
}

wn_status wn_list_flows(wn_graph *graph, wn_segment *segment) {
    const uses *all = find_uses(graph);
    size_t most = 1;
    for (size_t n = 0; n < graph->nodes.count; n++)
        most += (size_t)(graph->nodes.items[n]->input_count + graph->nodes.items[n]->output_count);
    segment->flows = wn_pool_allocate(&segment->pool, most, sizeof *segment->flows);
    if (!all || !segment->flows)
        return wn_out_of_memory(graph->error);
    for (size_t n = 0; n < graph->nodes.count; n++) {
        const wn_node *node = graph->nodes.items[n];
        for (int i = 0; i < node->input_count; i++)
            if (is_variable(&node->inputs[i]))
                segment->flows[segment->flow_count++] = flow_of(all, n, &node->inputs[i], false);
        for (int i = 0; i < node->output_count; i++)
            segment->flows[segment->flow_count++] = flow_of(all, n, &node->outputs[i], true);
    }
    return WN_OK;
}
