/* For importers whose result's shape depends on data.
 *
 * Asking for data that only a run has ends the segment: the call acts like a failure of the graph, and the importer
 * returns as it would after any other. Once the data is there, the importer is called again, and the same call gives
 * it. Each new content binds a new segment, so data that decides no shape should be an operand instead. */
#ifndef WN_GRAPH_DEMAND_H
#define WN_GRAPH_DEMAND_H

#include "graph/graph.h"

/* As wn_graph_read, for any view. */
const void *wn_graph_demand(wn_graph *graph, wn_view view);

/* The first `count` elements along an axis, where count is a view of one integer. */
wn_view wn_graph_trim(wn_graph *graph, wn_view padded, int axis, wn_view count);

/* The same in place, for all the results of one node, which would otherwise be computed once for each. A view whose
 * axis is -1 is kept whole. */
void wn_graph_trim_many(wn_graph *graph, wn_view *padded, const int *axes, int view_count, wn_view count);

#endif
