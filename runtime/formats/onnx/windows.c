#include "formats/onnx/windows.h"

wn_view wn_onnx_channels_last(wn_importer *n, wn_view x) {
    if (wn_view_rank(x) != 3 && wn_view_rank(x) != 4)
        return wn_onnx_unsupported(n, "only 1 or 2 spatial dimensions are supported, not %d", wn_view_rank(x) - 2);
    return wn_graph_move_axis(n->graph, wn_view_rank(x) == 3 ? wn_graph_unsqueeze(n->graph, x, 2) : x, 1, 3);
}

wn_view wn_onnx_channels_first(wn_importer *n, wn_view image) {
    return wn_onnx_drop_axes(n, wn_graph_move_axis(n->graph, image, 3, 1),
                             wn_view_rank(n->inputs[0]) == 3 ? 1U << 2 : 0);
}

/* Reads `pairs` values per spatial dimension, where the attribute is given, into pairs of height and width. */
static void read_pairs(wn_importer *n, const char *name, int pairs, int64_t least, int64_t *values) {
    const wn_onnx_ints list = wn_onnx_list(n, name, WN_NO_INPUT);
    const int64_t spatial = wn_view_rank(n->inputs[0]) - 2;
    if (list.count > 0 && list.count != pairs * spatial)
        wn_onnx_invalid(n, "%s has %lld values for %lld dimensions", name, (long long)list.count, (long long)spatial);
    for (int64_t i = 0; i < list.count && !wn_onnx_failed(n); i++) {
        if (list.values[i] < least || list.values[i] > INT32_MAX)
            wn_onnx_invalid(n, "%s has the value %lld, which is out of range", name, (long long)list.values[i]);
        else
            values[spatial == 1 ? 2 * i + 1 : i] = list.values[i];
    }
}

wn_sweep wn_onnx_sweep(wn_importer *n, wn_view image, int64_t height, int64_t width) {
    enum { NOT_SET, VALID, SAME_UPPER, SAME_LOWER };
    wn_sweep sweep = {.window = {wn_min(height, INT32_MAX), wn_min(width, INT32_MAX)}, {1, 1}, {1, 1}};
    read_pairs(n, "kernel_shape", 1, 1, sweep.window);
    read_pairs(n, "strides", 1, 1, sweep.stride);
    read_pairs(n, "dilations", 1, 1, sweep.dilation);
    read_pairs(n, "pads", 2, 0, sweep.pad);
    const int mode = wn_onnx_word(n, "auto_pad", WN_WORDS("NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"));
    for (int i = 0; i < 2 && mode != NOT_SET; i++) {
        const int64_t size = wn_view_dim(image, 1 + i), last_start = (size - 1) / sweep.stride[i] * sweep.stride[i];
        const int64_t total = mode == VALID ? 0 : wn_max(last_start + wn_sweep_reach(&sweep, i) - size, 0);
        sweep.pad[i] = mode == SAME_LOWER ? total - total / 2 : total / 2;
        sweep.pad[2 + i] = total - sweep.pad[i];
    }
    return sweep;
}
