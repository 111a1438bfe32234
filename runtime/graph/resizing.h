/* Builds nodes that change the size of images. */
#ifndef WN_GRAPH_RESIZING_H
#define WN_GRAPH_RESIZING_H

#include "graph/build.h"
#include "ops/resize.h"

typedef enum wn_pixel_alignment {
    WN_ALIGN_ORIGINS, /* the first pixels coincide: output i lies at i * from / to */
    WN_ALIGN_CORNERS, /* so do the last ones */
    WN_ALIGN_EDGES,   /* the images' outer edges do, half a pixel beyond those */
} wn_pixel_alignment;

/* Stretches `from` pixels to `to`. */
wn_resize_axis wn_stretched_axis(int64_t from, int64_t to, wn_pixel_alignment alignment);

/* x is [N,H,W,C], and `axes` are its height and width. The rounding is that of WN_RESIZE_NEAREST. A linear resize of
 * integers gives sums that are not yet divided by the denominators. */
wn_view wn_graph_resize(wn_graph *graph, wn_view x, const wn_resize_axis *axes, wn_resize_mode mode,
                        wn_resize_rounding rounding);

#endif
