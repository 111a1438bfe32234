/* Looking back through elementwise nodes, for the passes that find what exporters spell out. */
#ifndef WN_GRAPH_TERMS_H
#define WN_GRAPH_TERMS_H

#include "graph/build.h"

/* How many nodes a search looks through. */
#define WN_MAX_TERM_DEPTH 6

/* An elementwise node, with its operands as they line up with one view of its output. */
typedef struct wn_term {
    const wn_node *node; /* NULL if the view comes from no such node */
    wn_view a, b;
} wn_term;

wn_term wn_term_of(wn_view view);

/* scale * base + shift */
typedef struct wn_affine {
    wn_view base;
    double scale, shift;
} wn_affine;

/* Looks through arithmetic with scalars; with `private_only`, only through results that have one reader. */
wn_affine wn_peel(wn_graph *graph, wn_view view, bool private_only);

#endif
