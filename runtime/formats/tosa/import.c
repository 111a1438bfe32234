/* Adds one node to a graph, and holds its results to what the file declares. */
#include "formats/tosa/import.h"

#include "graph/demand.h"

static const char *name_of(const wn_tosa_import *n, int input) {
    return n->node->inputs[input]->info.name;
}

bool wn_tosa_has_rank(const wn_tosa_import *n, int input, int rank) {
    if (wn_view_rank(n->inputs[input]) != rank)
        wn_tosa_invalid(n, "its input \"%s\" has %d dimensions, but must have %d", name_of(n, input),
                        wn_view_rank(n->inputs[input]), rank);
    return n->graph->status == WN_OK;
}

bool wn_tosa_has_axis(const wn_tosa_import *n) {
    const int rank = wn_view_rank(n->inputs[0]);
    if (n->attributes->axis < 0 || n->attributes->axis >= rank)
        wn_tosa_invalid(n, "axis %lld is out of range for %d dimensions", (long long)n->attributes->axis, rank);
    return n->graph->status == WN_OK;
}

static bool has_elements(const wn_tosa_import *n, int input, int64_t count) {
    if (wn_view_elements(n->inputs[input]) != count)
        wn_tosa_invalid(n, "its input \"%s\" has %lld elements, but must have %lld", name_of(n, input),
                        (long long)wn_view_elements(n->inputs[input]), (long long)count);
    return n->graph->status == WN_OK;
}

int64_t wn_tosa_scalar(const wn_tosa_import *n, int input) {
    const void *data = has_elements(n, input, 1) ? wn_graph_demand(n->graph, n->inputs[input]) : NULL;
    return data ? wn_load_int(wn_view_dtype(n->inputs[input]), data, 0) : 0;
}

const int64_t *wn_tosa_shape(const wn_tosa_import *n, int input, int64_t count) {
    const int64_t *values = has_elements(n, input, count) ? wn_graph_demand(n->graph, n->inputs[input]) : NULL;
    for (int64_t i = 0; values && i < count; i++)
        if (values[i] < INT32_MIN || values[i] > INT32_MAX)
            wn_tosa_invalid(n, "its input \"%s\" holds %lld, which is too large", name_of(n, input),
                            (long long)values[i]);
    return n->graph->status == WN_OK ? values : NULL;
}

void wn_tosa_check_zero_point(const wn_tosa_import *n, int input) {
    const wn_dtype dtype = wn_view_dtype(n->inputs[input]);
    double value = 0;
    if (wn_dtype_bits(dtype) <= 8 && !wn_dtype_is_float(dtype))
        return;
    if (wn_graph_read_scalar(n->graph, n->inputs[input], &value) && value != 0)
        wn_tosa_invalid(n, "its zero point \"%s\" is %g, but one of %s must be 0", name_of(n, input), value,
                        wn_dtype_name(dtype));
}

const char *wn_tosa_nan_word(const wn_tosa_import *n) {
    const int64_t mode = n->attributes->nan_mode;
    if (mode < 0 || mode > WN_TOSA_IGNORE_NAN)
        wn_tosa_invalid(n, "NaN mode %lld is unknown", (long long)mode);
    return mode == WN_TOSA_IGNORE_NAN && wn_dtype_is_float(wn_view_dtype(n->inputs[0])) ? "ignore" : "propagate";
}

void wn_tosa_import_node(wn_graph *graph, const void *user, const wn_view *inputs, wn_view *outputs) {
    const wn_tosa_node *node = user;
    const wn_tosa_op *op = node->signature.op;
    const wn_tosa_import n = {graph,  node,   &node->attributes, op->maps_to, node->outputs[0]->info.dtype,
                              inputs, outputs};
    for (int i = 0; op->inputs[i]; i++)
        if (op->inputs[i] == WN_TOSA_ZERO_POINT && !has_elements(&n, i, 1))
            return;
    outputs[0] = op->import(&n);
    for (size_t i = 0; i < node->output_count && graph->status == WN_OK; i++)
        wn_graph_check(graph, wn_tosa_check_declared(&node->outputs[i]->info, wn_view_dtype(outputs[i]),
                                                     &outputs[i].layout.shape, graph->error));
}
