#include "graph/pools.h"

#include <string.h>

wn_view wn_graph_pool(wn_graph *graph, const char *op, wn_view x, wn_sweep sweep) {
    const int *order = wn_lay_flat(x, &sweep);
    x = wn_graph_transpose(graph, x, order);
    wn_attribute_spec attributes[] = {WN_INTS("window", sweep.window, 2),
                                      WN_INTS("stride", sweep.stride, 2),
                                      WN_INTS("pad", sweep.pad, 4),
                                      WN_INTS("dilation", sweep.dilation, 2),
                                      WN_INTS("counted_pad", sweep.counted_pad, 4),
                                      {0}};
    if (strcmp(op, "avg_pool2d") != 0)
        attributes[4].name = NULL;
    return wn_graph_transpose(graph, wn_graph_add(graph, (wn_call){op, &x, 1, attributes}), order);
}
