/* Builds pools of channels-last images and volumes. */
#ifndef WN_GRAPH_POOLS_H
#define WN_GRAPH_POOLS_H

#include "graph/sweep.h"

/* Pads the ends so that output sizes round up, short of a window that would start past the input. This padding is not
 * counted in averages. */
void wn_round_sizes_up(wn_view x, wn_sweep *sweep);

wn_view wn_graph_max_pool(wn_graph *graph, wn_view x, wn_sweep sweep, bool ignore_nan);

/* Also gives where each maximum lies in its image, as an i64 that counts pixels in row-major order. */
wn_view wn_graph_max_pool_with_indices(wn_graph *graph, wn_view x, wn_sweep sweep, wn_view *indices);

/* How integers are averaged. All zeros serves for floats, and rounds halves away from 0. */
typedef struct wn_integer_mean {
    int64_t input_zero_point, output_zero_point;
    bool reciprocal; /* multiplies by a 31-bit reciprocal, as TOSA does */
} wn_integer_mean;

wn_view wn_graph_avg_pool(wn_graph *graph, wn_view x, wn_sweep sweep, wn_integer_mean mean);

#endif
