/* Builds matrix products and convolutions. */
#ifndef WN_GRAPH_PRODUCTS_H
#define WN_GRAPH_PRODUCTS_H

#include "graph/sweep.h"

/* As NumPy's: a vector on either side loses its dimension in the result. */
wn_view wn_graph_matmul(wn_graph *graph, wn_view a, wn_view b);

/* x is [N,H,W,C] and the weights are [O,KH,KW,C/groups]. The bias may be absent. */
wn_view wn_graph_conv(wn_graph *graph, wn_view x, wn_view weights, wn_view bias, wn_sweep sweep, int64_t groups);

#endif
