/* A view is a tensor of a graph: a place in some storage, with a shape and strides. */
#ifndef WN_GRAPH_VIEW_H
#define WN_GRAPH_VIEW_H

#include "ops/operand.h"

typedef struct wn_storage wn_storage;

typedef struct wn_view {
    wn_storage *storage; /* NULL for an absent operand, and for every result after a failure */
    int64_t offset;      /* in elements */
    wn_operand layout;
} wn_view;

#define WN_NO_VIEW ((wn_view){0})

static inline wn_dtype wn_view_dtype(wn_view view) {
    return view.layout.dtype;
}

static inline int wn_view_rank(wn_view view) {
    return view.layout.shape.rank;
}

/* A negative axis counts from the end. As in broadcasting, a dimension that is not there has size 1. */
static inline int64_t wn_view_dim(wn_view view, int axis) {
    return axis < -wn_view_rank(view) || axis >= wn_view_rank(view) ? 1 : wn_dim(&view.layout, axis);
}

static inline int64_t wn_view_elements(wn_view view) {
    return wn_elements(&view.layout);
}

/* Whether a step along the axis reaches another element. */
static inline bool wn_view_varies(const wn_view *view, int axis) {
    return wn_dim(&view->layout, axis) > 1 && wn_stride(&view->layout, axis) != 0;
}

/* Whether the last dimension is contiguous, as vector kernels want it. */
static inline bool wn_view_has_rows(const wn_view *view) {
    return wn_view_dim(*view, -1) <= 1 || wn_stride(&view->layout, -1) == 1;
}

bool wn_view_same(const wn_view *a, const wn_view *b);

/* Whether all its elements are one and the same. */
bool wn_view_is_uniform(const wn_view *view);

/* Whether it holds the first `elements` of its storage, each once, in any order of dimensions. */
bool wn_view_covers(const wn_view *view, int64_t elements);

/* Dimension i of the result is dimension order[i] of the view. wn_view_unpermuted undoes that. */
wn_view wn_view_permuted(wn_view view, const int *order);
wn_view wn_view_unpermuted(wn_view view, const int *order);

/* Each dimension that only repeats an element gets size 1. */
wn_view wn_view_shrunk(wn_view view);

/* The dimensions of views of one rank from the outermost in memory to the innermost. Earlier views have the first say.
 * Dimensions that have size 1 in `shape` come first. */
void wn_memory_order(const wn_view *views, size_t count, const wn_shape *shape, int *order);

/* `from` covers the storage that `view` lies in, and `to` has the same shape, which pairs each element of the storage
 * with an element of `to`. Finds the view of the partners of `view`'s elements; false if strides cannot express it.
 *
 * This is how passes look through any transposes, reshapes and slices between two nodes. */
bool wn_view_follow(const wn_view *view, const wn_view *from, const wn_view *to, wn_view *result);

#endif
