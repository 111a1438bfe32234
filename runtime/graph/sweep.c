#include "graph/sweep.h"

void wn_pad_same(wn_view x, bool more_before, wn_sweep *sweep) {
    for (int i = 0; i < sweep->rank; i++) {
        const int64_t size = wn_view_dim(x, 1 + i), last_start = (size - 1) / sweep->stride[i] * sweep->stride[i];
        const int64_t total = wn_max(last_start + wn_sweep_reach(sweep, i) - size, 0);
        sweep->pad[i] = more_before ? total - total / 2 : total / 2;
        sweep->pad[sweep->rank + i] = total - sweep->pad[i];
    }
}

static void swap_pair(int64_t *pair) {
    const int64_t first = pair[0];
    pair[0] = pair[1];
    pair[1] = first;
}

const int *wn_lay_flat(wn_view x, wn_sweep *sweep) {
    static const int upright[WN_MAX_RANK] = {0, 1, 2, 3, 4}, flat[WN_MAX_RANK] = {0, 2, 1, 3};
    if (sweep->rank != 2 || wn_view_dim(x, 2) != 1 || wn_view_dim(x, 1) == 1)
        return upright;
    int64_t *const pairs[] = {sweep->window,  sweep->stride,      sweep->dilation,       sweep->pad,
                              sweep->pad + 2, sweep->counted_pad, sweep->counted_pad + 2};
    for (size_t i = 0; i < WN_COUNT(pairs); i++)
        swap_pair(pairs[i]);
    return flat;
}
