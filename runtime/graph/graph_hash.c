/* What tells one bound model from another when their weights are left out. Two that share a hash share a lineup, which
 * can cost time but not correctness: an entry serves only the key that it was checked for. */
#include <string.h>

#include "graph/bound.h"

/* As eight little-endian bytes, whatever the target's words are. */
static uint64_t hash_number(uint64_t hash, uint64_t number) {
    unsigned char bytes[8];
    for (size_t i = 0; i < sizeof bytes; i++)
        bytes[i] = (unsigned char)(number >> 8 * i);
    return wn_hash(hash, bytes, sizeof bytes);
}

static uint64_t hash_text(uint64_t hash, const char *text) {
    return wn_hash(hash, text, strlen(text) + 1);
}

static uint64_t hash_tensor(uint64_t hash, wn_dtype dtype, const wn_shape *shape) {
    hash = hash_number(hash_number(hash, (uint64_t)dtype), (uint64_t)shape->rank);
    for (int axis = 0; axis < shape->rank; axis++)
        hash = hash_number(hash, (uint64_t)shape->dims[axis]);
    return hash;
}

/* Values are numbered in the order of the file's weights, which another export may change, so no number counts. */
static uint64_t hash_step(uint64_t hash, const wn_script *script, const wn_script_step *step) {
    const wn_script_node *node = &step->node;
    hash = hash_text(hash_number(hash, (uint64_t)step->kind), node->op ? node->op : "");
    hash = hash_number(hash_number(hash, step->target), node->input_count);
    for (size_t i = 0; i < node->input_count; i++) {
        const wn_weight *weight = node->inputs[i] ? wn_note_of(script, node->inputs[i])->weight : NULL;
        if (weight)
            hash = hash_tensor(hash, weight->dtype, &weight->shape);
    }
    return hash;
}

/* Keys hold the attributes, which a script cannot show. Later segments are not known until a run binds them, so the
 * script stands in for those. */
uint64_t wn_hash_graph(const wn_graph *graph, const wn_program *program, const wn_segment *first) {
    const wn_script *script = &program->model->script;
    uint64_t hash = WN_HASH_SEED;
    for (size_t i = 0; i < program->model->input_count; i++)
        hash = hash_tensor(hash, program->inputs[i].dtype, &program->inputs[i].shape);
    for (size_t n = 0; n < graph->nodes.count; n++) {
        wn_problem problem;
        char key[WN_PROBLEM_TEXT_SIZE];
        if (wn_node_problem(graph->nodes.items[n], true, &problem, NULL) != WN_OK)
            continue; /* lowering reports it, with the node's name */
        wn_problem_key(&problem, key, sizeof key);
        hash = hash_text(hash, key);
    }
    for (size_t i = 0; !first->last && i < script->steps.count; i++)
        hash = hash_step(hash, script, &script->steps.items[i]);
    return hash;
}
