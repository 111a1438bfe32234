/* More of what readers build graphs with: ops along axes, and borders. See graph/build.h. */
#ifndef WN_GRAPH_INDEXING_H
#define WN_GRAPH_INDEXING_H

#include "graph/build.h"

/* These take a call with one input, and add the attribute that names its axes or its axis. */
wn_view wn_graph_reduce_with(wn_graph *graph, wn_call call, unsigned axes);
wn_view wn_graph_along(wn_graph *graph, wn_call call, int axis);

/* Drops a set of axes of size 1. */
wn_view wn_graph_drop_axes(wn_graph *graph, wn_view x, unsigned axes);

/* 0, 1, 2 and so on in i64, as that broadcasts along one axis of x. */
wn_view wn_graph_positions(wn_graph *graph, wn_view x, int axis);

wn_view wn_graph_reverse(wn_graph *graph, wn_view x, int axis);

/* Adds copies of a one-element view around every axis. The counts must not be negative. */
wn_view wn_graph_pad_axes(wn_graph *graph, wn_view x, const int64_t *before, const int64_t *after, wn_view value);

/* What comes after 1 2 3. */
typedef enum wn_border {
    WN_BORDER_REFLECT,   /* 2 1 2 */
    WN_BORDER_EDGE,      /* 3 3 3 */
    WN_BORDER_WRAP,      /* 1 2 3 */
    WN_BORDER_SYMMETRIC, /* 3 2 1 */
} wn_border;

/* Pads an axis with its own elements. */
wn_view wn_graph_extend(wn_graph *graph, wn_view x, int axis, int64_t before, int64_t after, wn_border border);

#endif
