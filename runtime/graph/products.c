#include "graph/products.h"

wn_view wn_graph_matmul(wn_graph *graph, wn_view a, wn_view b) {
    const bool row = wn_view_rank(a) == 1, column = wn_view_rank(b) == 1;
    if (row)
        a = wn_graph_unsqueeze(graph, a, 0);
    if (column)
        b = wn_graph_unsqueeze(graph, b, 1);
    const wn_view product = wn_graph_add(graph, (wn_call){"matmul", WN_OF(a, b)});
    const int rank = wn_view_rank(product);
    if (!row && !column)
        return product;
    return wn_graph_regroup(graph, product, row ? rank - 2 : rank - 1, column ? rank : rank - 1, NULL, 0);
}

wn_view wn_graph_conv(wn_graph *graph, wn_view x, wn_view weights, wn_view bias, wn_sweep sweep, int64_t groups) {
    const int *order = wn_lay_flat(x, &sweep);
    x = wn_graph_transpose(graph, x, order);
    weights = wn_graph_transpose(graph, weights, order);
    wn_attribute_spec attributes[] = {WN_INTS("stride", sweep.stride, 2),
                                      WN_INTS("pad", sweep.pad, 4),
                                      WN_INTS("dilation", sweep.dilation, 2),
                                      WN_INT("groups", groups),
                                      {0}};
    const bool depthwise =
        groups > 1 && groups == wn_view_dim(x, 3) && groups == wn_view_dim(weights, 0) && wn_view_dim(weights, 3) == 1;
    if (depthwise) {
        weights = wn_graph_move_axis(graph, wn_graph_regroup(graph, weights, 3, 4, NULL, 0), 0, 2);
        attributes[3].name = NULL;
    }
    const wn_call call = {depthwise ? "depthwise_conv2d" : "conv2d", WN_OF(x, weights, bias), attributes};
    return wn_graph_transpose(graph, wn_graph_add(graph, call), order);
}
