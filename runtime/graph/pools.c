#include "graph/pools.h"

void wn_round_sizes_up(wn_view x, wn_sweep *sweep) {
    for (int i = 0; i < sweep->rank; i++) {
        const int64_t end = sweep->pad[i] + wn_view_dim(x, 1 + i), reach = wn_sweep_reach(sweep, i);
        const int after = sweep->rank + i;
        int64_t last_start = wn_round_up(wn_max(end + sweep->pad[after] - reach, 0), sweep->stride[i]);
        if (last_start >= end)
            last_start -= sweep->stride[i];
        sweep->pad[after] = wn_max(last_start + reach - end, 0);
        sweep->counted_pad[after] = wn_min(sweep->counted_pad[after], sweep->pad[after]);
    }
}

#define POOL_ATTRIBUTES(sweep) WN_SWEEP_ATTRIBUTES(sweep), WN_INTS("window", (sweep).window, (sweep).rank)

wn_view wn_graph_max_pool(wn_graph *graph, wn_view x, wn_sweep sweep, bool ignore_nan) {
    const int *order = wn_lay_flat(x, &sweep);
    ignore_nan &= wn_dtype_is_float(wn_view_dtype(x));
    const wn_call call = {sweep.rank == 3 ? "max_pool3d" : "max_pool2d", WN_OF(wn_graph_transpose(graph, x, order)),
                          WN_WITH(POOL_ATTRIBUTES(sweep), WN_WORD("nan", ignore_nan ? "ignore" : "propagate"))};
    return wn_graph_transpose(graph, wn_graph_add(graph, call), order);
}

wn_view wn_graph_max_pool_with_indices(wn_graph *graph, wn_view x, wn_sweep sweep, wn_view *indices) {
    const char *op = sweep.rank == 3 ? "max_pool3d_with_indices" : "max_pool2d_with_indices";
    wn_view results[WN_MAX_OUTPUTS] = {0};
    wn_graph_add_many(graph, (wn_call){op, &x, 1, WN_WITH(POOL_ATTRIBUTES(sweep))}, results);
    *indices = results[1];
    return results[0];
}

wn_view wn_graph_avg_pool(wn_graph *graph, wn_view x, wn_sweep sweep, wn_integer_mean mean) {
    const int *order = wn_lay_flat(x, &sweep);
    const bool reciprocal = mean.reciprocal && !wn_dtype_is_float(wn_view_dtype(x));
    const wn_call call = {sweep.rank == 3 ? "avg_pool3d" : "avg_pool2d", WN_OF(wn_graph_transpose(graph, x, order)),
                          WN_WITH(POOL_ATTRIBUTES(sweep), WN_INTS("counted_pad", sweep.counted_pad, 2 * sweep.rank),
                                  WN_INT("input_zero_point", mean.input_zero_point),
                                  WN_INT("output_zero_point", mean.output_zero_point),
                                  WN_WORD("rounding", reciprocal ? "reciprocal" : "half_away"))};
    return wn_graph_transpose(graph, wn_graph_add(graph, call), order);
}
