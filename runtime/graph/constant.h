/* Constants. One that is derived from others is only a recipe until something reads it, so a program whose weights are
 * already packed, or a draft, touches none of them. */
#ifndef WN_GRAPH_CONSTANT_H
#define WN_GRAPH_CONSTANT_H

#include "dispatch/store.h"
#include "graph/graph.h"

/* Dense data that the model holds. `number` tells it from the model's other weights. */
wn_view wn_graph_weight(wn_graph *graph, wn_dtype dtype, const wn_shape *shape, const void *data, wn_home home,
                        size_t number);

/* Dense data that lasts as long as the graph, such as that from wn_graph_allocate. */
wn_view wn_graph_literal(wn_graph *graph, wn_dtype dtype, const wn_shape *shape, const void *data);

wn_view wn_graph_scalar(wn_graph *graph, wn_dtype dtype, double value);

/* Vectors of i64: a copy of the values, and 0 up to but not including count. */
wn_view wn_graph_ints(wn_graph *graph, const int64_t *values, int64_t count);
wn_view wn_graph_iota(wn_graph *graph, int64_t count);

/* The elements of a constant, dense and aligned, for as long as the graph lasts. NULL after a failure. */
const void *wn_graph_read(wn_graph *graph, wn_view view);

/* Whether the view is a constant that is cheap to read and repeats one value. */
bool wn_graph_read_scalar(wn_graph *graph, wn_view view, double *value);

/* What a wn_constant points to. */
typedef struct wn_constant_source {
    wn_graph *graph;
    wn_view view;
} wn_constant_source;

/* Describes a constant view as dense data, for a plan. */
wn_constant wn_constant_of(wn_constant_source *source);

#endif
