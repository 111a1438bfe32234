/* Joins the neighbouring GPU nodes of a segment into stretches. */
#ifndef WN_GRAPH_STRETCHES_H
#define WN_GRAPH_STRETCHES_H

#include "graph/graph.h"
#include "graph/segment.h"

/* Where a view that is no constant lies in the segment's memory. */
typedef struct wn_locator {
    wn_buffer (*locate)(const void *user, const wn_view *view);
    const void *user;
} wn_locator;

/* For a segment whose schedule is complete. Only what the host's nodes make or need crosses. */
wn_status wn_join_stretches(wn_graph *graph, wn_segment *segment, wn_locator locator);

/* Fills in the segment's flows. */
wn_status wn_list_flows(wn_graph *graph, wn_segment *segment);

#endif
