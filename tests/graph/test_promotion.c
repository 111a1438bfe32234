/* The builder broadcasts the inputs of an elementwise node, which must not change what they promote to. */
#include "graph/build.h"
#include "tests/graph/fixture.h"

static wn_dtype dtype_of_sum(wn_dtype first, wn_dtype second, int second_rank) {
    wn_graph graph = wn_graph_start(the.context, &the.error);
    const wn_view a = wn_graph_storage(&graph, WN_STORAGE_INPUT, first, &(wn_shape){1, {4}});
    const wn_view b = wn_graph_storage(&graph, WN_STORAGE_INPUT, second, &(wn_shape){second_rank, {1}});
    const wn_dtype dtype = wn_view_dtype(wn_graph_binary(&graph, "add", a, b));
    wn_graph_release(&graph);
    return dtype;
}

Test(promotion, a_scalar_has_a_say_only_from_a_higher_kind, .init = set_up, .fini = tear_down) {
    cr_expect_eq(dtype_of_sum(WN_F16, WN_F64, 0), WN_F16);
    cr_expect_eq(dtype_of_sum(WN_F16, WN_F64, 1), WN_F64);
    cr_expect_eq(dtype_of_sum(WN_I32, WN_F64, 0), WN_F64);
}
