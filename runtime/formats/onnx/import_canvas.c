/* Importers of the ops that place elements on a canvas of zeros. */
#include "formats/onnx/import.h"

static wn_view zeros(wn_graph *g, wn_dtype dtype, const wn_shape *shape) {
    return wn_graph_broadcast(g, wn_graph_scalar(g, dtype, 0), shape);
}

/* Windows over any number of dimensions. */
typedef struct windows {
    int rank;
    int64_t taps[WN_MAX_RANK], stride[WN_MAX_RANK], dilation[WN_MAX_RANK], pad[2 * WN_MAX_RANK];
} windows;

/* Leaves `least` in each place if the list is missing. */
static void read_list(wn_importer *n, const char *name, size_t input, int count, int64_t least, int64_t *values) {
    const wn_onnx_ints list = wn_onnx_list(n, name, input);
    if (list.given && list.count != count)
        wn_onnx_invalid(n, "%s has %lld values, but needs %d", name, (long long)list.count, count);
    for (int i = 0; i < count; i++) {
        const int64_t value = list.count == count ? list.values[i] : least;
        if (value < least || value > INT32_MAX)
            wn_onnx_invalid(n, "%s has the value %lld, which is out of range", name, (long long)value);
        values[i] = wn_onnx_failed(n) ? least : value;
    }
}

static windows read_windows(wn_importer *n, int rank, const char *taps_name, size_t taps_input) {
    windows w = {rank};
    read_list(n, taps_name, taps_input, rank, 1, w.taps);
    read_list(n, "strides", WN_NO_INPUT, rank, 1, w.stride);
    read_list(n, "dilations", WN_NO_INPUT, rank, 1, w.dilation);
    read_list(n, "pads", WN_NO_INPUT, 2 * rank, 0, w.pad);
    return w;
}

static int64_t reach_of(const windows *w, int axis) {
    return (w->taps[axis] - 1) * w->dilation[axis] + 1;
}

static wn_view max_unpool(wn_importer *n) {
    wn_graph *g = n->graph;
    const wn_view x = n->inputs[0], indices = n->inputs[1];
    wn_shape shape = x.layout.shape;
    if (shape.rank < 2 || !wn_same_shape(&shape, &indices.layout.shape))
        return wn_onnx_invalid(n, "its input and indices must have one shape, with a batch and channels");
    const windows w = read_windows(n, shape.rank - 2, "kernel_shape", WN_NO_INPUT);
    for (int i = 0; i < w.rank; i++)
        shape.dims[2 + i] =
            (wn_min(shape.dims[2 + i], INT32_MAX) - 1) * w.stride[i] + reach_of(&w, i) - w.pad[i] - w.pad[w.rank + i];
    if (wn_onnx_input(n, 2).storage)
        shape = wn_onnx_shape(n, wn_onnx_list(n, "output_shape", 2));
    const wn_view canvas = wn_graph_flatten(g, zeros(g, wn_view_dtype(x), &shape), 0, shape.rank);
    const wn_call call = {"scatter", WN_OF(canvas, indices, x), WN_WITH(WN_INT("wrap", 0))};
    return wn_graph_reshape(g, wn_graph_add(g, call), &shape);
}

/* The pixel of each tap of each window. Those in the padding get `spill`. */
static wn_view column_places(wn_graph *g, const windows *w, const int64_t *sizes, const int64_t *counts,
                             const wn_shape *table, int64_t spill) {
    int64_t *places = wn_graph_allocate(g, (size_t)wn_shape_elements(table), sizeof *places);
    for (int64_t i = 0; places && i < wn_shape_elements(table); i++) {
        int64_t tap = i / table->dims[1], window = i % table->dims[1], pitch = 1;
        for (int axis = w->rank; axis-- > 0 && places[i] != spill;) {
            const int64_t at =
                window % counts[axis] * w->stride[axis] + tap % w->taps[axis] * w->dilation[axis] - w->pad[axis];
            places[i] = at >= 0 && at < sizes[axis] ? places[i] + at * pitch : spill;
            window /= counts[axis];
            tap /= w->taps[axis];
            pitch *= sizes[axis];
        }
    }
    return places ? wn_graph_literal(g, WN_I64, table, places) : WN_NO_VIEW;
}

static wn_view col2im(wn_importer *n) {
    wn_graph *g = n->graph;
    const wn_view x = n->inputs[0];
    const wn_shape image = wn_onnx_shape(n, wn_onnx_list(n, "image_shape", 1));
    const windows w = read_windows(n, image.rank, "block_shape", 2);
    if (!wn_graph_check_shape(g, wn_view_dtype(x), &image))
        return WN_NO_VIEW;
    int64_t counts[WN_MAX_RANK] = {0};
    double taps = 1, count = 1;
    for (int i = 0; i < w.rank; i++) {
        const int64_t room = image.dims[i] + w.pad[i] + w.pad[w.rank + i] - reach_of(&w, i);
        if (room < 0)
            return wn_onnx_invalid(n, "its blocks are larger than the padded image");
        counts[i] = room / w.stride[i] + 1;
        taps *= (double)w.taps[i];
        count *= (double)counts[i];
    }
    if (wn_view_rank(x) != 3 || count != (double)wn_view_dim(x, 2) || taps > 0x1p40 ||
        wn_view_dim(x, 1) % (int64_t)taps != 0)
        return wn_onnx_invalid(n, "its input must be [batch, channels times the %g taps of a block, the %g blocks]",
                               taps, count);
    const wn_shape table = {2, {(int64_t)taps, (int64_t)count}};
    const int64_t area = wn_shape_elements(&image), channels = wn_view_dim(x, 1) / table.dims[0];
    wn_view sums = zeros(g, wn_view_dtype(x), &(wn_shape){3, {wn_view_dim(x, 0), channels, area + 1}});
    if (wn_view_elements(x) > 0) {
        const wn_view columns = wn_graph_regroup(g, x, 1, 2, (const int64_t[]){channels, table.dims[0]}, 2);
        sums = wn_graph_add(g, (wn_call){"scatter",
                                         WN_OF(sums, column_places(g, &w, image.dims, counts, &table, area), columns),
                                         WN_WITH(WN_INT("axis", 2), WN_WORD("reduction", "add"))});
    }
    return wn_graph_regroup(g, wn_graph_slice(g, sums, 2, 0, area, 1), 2, 3, image.dims, image.rank);
}

static wn_view center_crop_pad(wn_importer *n) {
    wn_graph *g = n->graph;
    wn_view x = n->inputs[0];
    int axes[WN_MAX_RANK];
    int64_t sizes[WN_MAX_RANK];
    const int count = wn_onnx_axes(n, wn_onnx_list(n, "axes", WN_NO_INPUT), wn_view_rank(x), axes);
    read_list(n, "shape", 1, count, 0, sizes);
    for (int i = 0; i < count; i++)
        if (sizes[i] < wn_view_dim(x, axes[i]))
            x = wn_graph_slice(g, x, axes[i], (wn_view_dim(x, axes[i]) - sizes[i]) / 2, sizes[i], 1);
    for (int i = 0; i < count; i++) {
        const int64_t missing = sizes[i] - wn_view_dim(x, axes[i]);
        x = wn_graph_pad(g, x, axes[i], missing / 2, missing - missing / 2, wn_graph_scalar(g, wn_view_dtype(x), 0));
    }
    return x;
}

const wn_onnx_row wn_onnx_canvas[] = {
    {"CenterCropPad", center_crop_pad, 2, 2},
    {"Col2Im", col2im, 3, 3},
    {"MaxUnpool", max_unpool, 2, 3},
    {0},
};
