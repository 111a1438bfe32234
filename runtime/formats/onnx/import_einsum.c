/* Einsum, as diagonals, sums and batched matrix products, from left to right. */
#include <string.h>

#include "formats/onnx/import.h"
#include "graph/products.h"

/* A label is a number: the dimensions under an ellipsis come first, counted so that its last is WN_MAX_RANK - 1, and
 * then the letters in ASCII order. That is the order of an output that is left implicit. */
typedef uint64_t label_set;

#define ELLIPSIS_LABELS ((UINT64_C(1) << WN_MAX_RANK) - 1)

typedef struct term {
    wn_view view;
    int rank;
    int labels[WN_MAX_RANK];
} term;

static label_set bit(int label) {
    return UINT64_C(1) << label;
}

static label_set labels_of(const term *t) {
    label_set set = 0;
    for (int i = 0; i < t->rank; i++)
        set |= bit(t->labels[i]);
    return set;
}

static int axis_of(const term *t, int label) {
    for (int i = 0; i < t->rank; i++)
        if (t->labels[i] == label)
            return i;
    return -1;
}

static int letter_label(char letter) {
    if (letter >= 'A' && letter <= 'Z')
        return WN_MAX_RANK + letter - 'A';
    return letter >= 'a' && letter <= 'z' ? WN_MAX_RANK + 26 + letter - 'a' : -1;
}

static void add_label(wn_importer *n, term *t, int label) {
    if (t->rank < WN_MAX_RANK)
        t->labels[t->rank++] = label;
    else
        wn_onnx_unsupported(n, "a term of its equation has more than %d dimensions", WN_MAX_RANK);
}

static int letters_in(const char *text) {
    int count = 0;
    for (size_t i = strcspn(text, ",-"); i-- > 0;)
        count += letter_label(text[i]) >= 0;
    return count;
}

/* Reads up to a comma, an arrow or the end. An ellipsis stands for `hidden` dimensions. */
static term scan_term(wn_importer *n, const char **text, int hidden) {
    term t = {0};
    for (*text += strspn(*text, " "); !strchr(",-", **text) && !wn_onnx_failed(n); *text += strspn(*text, " ")) {
        if (wn_scan_literal(text, "...")) {
            for (; hidden > 0; hidden--)
                add_label(n, &t, WN_MAX_RANK - hidden);
        } else if (letter_label(**text) >= 0) {
            add_label(n, &t, letter_label(*(*text)++));
        } else {
            wn_onnx_invalid(n, "its equation has neither a letter nor \"...\" at \"%s\"", *text);
        }
    }
    return t;
}

/* A label that stands twice means a diagonal, whose stride is the sum of both. */
static term without_repeats(wn_importer *n, const term *t) {
    term result = {t->view};
    wn_operand *layout = &result.view.layout;
    for (int i = 0; i < t->rank; i++) {
        const int earlier = axis_of(&result, t->labels[i]);
        if (earlier >= 0) {
            if (layout->shape.dims[earlier] != wn_view_dim(t->view, i))
                wn_onnx_invalid(n, "a diagonal runs over dimensions of different sizes");
            layout->strides[earlier] += t->view.layout.strides[i];
            continue;
        }
        layout->shape.dims[result.rank] = wn_view_dim(t->view, i);
        layout->strides[result.rank] = t->view.layout.strides[i];
        result.labels[result.rank++] = t->labels[i];
    }
    layout->shape.rank = result.rank;
    return result;
}

/* Sums over the labels that are not kept. */
static term summed(wn_importer *n, const term *t, label_set kept) {
    term result = {0};
    unsigned axes = 0;
    wn_shape shape = {0};
    for (int i = 0; i < t->rank; i++) {
        if (kept & bit(t->labels[i])) {
            result.labels[result.rank++] = t->labels[i];
            shape.dims[shape.rank++] = wn_view_dim(t->view, i);
        } else {
            axes |= 1U << i;
        }
    }
    result.view =
        axes ? wn_graph_reshape(n->graph, wn_graph_reduce(n->graph, "reduce_sum", t->view, axes), &shape) : t->view;
    return result;
}

/* Appends the labels of a set in the order in which a term has them. */
static void add_labels(wn_importer *n, term *to, const term *from, label_set set) {
    for (int i = 0; i < from->rank; i++)
        if (set & bit(from->labels[i]))
            add_label(n, to, from->labels[i]);
}

/* A term's view with the labels of another, which has all of them; the rest get size 1. */
static wn_view arranged(const term *t, const term *like) {
    wn_view view = t->view;
    view.layout.shape.rank = like->rank;
    for (int i = 0; i < like->rank; i++) {
        const int axis = axis_of(t, like->labels[i]);
        view.layout.shape.dims[i] = axis < 0 ? 1 : wn_view_dim(t->view, axis);
        view.layout.strides[i] = axis < 0 ? 0 : t->view.layout.strides[axis];
    }
    return view;
}

/* As [batch..., own, shared], with each of the last two flattened. A shared dimension of size 1 is broadcast. */
static wn_view as_matrices(wn_importer *n, const term *t, const term *other, const term *batch, const term *shared) {
    term order = *batch;
    add_labels(n, &order, t, labels_of(t) & ~labels_of(other));
    const int own_end = order.rank;
    add_labels(n, &order, shared, labels_of(shared));
    wn_view view = arranged(t, &order);
    wn_shape shape = view.layout.shape;
    for (int i = own_end; i < order.rank; i++)
        if (shape.dims[i] == 1)
            shape.dims[i] = wn_view_dim(other->view, axis_of(other, order.labels[i]));
        else if (wn_view_dim(other->view, axis_of(other, order.labels[i])) != shape.dims[i] &&
                 wn_view_dim(other->view, axis_of(other, order.labels[i])) != 1)
            wn_onnx_invalid(n, "a label of its equation stands for dimensions of different sizes");
    view = wn_graph_flatten(n->graph, wn_graph_broadcast(n->graph, view, &shape), own_end, order.rank);
    return wn_graph_flatten(n->graph, view, batch->rank, own_end);
}

static term multiplied(wn_importer *n, const term *a, const term *b, label_set kept) {
    const label_set common = labels_of(a) & labels_of(b);
    term batch = {0}, shared = {0};
    add_labels(n, &batch, a, common & kept);
    add_labels(n, &shared, a, common & ~kept);
    term result = batch;
    add_labels(n, &result, a, ~common);
    add_labels(n, &result, b, ~common);
    if (wn_onnx_failed(n))
        return result;
    if (shared.rank == 0) {
        result.view = wn_graph_binary(n->graph, "mul", arranged(a, &result), arranged(b, &result));
        return result;
    }
    const wn_view left = as_matrices(n, a, b, &batch, &shared), right = as_matrices(n, b, a, &batch, &shared);
    const wn_view product =
        wn_graph_matmul(n->graph, left, wn_graph_move_axis(n->graph, right, batch.rank + 1, batch.rank));
    wn_shape shape = {result.rank};
    for (int i = 0; i < result.rank; i++) {
        const term *owner = labels_of(a) & bit(result.labels[i]) ? a : b;
        shape.dims[i] =
            i < batch.rank ? wn_view_dim(product, i) : wn_view_dim(owner->view, axis_of(owner, result.labels[i]));
    }
    result.view = wn_graph_reshape(n->graph, product, &shape);
    return result;
}

/* Without an arrow, the output has the ellipsis and each letter that stands once. */
static term scan_equation(wn_importer *n, const char *text, term *terms) {
    label_set seen = 0, repeated = 0;
    for (size_t i = 0; i < n->node->input_count && !wn_onnx_failed(n); i++) {
        if (i > 0 && !wn_scan_literal(&text, ","))
            wn_onnx_invalid(n, "its equation has fewer terms than it has inputs");
        term t = scan_term(n, &text, wn_view_rank(n->inputs[i]) - letters_in(text));
        t.view = n->inputs[i];
        if (t.rank != wn_view_rank(t.view))
            wn_onnx_invalid(n, "input %zu has %d dimensions, but its term has %d", i, wn_view_rank(t.view), t.rank);
        for (int axis = 0; axis < t.rank; axis++) {
            repeated |= seen & bit(t.labels[axis]) & ~ELLIPSIS_LABELS;
            seen |= bit(t.labels[axis]);
        }
        terms[i] = wn_onnx_failed(n) ? t : without_repeats(n, &t);
    }
    term output = {0};
    if (wn_scan_literal(&text, "->"))
        output = scan_term(n, &text, __builtin_popcountll(seen & ELLIPSIS_LABELS));
    else
        for (label_set left = seen & ~repeated; left; left &= left - 1)
            add_label(n, &output, __builtin_ctzll(left));
    if (*text || (labels_of(&output) & ~seen) || __builtin_popcountll(labels_of(&output)) != output.rank)
        wn_onnx_invalid(n, "its equation needs one term for each input, and an output of their labels, each once");
    return output;
}

static wn_view einsum(wn_importer *n) {
    const wn_onnx_attribute *equation = wn_onnx_attribute_of(n, "equation", WN_ONNX_STRING);
    const size_t count = n->node->input_count;
    term *terms = wn_graph_allocate(n->graph, count, sizeof *terms);
    label_set *later = wn_graph_allocate(n->graph, count, sizeof *later);
    if (!equation || !terms || !later)
        return wn_onnx_invalid(n, "its equation is missing");
    const term output = scan_equation(n, equation->text, terms);
    for (size_t i = count; i-- > 0;)
        later[i] = i + 1 < count ? later[i + 1] | labels_of(&terms[i + 1]) : labels_of(&output);
    term result = terms[0];
    for (size_t i = 0; i < count && !wn_onnx_failed(n); i++) {
        const term next = summed(n, &terms[i], later[i] | (i ? labels_of(&result) : 0));
        result = i ? multiplied(n, &result, &next, later[i]) : next;
    }
    return wn_onnx_failed(n) ? WN_NO_VIEW : arranged(&result, &output);
}

const wn_onnx_row wn_onnx_einsum[] = {{"Einsum", einsum, 1, WN_ONNX_VARIADIC}, {0}};
