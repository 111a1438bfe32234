/* The last step from a graph to a program: a plan per node, a place for each value, and one schedule. */
#ifndef WN_GRAPH_LOWER_H
#define WN_GRAPH_LOWER_H

#include "graph/model.h"
#include "graph/program.h"

typedef struct wn_stage {
    wn_plan *plan;
    const char *node_name;
} wn_stage;

struct wn_program {
    wn_model *model;
    wn_pool pool;
    wn_store store; /* constants that are no weights, and so may differ with each binding */
    wn_tensor_info *inputs, *outputs;
    wn_stage *stages;
    size_t stage_count;
    wn_schedule schedule; /* a task's owner is the index of its stage */
    size_t arena_bytes;
    char *memory; /* the arena, then the threads' scratch; NULL in a draft */
    bool streamed;
};

/* Fills in the stages, the schedule, arena_bytes and streamed. */
wn_status wn_lower(wn_graph *graph, const wn_program_request *request, wn_program *program);

#endif
