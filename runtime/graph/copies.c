/* Passes that save copies. */
#include "graph/passes.h"

/* A storage that many copies read is tried with only this many of them, which keeps the pass linear. */
#define MAX_ATTEMPTS 4

static bool wants_channels_last(const wn_node *node) {
    return (wn_node_is(node, "conv2d") || wn_node_is(node, "depthwise_conv2d")) && !wn_is_constant(node->inputs[0]) &&
           !wn_view_has_rows(&node->inputs[0]);
}

typedef struct image_note {
    const wn_view *image; /* as the first convolution reads it */
    size_t readers;       /* of that same view */
    wn_view *pair;        /* that view and its copy */
} image_note;

static void read_shared_copy(wn_graph *graph, wn_node *node, image_note *note) {
    wn_view *image = &node->inputs[0];
    if (!note->pair) {
        if (!(note->pair = wn_graph_allocate(graph, 2, sizeof *note->pair)))
            return;
        graph->node_name = node->name;
        note->pair[0] = *image;
        note->pair[1] = wn_graph_storage(graph, WN_STORAGE_ARENA, wn_view_dtype(*image), &image->layout.shape);
        wn_graph_write(graph, *image, note->pair[1]);
    }
    if (wn_view_same(image, &note->pair[0]))
        *image = note->pair[1];
}

void wn_share_copies(wn_graph *graph) {
    image_note *notes = wn_graph_allocate(graph, graph->storage_count, sizeof *notes);
    if (!notes)
        return;
    const wn_node_list nodes = graph->nodes;
    for (size_t n = 0; n < nodes.count; n++) {
        if (!wants_channels_last(nodes.items[n]))
            continue;
        const wn_view *image = &nodes.items[n]->inputs[0];
        image_note *note = &notes[image->storage->serial];
        if (!note->image)
            note->image = image;
        note->readers += wn_view_same(image, note->image);
    }
    graph->nodes = (wn_node_list){0};
    for (size_t n = 0; n < nodes.count; n++) {
        wn_node *node = nodes.items[n];
        if (wants_channels_last(node) && notes[node->inputs[0].storage->serial].readers > 1)
            read_shared_copy(graph, node, &notes[node->inputs[0].storage->serial]);
        wn_graph_append(graph, node);
    }
    wn_release(&graph->context->allocator, nodes.items);
}

typedef struct use {
    wn_view *view;
    struct use *next;
} use;

typedef struct storage_note {
    use *uses; /* by readers and writers */
    int attempts;
} storage_note;

static void note_use(wn_graph *graph, storage_note *notes, wn_view *view) {
    use *entry = view->storage && !wn_is_constant(*view) ? wn_graph_allocate(graph, 1, sizeof *entry) : NULL;
    if (entry) {
        *entry = (use){view, notes[view->storage->serial].uses};
        notes[view->storage->serial].uses = entry;
    }
}

/* Kernels take any strides for free, as long as what was contiguous stays so. */
static bool can_move(const wn_view *view, const wn_view *from, const wn_view *to) {
    wn_view moved;
    if (!wn_view_follow(view, from, to, &moved))
        return false;
    for (int axis = 0; axis < wn_view_rank(*view); axis++)
        if (wn_view_varies(view, axis) && view->layout.strides[axis] == 1 && moved.layout.strides[axis] != 1)
            return false;
    return true;
}

/* Nothing else writes the copy's target, so the data may as well be there from the start. */
static void elide(wn_node *copy, storage_note *notes) {
    const wn_view from = copy->inputs[0], to = copy->output;
    storage_note *note = &notes[from.storage->serial];
    if (from.storage->kind != WN_STORAGE_ARENA || !wn_view_covers(&from, from.storage->elements) ||
        note->attempts++ >= MAX_ATTEMPTS)
        return;
    for (const use *u = note->uses; u; u = u->next)
        if (!can_move(u->view, &from, &to))
            return;
    for (const use *u = note->uses; u; u = u->next)
        wn_view_follow(u->view, &from, &to, u->view);
    notes[to.storage->serial].attempts = MAX_ATTEMPTS; /* its list of uses is no longer whole */
    copy->op = NULL;
}

void wn_elide_copies(wn_graph *graph) {
    storage_note *notes = wn_graph_allocate(graph, graph->storage_count, sizeof *notes);
    for (size_t n = 0; notes && n < graph->nodes.count; n++) {
        wn_node *node = graph->nodes.items[n];
        for (int i = 0; i < node->output_count; i++)
            note_use(graph, notes, &node->outputs[i]);
        for (int i = 0; i < node->input_count; i++)
            note_use(graph, notes, &node->inputs[i]);
    }
    /* Backwards, a view moves once, straight to the outermost of nested concats. */
    for (size_t n = graph->nodes.count; notes && graph->status == WN_OK && n-- > 0;)
        if (wn_node_is(graph->nodes.items[n], "copy"))
            elide(graph->nodes.items[n], notes);
}
