/* Importers of slices, pads, gathers and scatters. */
#include "formats/tflite/codes.h"
#include "graph/demand.h"
#include "graph/indexing.h"

/* Slices */

static wn_view slice(wn_tflite_importer *n) {
    wn_view x = n->inputs[0];
    const int rank = wn_view_rank(x);
    const int64_t *starts = wn_tflite_read_exactly(n, 1, rank), *sizes = wn_tflite_read_exactly(n, 2, rank);
    for (int axis = 0; axis < rank; axis++) {
        const int64_t left = wn_view_dim(x, axis) - starts[axis], size = sizes[axis] == -1 ? left : sizes[axis];
        if (starts[axis] < 0 || size < 0 || size > left)
            return wn_tflite_invalid(n, "its slice reaches past the %lld elements along axis %d",
                                     (long long)wn_view_dim(x, axis), axis);
        x = wn_graph_slice(n->graph, x, axis, starts[axis], size, 1);
    }
    return x;
}

enum { BEGIN_MASK, END_MASK, ELLIPSIS_MASK, NEW_AXIS_MASK, SHRINK_MASK, END_IS_OFFSET };

static bool is_set(const wn_tflite_importer *n, int mask_field, int64_t entry) {
    return (uint64_t)wn_tflite_int(n, mask_field, 0) >> entry & 1;
}

/* A bound as in Python: it may count from the end, and stops one past where the walk can go. */
static int64_t bounded(int64_t bound, int64_t size, int64_t step) {
    return wn_min(wn_max(bound < 0 ? bound + size : bound, step < 0 ? -1 : 0), step < 0 ? size - 1 : size);
}

static wn_view slice_axis(wn_tflite_importer *n, wn_view x, int axis, int64_t entry, const int64_t *const bounds[3]) {
    const int64_t size = wn_view_dim(x, axis), begin = bounds[0][entry], step = bounds[2][entry];
    if (axis >= wn_view_rank(x) || step == 0)
        return wn_tflite_invalid(n, "it has more bounds than dimensions, or a step of 0");
    if (is_set(n, SHRINK_MASK, entry)) {
        const int64_t place = is_set(n, BEGIN_MASK, entry) ? 0 : begin < 0 ? begin + size : begin;
        if (place < 0 || place >= size)
            return wn_tflite_invalid(n, "there is no element %lld among %lld", (long long)begin, (long long)size);
        return wn_graph_drop_axes(n->graph, wn_graph_slice(n->graph, x, axis, place, 1, 1), 1U << axis);
    }
    const int64_t far = step < 0 ? -size - 1 : size;
    const int64_t first = bounded(is_set(n, BEGIN_MASK, entry) ? -1 - far : begin, size, step);
    const int64_t stated_end = bounds[1][entry] + (wn_tflite_byte(n, END_IS_OFFSET) ? first : 0);
    const int64_t end = bounded(is_set(n, END_MASK, entry) ? far : stated_end, size, step);
    const int64_t count =
        step < 0 ? wn_ceil_div(wn_max(first - end, 0), -step) : wn_ceil_div(wn_max(end - first, 0), step);
    return wn_graph_slice(n->graph, x, axis, first, count, step);
}

/* Each entry of the lists is an ellipsis, a new axis, an index or a range, as between NumPy's brackets. */
static wn_view strided_slice(wn_tflite_importer *n) {
    const int64_t count = wn_min(wn_view_elements(n->inputs[1]), INT64_C(2) * WN_MAX_RANK);
    const int64_t *const bounds[] = {wn_tflite_read_exactly(n, 1, count), wn_tflite_read_exactly(n, 2, count),
                                     wn_tflite_read_exactly(n, 3, count)};
    wn_view x = n->inputs[0];
    int unnamed = wn_view_rank(x), axis = 0;
    for (int64_t entry = 0; entry < count; entry++)
        unnamed -= !is_set(n, ELLIPSIS_MASK, entry) && !is_set(n, NEW_AXIS_MASK, entry);
    for (int64_t entry = 0; entry < count && !wn_tflite_failed(n); entry++) {
        if (is_set(n, ELLIPSIS_MASK, entry)) {
            axis += (int)wn_max(unnamed, 0);
            unnamed = 0;
        } else if (is_set(n, NEW_AXIS_MASK, entry)) {
            x = wn_graph_unsqueeze(n->graph, x, axis++);
        } else {
            x = slice_axis(n, x, axis, entry, bounds);
            axis += !is_set(n, SHRINK_MASK, entry);
        }
    }
    return x;
}

static wn_view reverse(wn_tflite_importer *n) {
    wn_view x = n->inputs[0];
    const unsigned axes = wn_tflite_axis_set(n, wn_tflite_read(n, 1), wn_view_rank(x));
    for (int axis = 0; axis < wn_view_rank(x); axis++)
        x = axes >> axis & 1 ? wn_graph_reverse(n->graph, x, axis) : x;
    return x;
}

/* Pads */

typedef struct margins {
    int64_t before[WN_MAX_RANK], after[WN_MAX_RANK];
} margins;

static margins read_margins(wn_tflite_importer *n) {
    const int64_t rank = wn_view_rank(n->inputs[0]), *pairs = wn_tflite_read_exactly(n, 1, 2 * rank);
    margins result = {0};
    for (int64_t axis = 0; axis < rank; axis++) {
        result.before[axis] = pairs[2 * axis];
        result.after[axis] = pairs[2 * axis + 1];
        if (result.before[axis] < 0 || result.after[axis] < 0)
            wn_tflite_invalid(n, "its padding must not be negative");
    }
    return result;
}

static wn_view pad(wn_tflite_importer *n) {
    const margins m = read_margins(n);
    const wn_view given = wn_tflite_input(n, 2);
    return wn_graph_pad_axes(n->graph, n->inputs[0], m.before, m.after, given.storage ? given : wn_tflite_zero(n));
}

static wn_view mirror_pad(wn_tflite_importer *n) {
    const wn_border border = wn_tflite_byte(n, 0) ? WN_BORDER_SYMMETRIC : WN_BORDER_REFLECT;
    const margins m = read_margins(n);
    wn_view x = n->inputs[0];
    for (int axis = 0; axis < wn_view_rank(x); axis++) {
        if (wn_max(m.before[axis], m.after[axis]) > wn_view_dim(x, axis))
            return wn_tflite_invalid(n, "its padding is larger than the input along axis %d", axis);
        x = wn_graph_extend(n->graph, x, axis, m.before[axis], m.after[axis], border);
    }
    return x;
}

/* Gathers and scatters. A negative index is an error. */

static wn_view indices_of(wn_tflite_importer *n, size_t input) {
    const wn_view indices = n->inputs[input];
    return wn_view_dtype(indices) == WN_I16 ? wn_graph_cast(n->graph, indices, WN_I32) : indices;
}

static wn_view gathered(wn_tflite_importer *n, wn_view data, wn_view indices, int64_t axis, int64_t batch_dims) {
    return wn_graph_add(n->graph,
                        (wn_call){"gather", WN_OF(data, indices),
                                  WN_WITH(WN_INT("axis", axis), WN_INT("batch_dims", batch_dims), WN_INT("wrap", 0))});
}

static wn_view gather(wn_tflite_importer *n) {
    enum { AXIS, BATCH_DIMS };
    const int64_t batch_dims = wn_tflite_int(n, BATCH_DIMS, 0);
    return gathered(n, n->inputs[0], indices_of(n, 1), wn_tflite_int(n, AXIS, 0),
                    batch_dims < 0 ? batch_dims + wn_view_rank(n->inputs[1]) : batch_dims);
}

/* In hybrid form only the rows that are asked for are dequantised. */
static wn_view embedding_lookup(wn_tflite_importer *n) {
    const wn_tflite_tensor *table = n->node->inputs[1];
    const wn_view ids = indices_of(n, 0), rows = gathered(n, n->inputs[1], ids, 0, 0);
    if (n->node->form != WN_TFLITE_HYBRID)
        return rows;
    if (table->stated.dtype != WN_I8 || table->axis != 0)
        return wn_tflite_unsupported(n, "in hybrid form, its table must be int8 with one scale, or one for each row");
    const wn_view scales = wn_tflite_scales(n, table);
    const wn_view row_scales = table->scale_count > 1 ? gathered(n, scales, ids, 0, 0) : scales;
    return wn_graph_map(n->graph, (wn_call){"dequantize", WN_OF(rows, row_scales)});
}

static wn_view gather_nd(wn_tflite_importer *n) {
    return wn_graph_add(n->graph,
                        (wn_call){"gather_nd", WN_OF(n->inputs[0], indices_of(n, 1)), WN_WITH(WN_INT("wrap", 0))});
}

static wn_view scatter_nd(wn_tflite_importer *n) {
    const wn_shape shape = wn_tflite_shape(n, wn_tflite_read(n, 2));
    const wn_view zeros = wn_graph_broadcast(n->graph, wn_tflite_zero(n), &shape);
    return wn_graph_add(n->graph, (wn_call){"scatter_nd", WN_OF(zeros, indices_of(n, 0), n->inputs[1]),
                                            WN_WITH(WN_INT("wrap", 0), WN_WORD("reduction", "add"))});
}

static wn_view one_hot(wn_tflite_importer *n) {
    enum { INDICES, DEPTH, ON, OFF };
    const wn_view on = wn_graph_reshape(n->graph, n->inputs[ON], &(wn_shape){0});
    const wn_view off = wn_graph_reshape(n->graph, n->inputs[OFF], &(wn_shape){0});
    const int64_t depth = wn_tflite_read_exactly(n, DEPTH, 1)[0];
    return wn_graph_add(n->graph, (wn_call){"one_hot", WN_OF(n->inputs[INDICES], on, off),
                                            WN_WITH(WN_INT("axis", wn_tflite_int(n, 0, 0)), WN_INT("depth", depth),
                                                    WN_INT("wrap", 0))});
}

static wn_view where(wn_tflite_importer *n) {
    enum { COUNT, COORDINATES };
    wn_view results[WN_MAX_OUTPUTS];
    wn_graph_add_many(n->graph, (wn_call){"nonzero", n->inputs, 1}, results);
    return wn_graph_move_axis(n->graph, wn_graph_trim(n->graph, results[COORDINATES], 1, results[COUNT]), 0, 1);
}

WN_IMPORTER(indexing, EMBEDDING_LOOKUP, embedding_lookup, 2, WN_TFLITE_ANY);
WN_IMPORTER(indexing, GATHER, gather, 2, WN_TFLITE_ANY);
WN_IMPORTER(indexing, GATHER_ND, gather_nd, 2, WN_TFLITE_ANY);
WN_IMPORTER(indexing, MIRROR_PAD, mirror_pad, 2, WN_TFLITE_ANY);
WN_IMPORTER(indexing, ONE_HOT, one_hot, 4, WN_TFLITE_PLAIN);
WN_IMPORTER(indexing, PAD, pad, 2, WN_TFLITE_ANY);
WN_IMPORTER(indexing, PADV2, pad, 2, WN_TFLITE_ANY);
WN_IMPORTER(indexing, REVERSE_V2, reverse, 2, WN_TFLITE_ANY);
WN_IMPORTER(indexing, SCATTER_ND, scatter_nd, 3, WN_TFLITE_PLAIN);
WN_IMPORTER(indexing, SLICE, slice, 3, WN_TFLITE_ANY);
WN_IMPORTER(indexing, STRIDED_SLICE, strided_slice, 4, WN_TFLITE_ANY);
WN_IMPORTER(indexing, WHERE, where, 1, WN_TFLITE_PLAIN);
