/* A tree over the sizes of problems. Each node tells how far each choice's estimate is off in its box, starting from
 * what its parent told, so a node with few problems says little that is new. */
#ifndef WN_TUNER_SEARCH_SWEEP_SWEEP_TREE_H
#define WN_TUNER_SEARCH_SWEEP_SWEEP_TREE_H

#include "tuner/search/sweep/sweep_evidence.h"

#define WN_TREE_DEPTH 4

typedef struct wn_sweep_node wn_sweep_node;

struct wn_sweep_node {
    const wn_raced_problem **problems;
    size_t count;
    size_t choice_count; /* those that the evidence had then */
    double *factors;     /* for each choice: its time over its estimate, in a unit of this node's */
    int *races;          /* for each choice: in how many of these problems it was raced */
    int axis;
    int64_t threshold;          /* the largest number on that axis that goes to the first child */
    wn_sweep_node *children[2]; /* NULL in a leaf */
};

/* Keeps the array, and reorders it. NULL if memory is refused. */
wn_sweep_node *wn_grow_tree(const wn_sweep_evidence *evidence, const wn_raced_problem **problems, size_t count,
                            wn_pool *pool);

/* The node that holds these numbers, at most `depth` below this one. */
const wn_sweep_node *wn_node_for(const wn_sweep_node *node, const int64_t *numbers, int depth);

/* The trial's time as the node predicts it; infinite for a choice that is newer than the node. */
double wn_node_time(const wn_sweep_node *node, const wn_sweep_trial *trial);

#endif
