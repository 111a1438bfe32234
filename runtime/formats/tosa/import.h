/* What an importer of one TOSA op works with. Its node's dtypes are those of a signature; shapes and attributes are
 * still to be checked. */
#ifndef WN_FORMATS_TOSA_IMPORT_H
#define WN_FORMATS_TOSA_IMPORT_H

#include "formats/tosa/tosa.h"
#include "graph/build.h"

struct wn_tosa_import {
    wn_graph *graph;
    const wn_tosa_node *node;
    const wn_tosa_attributes *attributes;
    const char *op; /* the Winnow op that it maps to */
    wn_dtype dtype; /* of the first output */
    const wn_view *inputs;
    wn_view *outputs; /* for those past the first, which the importer returns */
};

#define wn_tosa_invalid(n, ...) wn_graph_fail((n)->graph, WN_ERROR_FORMAT, __VA_ARGS__)

/* Each of these fails the graph unless it is true. */
bool wn_tosa_has_rank(const wn_tosa_import *n, int input, int rank);
bool wn_tosa_has_axis(const wn_tosa_import *n);

/* The value of an input that has one element. It is 0 after a failure. */
int64_t wn_tosa_scalar(const wn_tosa_import *n, int input);

/* The `count` values of an input that is a shape, none of them beyond the range of an i32. NULL after a failure. */
const int64_t *wn_tosa_shape(const wn_tosa_import *n, int input, int64_t count);

/* Fails if an input is a constant zero point other than 0, where the dtype admits no other. */
void wn_tosa_check_zero_point(const wn_tosa_import *n, int input);

/* The attribute "nan" of Winnow's ops. */
const char *wn_tosa_nan_word(const wn_tosa_import *n);

typedef wn_view wn_tosa_importer(const wn_tosa_import *n);

/* import_arithmetic.c */
wn_tosa_importer wn_tosa_map, wn_tosa_extremum, wn_tosa_clamp, wn_tosa_arithmetic_shift, wn_tosa_logical_shift,
    wn_tosa_intdiv, wn_tosa_mul, wn_tosa_negate, wn_tosa_table, wn_tosa_cast, wn_tosa_rescale, wn_tosa_reduce,
    wn_tosa_reduce_extremum, wn_tosa_argmax;

/* import_layers.c */
wn_tosa_importer wn_tosa_avg_pool, wn_tosa_max_pool, wn_tosa_conv2d, wn_tosa_conv3d, wn_tosa_depthwise_conv,
    wn_tosa_transpose_conv, wn_tosa_matmul, wn_tosa_fully_connected, wn_tosa_fft, wn_tosa_resize;

/* import_movement.c */
wn_tosa_importer wn_tosa_identity, wn_tosa_concat, wn_tosa_pad, wn_tosa_reshape, wn_tosa_reverse, wn_tosa_slice,
    wn_tosa_tile, wn_tosa_transpose, wn_tosa_gather, wn_tosa_scatter;

#endif
