/* Importers of ops that pick elements by position. */
#include "formats/onnx/import.h"

static wn_view slice_axis(wn_importer *n, wn_view x, int axis, int64_t start, int64_t end, int64_t step) {
    const int64_t size = wn_view_dim(x, axis);
    if (step == 0)
        return wn_onnx_invalid(n, "a step is 0");
    const int64_t last = step > 0 ? size : size - 1;
    start = wn_min(wn_max(start < 0 ? start + size : start, 0), last);
    end = wn_min(wn_max(end < 0 ? end + size : end, step > 0 ? 0 : -1), last);
    step = wn_min(wn_max(step, -size - 1), size + 1);
    const int64_t count = step > 0 ? wn_ceil_div(end - start, step) : wn_ceil_div(start - end, -step);
    return wn_graph_slice(n->graph, x, axis, start, wn_max(count, 0), step);
}

static wn_view slice(wn_importer *n) {
    wn_view x = n->inputs[0];
    const wn_onnx_ints starts = wn_onnx_list(n, "starts", 1), ends = wn_onnx_list(n, "ends", 2);
    const wn_onnx_ints list = wn_onnx_list(n, "axes", 3), steps = wn_onnx_list(n, "steps", 4);
    int axes[WN_MAX_RANK] = {0};
    const int count = wn_onnx_axes(n, list, wn_view_rank(x), axes);
    if (ends.count != starts.count || (list.given ? count != starts.count : count < starts.count) ||
        (steps.given && steps.count != starts.count))
        return wn_onnx_invalid(n, "its starts, ends, axes and steps differ in length");
    for (int i = 0; i < starts.count; i++)
        x = slice_axis(n, x, axes[i], starts.values[i], ends.values[i], steps.given ? steps.values[i] : 1);
    return x;
}

static wn_view split(wn_importer *n) {
    const wn_view x = n->inputs[0];
    const int axis = wn_onnx_axis(n, wn_onnx_int(n, "axis", 0), wn_view_rank(x));
    const int64_t parts = (int64_t)n->node->output_count, size = wn_view_dim(x, axis);
    const wn_onnx_ints lengths = wn_onnx_list(n, "split", 1);
    if (wn_onnx_int(n, "num_outputs", parts) != parts || (lengths.count > 0 && lengths.count != parts))
        return wn_onnx_invalid(n, "the number of parts is not that of its outputs");
    int64_t start = 0, i = 0;
    for (; i < parts; i++) {
        const int64_t length = lengths.count > 0 ? lengths.values[i] : wn_min(wn_ceil_div(size, parts), size - start);
        if (length < 0 || length > size - start)
            break;
        n->outputs[i] = wn_graph_slice(n->graph, x, axis, start, length, 1);
        start += length;
    }
    if (i < parts || start != size)
        return wn_onnx_invalid(n, "the parts do not add up to %lld", (long long)size);
    return n->outputs[0];
}

enum { PAD_CONSTANT, PAD_REFLECT, PAD_EDGE, PAD_WRAP };

static int64_t padded_index(int mode, int64_t index, int64_t size) {
    if (mode == PAD_EDGE || size == 1)
        return wn_min(wn_max(index, 0), size - 1);
    const int64_t period = mode == PAD_WRAP ? size : 2 * size - 2, phase = (index % period + period) % period;
    return phase < size ? phase : period - phase;
}

/* The elements that lie at `count` positions from `first` on, outside the axis. */
static wn_view border(wn_importer *n, wn_view x, int axis, int mode, int64_t first, int64_t count) {
    int64_t *indices = wn_graph_allocate(n->graph, (size_t)count, sizeof *indices);
    if (!indices)
        return WN_NO_VIEW;
    for (int64_t i = 0; i < count; i++)
        indices[i] = padded_index(mode, first + i, wn_view_dim(x, axis));
    return wn_graph_gather(n->graph, x, wn_graph_literal(n->graph, WN_I64, &(wn_shape){1, {count}}, indices), axis);
}

static wn_view pad_axis(wn_importer *n, wn_view x, int axis, int mode, int64_t before, int64_t after, wn_view value) {
    const int64_t size = wn_view_dim(x, axis);
    const bool sane = wn_min(before, after) >= INT32_MIN && wn_max(before, after) <= INT32_MAX;
    const int64_t length = sane ? before + size + after : -1;
    const int64_t kept = sane ? wn_max(size + wn_min(before, 0) + wn_min(after, 0), 0) : 0;
    if (length < 0 || (mode != PAD_CONSTANT && kept == 0 && length > 0))
        return wn_onnx_invalid(n, "the pads %lld and %lld do not fit a dimension of %lld", (long long)before,
                               (long long)after, (long long)size);
    x = wn_graph_slice(n->graph, x, axis, wn_max(-before, 0), kept, 1);
    before = wn_min(wn_max(before, 0), length);
    after = length - kept - before;
    if (mode == PAD_CONSTANT || before + after == 0)
        return wn_graph_pad(n->graph, x, axis, before, after, value);
    const wn_view parts[] = {border(n, x, axis, mode, -before, before), x, border(n, x, axis, mode, kept, after)};
    return wn_graph_concat(n->graph, WN_LIST(parts), axis);
}

static wn_view pad(wn_importer *n) {
    wn_view x = n->inputs[0], value = wn_onnx_input(n, 2);
    const int mode = wn_onnx_word(n, "mode", WN_WORDS("constant", "reflect", "edge", "wrap"));
    if (value.storage && wn_view_elements(value) > 0)
        value = wn_graph_reshape(n->graph, value, &(wn_shape){0});
    else
        value = wn_graph_scalar(n->graph, wn_view_dtype(x), wn_onnx_float(n, "value", 0));
    const wn_onnx_ints pads = wn_onnx_list(n, "pads", 1);
    int axes[WN_MAX_RANK];
    const int count = wn_onnx_axes(n, wn_onnx_list(n, "axes", 3), wn_view_rank(x), axes);
    if (pads.count != 2 * (int64_t)count)
        return wn_onnx_invalid(n, "it has %lld pads for %d axes", (long long)pads.count, count);
    for (int i = count - 1; i >= 0; i--)
        x = pad_axis(n, x, axes[i], mode, pads.values[i], pads.values[count + i], value);
    return x;
}

static wn_view gather(wn_importer *n) {
    const int axis = wn_onnx_axis(n, wn_onnx_int(n, "axis", 0), wn_view_rank(n->inputs[0]));
    return wn_graph_gather(n->graph, n->inputs[0], n->inputs[1], axis);
}

/* The positions along an axis of a shape, with size 1 in the dimensions after it. */
static wn_view positions(wn_graph *graph, const wn_shape *shape, int axis) {
    wn_shape column = {shape->rank - axis};
    for (int i = 0; i < column.rank; i++)
        column.dims[i] = i == 0 ? shape->dims[axis] : 1;
    return wn_graph_reshape(graph, wn_graph_iota(graph, shape->dims[axis]), &column);
}

/* Adds one coordinate to a flat index. Looking it up wraps it if negative, and checks its range. */
static wn_view add_coordinate(wn_graph *graph, wn_view flat, wn_view coordinate, int64_t size) {
    const wn_view checked = wn_graph_gather(graph, wn_graph_iota(graph, size), coordinate, 0);
    return flat.storage ? wn_graph_binary(graph, "add", wn_graph_with_scalar(graph, "mul", flat, (double)size), checked)
                        : checked;
}

static wn_view gather_elements(wn_importer *n) {
    wn_graph *g = n->graph;
    const wn_view data = n->inputs[0], indices = n->inputs[1];
    const int rank = wn_view_rank(data), axis = wn_onnx_axis(n, wn_onnx_int(n, "axis", 0), rank);
    if (wn_view_rank(indices) != rank)
        return wn_onnx_invalid(n, "its data and indices differ in rank");
    wn_view flat = WN_NO_VIEW;
    for (int i = 0; i < rank; i++)
        flat =
            add_coordinate(g, flat, i == axis ? indices : positions(g, &indices.layout.shape, i), wn_view_dim(data, i));
    return wn_graph_gather(g, wn_graph_flatten(g, data, 0, rank), flat, 0);
}

static wn_view gather_nd(wn_importer *n) {
    wn_graph *g = n->graph;
    const wn_view data = n->inputs[0], indices = n->inputs[1];
    const int64_t batch = wn_onnx_int(n, "batch_dims", 0), depth = wn_view_dim(indices, -1);
    const int last = wn_view_rank(indices) - 1;
    if (batch < 0 || batch > last || depth < 1 || batch + depth > wn_view_rank(data))
        return wn_onnx_invalid(n, "its indices and batch_dims do not fit its data");
    wn_view flat = WN_NO_VIEW;
    for (int i = 0; i < batch + depth; i++) {
        const wn_view coordinate =
            i < batch ? positions(g, &indices.layout.shape, i) : wn_graph_slice(g, indices, last, i - batch, 1, 1);
        flat = add_coordinate(g, flat, coordinate, wn_view_dim(data, i));
    }
    flat = wn_graph_regroup(g, flat, last, last + 1, NULL, 0);
    return wn_graph_gather(g, wn_graph_flatten(g, data, 0, (int)(batch + depth)), flat, 0);
}

/* With constant indices, it is a gather from the slices of the data followed by those of the updates. */
static wn_view scatter_nd(wn_importer *n) {
    wn_graph *g = n->graph;
    const wn_view data = n->inputs[0], indices = n->inputs[1];
    wn_onnx_word(n, "reduction", WN_WORDS("none"));
    const int64_t depth = wn_view_dim(indices, -1);
    if (wn_view_rank(indices) < 1 || depth < 1 || depth > wn_view_rank(data))
        return wn_onnx_invalid(n, "its indices do not fit its data");
    const wn_view parts[] = {wn_graph_flatten(g, data, 0, (int)depth),
                             wn_graph_flatten(g, n->inputs[2], 0, wn_view_rank(indices) - 1)};
    const int64_t slices = wn_view_dim(parts[0], 0), updates = wn_view_dim(parts[1], 0);
    if (updates != wn_view_elements(indices) / depth)
        wn_onnx_invalid(n, "its updates do not fit its indices");
    const int64_t *coordinates = wn_onnx_read(n, "indices", indices, WN_I64);
    int64_t *sources = wn_graph_allocate(g, (size_t)slices, sizeof *sources);
    if (!coordinates || !sources)
        return WN_NO_VIEW;
    for (int64_t i = 0; i < slices; i++)
        sources[i] = i;
    for (int64_t update = 0; update < updates; update++) {
        int64_t slice = 0;
        for (int i = 0; i < depth; i++) {
            const int64_t size = wn_view_dim(data, i), index = *coordinates++;
            if (index < -size || index >= size)
                return wn_onnx_invalid(n, "the index %lld is out of range", (long long)index);
            slice = slice * size + (index < 0 ? index + size : index);
        }
        sources[slice] = slices + update;
    }
    const wn_view order = wn_graph_literal(g, WN_I64, &(wn_shape){1, {slices}}, sources);
    return wn_graph_reshape(g, wn_graph_gather(g, wn_graph_concat(g, WN_LIST(parts), 0), order, 0), &data.layout.shape);
}

static wn_view triangle(wn_importer *n) {
    wn_graph *g = n->graph;
    const wn_view x = n->inputs[0];
    const int rank = wn_view_rank(x);
    if (rank < 2)
        return wn_onnx_invalid(n, "it needs at least 2 dimensions");
    const wn_view k =
        wn_onnx_input(n, 1).storage ? wn_graph_reshape(g, n->inputs[1], &(wn_shape){0}) : wn_graph_scalar(g, WN_I64, 0);
    const wn_view diagonal =
        wn_graph_binary(g, "sub", positions(g, &x.layout.shape, rank - 1), positions(g, &x.layout.shape, rank - 2));
    const wn_view kept = wn_graph_binary(g, wn_onnx_int(n, "upper", 1) ? "greater_equal" : "less_equal", diagonal, k);
    return wn_graph_select(g, kept, x, wn_graph_scalar(g, wn_view_dtype(x), 0));
}

const wn_onnx_row wn_onnx_indexing[] = {
    {"Gather", gather, 2, 2},
    {"GatherElements", gather_elements, 2, 2},
    {"GatherND", gather_nd, 2, 2},
    {"Pad", pad, 1, 4},
    {"ScatterND", scatter_nd, 3, 3},
    {"Slice", slice, 1, 5},
    {"Split", split, 1, 2},
    {"Trilu", triangle, 1, 2},
    {0},
};
