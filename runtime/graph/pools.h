/* Builds pools. */
#ifndef WN_GRAPH_POOLS_H
#define WN_GRAPH_POOLS_H

#include "graph/sweep.h"

wn_view wn_graph_pool(wn_graph *graph, const char *op, wn_view x, wn_sweep sweep);

#endif
