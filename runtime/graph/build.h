/* What readers build graphs with. These functions take tensors in any layout, and keep data in the order in which it
 * already lies, so the transposes around channels-last ops cancel and cost nothing.
 *
 * Axes are from 0 to rank - 1. A set of axes has bit i for axis i. */
#ifndef WN_GRAPH_BUILD_H
#define WN_GRAPH_BUILD_H

#include "graph/constant.h"

/* These check what a file states: an axis, which counts from the end if it is negative, and a rank. */
int wn_graph_axis(wn_graph *graph, int64_t axis, int rank);
wn_shape wn_graph_shape(wn_graph *graph, const int64_t *dims, int64_t rank);

/* Data movement. The first five never copy, and wn_graph_reshape only where strides cannot express the result. */

wn_view wn_graph_transpose(wn_graph *graph, wn_view x, const int *order);
wn_view wn_graph_move_axis(wn_graph *graph, wn_view x, int from, int to);
wn_view wn_graph_broadcast(wn_graph *graph, wn_view x, const wn_shape *shape);
wn_view wn_graph_unsqueeze(wn_graph *graph, wn_view x, int axis);

/* The `count` elements at start, start + step and so on, which must all exist. */
wn_view wn_graph_slice(wn_graph *graph, wn_view x, int axis, int64_t start, int64_t count, int64_t step);

wn_view wn_graph_reshape(wn_graph *graph, wn_view x, const wn_shape *shape);

/* Reshapes the dimensions from `first` up to but not including `end` into `count` others. */
wn_view wn_graph_regroup(wn_graph *graph, wn_view x, int first, int end, const int64_t *dims, int count);

/* The same into one dimension. */
wn_view wn_graph_flatten(wn_graph *graph, wn_view x, int first, int end);

/* These repeat each axis as a whole, or each of its elements. `times` has a count per axis. */
wn_view wn_graph_tile(wn_graph *graph, wn_view x, const int64_t *times);
wn_view wn_graph_repeat(wn_graph *graph, wn_view x, const int64_t *times);

wn_view wn_graph_concat(wn_graph *graph, const wn_view *parts, size_t count, int axis);

/* Adds copies of a scalar at both ends of an axis. */
wn_view wn_graph_pad(wn_graph *graph, wn_view x, int axis, int64_t before, int64_t after, wn_view value);

wn_view wn_graph_gather(wn_graph *graph, wn_view data, wn_view indices, int axis);

/* Arithmetic */

/* Any elementwise op, with broadcasting. */
wn_view wn_graph_map(wn_graph *graph, wn_call call);

wn_view wn_graph_unary(wn_graph *graph, const char *op, wn_view x);
wn_view wn_graph_binary(wn_graph *graph, const char *op, wn_view a, wn_view b);
wn_view wn_graph_with_scalar(wn_graph *graph, const char *op, wn_view a, double b);
wn_view wn_graph_select(wn_graph *graph, wn_view condition, wn_view a, wn_view b);
wn_view wn_graph_cast(wn_graph *graph, wn_view x, wn_dtype dtype);

/* Divides floats, and truncates the quotient of integers. */
wn_view wn_graph_divide(wn_graph *graph, wn_view a, wn_view b);

/* Whether an elementwise node is just what its op's name says, so that a pass may reason about it: all its operands
 * have one dtype, and no attribute scales an input, rounds, ignores NaN or adds an activation. */
bool wn_node_is_plain(const wn_node *node);

/* The axes are kept, with size 1. */
wn_view wn_graph_reduce(wn_graph *graph, const char *op, wn_view x, unsigned axes);

wn_view wn_graph_softmax(wn_graph *graph, wn_view x, int axis);

/* To mean 0 and variance 1, over the axes from `first` on. */
wn_view wn_graph_normalize(wn_graph *graph, wn_view x, int first, float epsilon);

#endif
