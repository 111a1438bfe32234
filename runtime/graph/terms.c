#include "graph/terms.h"

wn_term wn_term_of(wn_view view) {
    wn_term result = {wn_sole_writer(view.storage)};
    const wn_node *node = result.node;
    if (!node || !node->op->elementwise || node->input_count > 2 || !wn_node_is_plain(node) ||
        !wn_view_follow(&view, &node->output, &node->inputs[0], &result.a) ||
        (node->input_count == 2 && !wn_view_follow(&view, &node->output, &node->inputs[1], &result.b)))
        return (wn_term){0};
    return result;
}

wn_affine wn_peel(wn_graph *graph, wn_view view, bool private_only) {
    wn_affine result = {view, 1, 0};
    for (int depth = 0; depth < WN_MAX_TERM_DEPTH && result.base.storage; depth++) {
        if (private_only && result.base.storage->readers != 1)
            break;
        const wn_term t = wn_term_of(result.base);
        double value = 0;
        const bool second = wn_graph_read_scalar(graph, t.b, &value);
        if (!second && !wn_graph_read_scalar(graph, t.a, &value))
            break;
        if (wn_node_is(t.node, "add"))
            result.shift += result.scale * value;
        else if (wn_node_is(t.node, "mul"))
            result.scale *= value;
        else if (wn_node_is(t.node, "div") && second && value != 0)
            result.scale /= value;
        else
            break;
        result.base = second ? t.a : t.b;
    }
    return result;
}
