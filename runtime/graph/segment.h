/* A segment is a stretch of a script, bound to the shapes of the values that are alive where it starts. It follows the
 * branches that constants decide, and ends at one that data decides, at a loop, or where a node demands data. */
#ifndef WN_GRAPH_SEGMENT_H
#define WN_GRAPH_SEGMENT_H

#include "graph/blocks.h"
#include "graph/program.h"
#include "graph/steps.h"

/* A tensor between two segments. */
typedef struct wn_live {
    wn_value value;  /* WN_NO_VALUE for what the next node demanded or trimmed, in the order in which it did */
    bool demanded;   /* it is dense, and its content is part of the next segment's key */
    wn_view view;    /* has a storage only if it is a constant, which belongs to the segment that ran last */
    char *data;      /* of any other: the start of the memory that the view's offset counts from */
    wn_block *block; /* that holds the data, unless the caller or the program does */
} wn_live;

/* The address of the element at index 0. */
static inline char *wn_live_data(const wn_live *live) {
    return live->data ? live->data + live->view.offset * (int64_t)wn_dtype_size(live->view.layout.dtype) : NULL;
}

typedef struct wn_state {
    wn_live *items;
    size_t count, capacity;
} wn_state;

/* A tensor that a segment leaves, and where its data then lies. */
typedef struct wn_exit {
    wn_live live;
    wn_storage_kind kind; /* INPUT for an item of the state that it started with, OUTPUT, or CONSTANT for no data */
    size_t index;
    ptrdiff_t offset; /* in bytes */
} wn_exit;

typedef struct wn_stage {
    wn_plan *plan;
    const char *node_name;
    wn_store *store;
    const wn_constant *constants; /* NULL if it has none. Once it is bound they only describe: nothing may fill them. */
} wn_stage;

typedef struct wn_segment {
    wn_pool pool;
    size_t end; /* a position */
    bool last;  /* it ends the script, and its first outputs are the model's */
    wn_exit *exits;
    wn_result *outputs; /* without data */
    size_t exit_count, output_count;
    wn_graph constants; /* the recipes of those among the exits */

    wn_store store; /* constants that are no weights, and so may differ with each binding */
    wn_stage *stages;
    size_t stage_count;
    wn_flow *flows; /* only in a draft */
    size_t flow_count;
    wn_schedule schedule; /* a task's owner is the index of its stage */
    size_t arena_bytes;   /* with the shared scratch */
    size_t scratch_bytes; /* the largest shared scratch of a plan, and the threads' own */

    /* Room for the addresses of one run of it. */
    const void **input_data;
    void **output_data;
    wn_block **output_blocks;

    /* Its place in the program's cache. */
    struct wn_segment *next;
    const char *key;
    size_t key_bytes;
    uint64_t hash;
    size_t bytes; /* about what it takes */
    int64_t runs; /* in the program's last run */
} wn_segment;

/* Follows the script from a position into an empty graph, whose inputs are the items of the state, and fills in the
 * segment's end, exits and outputs. */
void wn_trace(wn_graph *graph, const wn_model *model, size_t position, const wn_state *state, wn_segment *segment);

/* The same elements in a dense view that is no constant, unless it is empty. */
wn_view wn_graph_dense_data(wn_graph *graph, wn_view view);

/* Copies constants with their recipes from one graph into another. Their ids stay, so their packings are found again.
 * Start one as {graph, {.allocator = allocator}}. */
typedef struct wn_copier {
    wn_graph *to;
    wn_map copies; /* by the address of the original */
} wn_copier;

wn_view wn_copy_constant(wn_copier *copier, wn_view view);
void wn_copier_release(wn_copier *copier);

#endif
