#include "graph/resizing.h"

wn_resize_axis wn_stretched_axis(int64_t from, int64_t to, wn_pixel_alignment alignment) {
    if (to < 1 || to > WN_RESIZE_LIMIT)
        return (wn_resize_axis){to, 1, 0, 1}; /* empty, or for the op to refuse */
    if (alignment == WN_ALIGN_EDGES)
        return (wn_resize_axis){to, 2 * from, from - to, 2 * to};
    const int64_t fewer = alignment == WN_ALIGN_CORNERS && to > 1;
    return (wn_resize_axis){to, from - fewer, 0, to - fewer};
}

static int64_t common_divisor(int64_t a, int64_t b) {
    while (b != 0) {
        const int64_t rest = a % b;
        a = b;
        b = rest;
    }
    return a < 0 ? -a : a;
}

/* So that equal work has one key. */
static wn_resize_axis in_lowest_terms(wn_resize_axis axis) {
    if (axis.denominator < 1 || axis.step == INT64_MIN || axis.offset == INT64_MIN)
        return axis;
    const int64_t divisor = common_divisor(common_divisor(axis.denominator, axis.step), axis.offset);
    return (wn_resize_axis){axis.size, axis.step / divisor, axis.offset / divisor, axis.denominator / divisor};
}

wn_view wn_graph_resize(wn_graph *graph, wn_view x, const wn_resize_axis *axes, wn_resize_mode mode,
                        wn_resize_rounding rounding) {
    const bool sums_integers = mode == WN_RESIZE_LINEAR && !wn_dtype_is_float(wn_view_dtype(x));
    const wn_resize_axis down = sums_integers ? axes[0] : in_lowest_terms(axes[0]);
    const wn_resize_axis across = sums_integers ? axes[1] : in_lowest_terms(axes[1]);
    const int64_t size[] = {down.size, across.size}, step[] = {down.step, across.step};
    const int64_t offset[] = {down.offset, across.offset}, denominator[] = {down.denominator, across.denominator};
    const wn_call call = {"resize", &x, 1,
                          WN_WITH(WN_INTS("size", size, 2), WN_INTS("step", step, 2), WN_INTS("offset", offset, 2),
                                  WN_INTS("denominator", denominator, 2), WN_WORD("mode", wn_resize_mode_words[mode]),
                                  WN_WORD("rounding", wn_resize_rounding_words[rounding]))};
    return wn_graph_add(graph, call);
}
