/* Importers of pools. */
#include "formats/onnx/windows.h"
#include "graph/pools.h"

/* Pads the end so that rounding down gives what rounding up would, short of a window that starts in the padding. */
static void round_up(wn_sweep *sweep, int axis, int64_t size) {
    const int64_t start = sweep->pad[axis], stride = sweep->stride[axis], reach = wn_sweep_reach(sweep, axis);
    int64_t last_start = wn_round_up(wn_max(start + size + sweep->pad[2 + axis] - reach, 0), stride);
    if (last_start >= start + size)
        last_start -= stride;
    sweep->pad[2 + axis] = wn_max(last_start + reach - start - size, 0);
}

static wn_view pool(wn_importer *n) {
    wn_onnx_ignore(n, "storage_order"); /* concerns only the output of indices */
    const wn_view image = wn_onnx_channels_last(n, n->inputs[0]);
    const wn_sweep stated = wn_onnx_sweep(n, image, WN_NO_VIEW);
    if (stated.rank == 3)
        return wn_onnx_unsupported(n, "only 1 or 2 spatial dimensions are supported, not 3");
    wn_sweep sweep = stated;
    for (int i = 0; i < 2 && wn_onnx_int(n, "ceil_mode", 0); i++)
        round_up(&sweep, i, wn_view_dim(image, 1 + i));
    for (int i = 0; i < 4 && wn_onnx_int(n, "count_include_pad", 0); i++)
        sweep.counted_pad[i] = wn_min(stated.pad[i], sweep.pad[i]);
    const wn_dtype dtype = wn_view_dtype(image), working = wn_dtype_size(dtype) == 1 ? WN_F32 : dtype;
    const wn_view pooled = wn_graph_pool(n->graph, n->op, wn_graph_cast(n->graph, image, working), sweep);
    return wn_onnx_channels_first(n, wn_graph_cast(n->graph, pooled, dtype));
}

const wn_onnx_row wn_onnx_pools[] = {
    {"AveragePool", pool, 1, 1, "avg_pool2d"},
    {"MaxPool", pool, 1, 1, "max_pool2d"},
    {0},
};
