/* Importers of pools, resizing, and the moves between an image's space, depth and batch. */
#include "formats/tflite/codes.h"
#include "formats/tflite/windows.h"
#include "graph/indexing.h"
#include "graph/pools.h"
#include "graph/products.h"
#include "graph/resizing.h"

/* Pools */

enum { POOL_WIDTH = 3, POOL_HEIGHT, POOL_ACTIVATION };

static wn_sweep pool_sweep(wn_tflite_importer *n) {
    wn_tflite_has_rank(n, 0, 4);
    return wn_tflite_padded(n, n->inputs[0],
                            wn_tflite_sweep(n, wn_tflite_int(n, POOL_HEIGHT, 0), wn_tflite_int(n, POOL_WIDTH, 0)));
}

static wn_view max_pool(wn_tflite_importer *n) {
    return wn_tflite_activate(n, wn_graph_max_pool(n->graph, n->inputs[0], pool_sweep(n), false), POOL_ACTIVATION);
}

static wn_view averaged(wn_tflite_importer *n, wn_view x) {
    return wn_graph_avg_pool(n->graph, x, pool_sweep(n), (wn_integer_mean){0});
}

static wn_view average_pool(wn_tflite_importer *n) {
    return wn_tflite_activate(n, averaged(n, n->inputs[0]), POOL_ACTIVATION);
}

static wn_view l2_pool(wn_tflite_importer *n) {
    const wn_view mean = averaged(n, wn_graph_unary(n->graph, "square", n->inputs[0]));
    return wn_tflite_activate(n, wn_graph_unary(n->graph, "sqrt", mean), POOL_ACTIVATION);
}

/* The sums over neighbouring channels are a pool along rows of channels. */
static wn_view local_response_norm(wn_tflite_importer *n) {
    enum { RADIUS, BIAS, ALPHA, BETA };
    wn_graph *g = n->graph;
    const wn_view x = n->inputs[0];
    const int64_t channels = wn_view_dim(x, -1), radius = wn_min(wn_tflite_int(n, RADIUS, 0), channels);
    const wn_shape rows = {4, {1, wn_view_elements(x) / wn_max(channels, 1), channels, 1}};
    const wn_sweep sweep = {2, {1, 2 * radius + 1}, {1, 1}, {1, 1}, {0, radius, 0, radius}, {0, radius, 0, radius}};
    const wn_view squares = wn_graph_reshape(g, wn_graph_unary(g, "square", x), &rows);
    const wn_view mean =
        wn_graph_reshape(g, wn_graph_avg_pool(g, squares, sweep, (wn_integer_mean){0}), &x.layout.shape);
    const wn_view sum = wn_graph_with_scalar(g, "mul", mean, wn_tflite_float(n, ALPHA) * (double)sweep.window[1]);
    const wn_view base = wn_graph_with_scalar(g, "add", sum, wn_tflite_float(n, BIAS));
    return wn_graph_binary(g, "mul", x, wn_graph_with_scalar(g, "pow", base, -wn_tflite_float(n, BETA)));
}

/* Resizing */

/* One axis of the image. */
typedef struct stretch {
    int64_t from, to;
    bool align_corners, half_pixel;
} stretch;

static bool read_stretches(wn_tflite_importer *n, int align_field, stretch axes[2]) {
    const int64_t *sizes = wn_tflite_read_exactly(n, 1, 2);
    for (int i = 0; i < 2; i++) {
        axes[i] = (stretch){wn_view_dim(n->inputs[0], 1 + i), sizes[i], wn_tflite_byte(n, align_field),
                            wn_tflite_byte(n, align_field + 1)};
        if (axes[i].from < 1 || axes[i].to < 1 || axes[i].to > 1 << 20)
            wn_tflite_invalid(n, "it cannot resize %lld pixels to %lld", (long long)axes[i].from,
                              (long long)axes[i].to);
    }
    return wn_tflite_has_rank(n, 0, 4);
}

/* How many steps of the input and of the output span one distance. */
static int64_t steps(stretch axis, int64_t size) {
    return size - (axis.align_corners && axis.to > 1);
}

static wn_resize_axis exact_axis(stretch axis) {
    return wn_stretched_axis(axis.from, axis.to,
                             axis.half_pixel      ? WN_ALIGN_EDGES
                             : axis.align_corners ? WN_ALIGN_CORNERS
                                                  : WN_ALIGN_ORIGINS);
}

/* The kernel for int8 has 10 fraction bits in its step. */
static wn_resize_axis fixed_point_axis(stretch axis) {
    const int64_t step = (1024 * steps(axis, axis.from) + steps(axis, axis.to) / 2) / steps(axis, axis.to);
    return (wn_resize_axis){axis.to, step, axis.half_pixel ? step / 2 - 512 : 0, 1024};
}

static wn_view resize_bilinear(wn_tflite_importer *n) {
    enum { ALIGN_CORNERS = 2 };
    wn_graph *g = n->graph;
    const wn_dtype dtype = wn_view_dtype(n->inputs[0]);
    stretch stretches[2];
    if (!read_stretches(n, ALIGN_CORNERS, stretches))
        return WN_NO_VIEW;
    if (stretches[0].align_corners && stretches[0].half_pixel)
        return wn_tflite_invalid(n, "it cannot both align corners and centre pixels");
    wn_resize_axis axes[2];
    for (int i = 0; i < 2; i++)
        axes[i] = dtype == WN_I8 ? fixed_point_axis(stretches[i]) : exact_axis(stretches[i]);
    const wn_view x = dtype == WN_U8 ? wn_graph_cast(g, n->inputs[0], WN_F32) : n->inputs[0];
    const wn_view y = wn_graph_resize(g, x, axes, WN_RESIZE_LINEAR, WN_RESIZE_HALF_UP);
    if (dtype == WN_U8)
        return wn_graph_cast(g, wn_graph_with_scalar(g, "add", y, 0.5), WN_U8);
    if (dtype != WN_I8)
        return y;
    return wn_graph_rescale(g, y, WN_NO_VIEW,
                            (wn_rescaling){WN_I8, wn_graph_scalar(g, WN_F64, 0x1p-20), .rounding = "f64_away"});
}

/* LiteRT finds the source in f32, which at a tie may be another pixel than exact arithmetic gives. */
static int64_t nearest_source(stretch axis, int64_t place) {
    const float scale = (float)steps(axis, axis.from) / (float)steps(axis, axis.to);
    const float source = ((float)place + (axis.half_pixel ? 0.5F : 0)) * scale;
    return wn_min((int64_t)(axis.align_corners ? roundf(source) : source), axis.from - 1);
}

static wn_view resize_nearest(wn_tflite_importer *n) {
    enum { ALIGN_CORNERS };
    stretch axes[2];
    if (!read_stretches(n, ALIGN_CORNERS, axes))
        return WN_NO_VIEW;
    wn_view x = n->inputs[0];
    int64_t times[] = {1, 1, 1, 1};
    for (int i = 1; i >= 0; i--) {
        int64_t *sources = wn_graph_allocate(n->graph, (size_t)axes[i].to, sizeof *sources);
        bool repeats = axes[i].to % axes[i].from == 0;
        for (int64_t place = 0; sources && place < axes[i].to; place++) {
            sources[place] = nearest_source(axes[i], place);
            repeats = repeats && sources[place] == place / (axes[i].to / axes[i].from);
        }
        if (repeats)
            times[1 + i] = axes[i].to / axes[i].from;
        else
            x = wn_graph_gather(n->graph, x, wn_graph_ints(n->graph, sources, axes[i].to), 1 + i);
    }
    return wn_graph_repeat(n->graph, x, times);
}

/* Space, depth and batch */

/* Splits an image into [N, a, b, c, d, channels], swaps b and c, and gives the result this height and width. */
static wn_view swap_blocks(wn_tflite_importer *n, const wn_shape *split, int64_t height, int64_t width,
                           int64_t channels) {
    const wn_view blocks = wn_graph_reshape(n->graph, n->inputs[0], split);
    return wn_graph_reshape(n->graph, wn_graph_move_axis(n->graph, blocks, 2, 3),
                            &(wn_shape){4, {split->dims[0], height, width, channels}});
}

static int64_t block_size(wn_tflite_importer *n) {
    const int64_t size = wn_tflite_positive(n, "block size", 0, 0);
    if (size > 1024)
        wn_tflite_unsupported(n, "blocks of more than 1024 pixels a side are not supported");
    return wn_tflite_has_rank(n, 0, 4) ? size : 1;
}

static wn_view depth_to_space(wn_tflite_importer *n) {
    const int64_t size = block_size(n), *dims = n->inputs[0].layout.shape.dims, channels = dims[3] / (size * size);
    return swap_blocks(n, &(wn_shape){6, {dims[0], dims[1], dims[2], size, size, channels}}, dims[1] * size,
                       dims[2] * size, channels);
}

static wn_view space_to_depth(wn_tflite_importer *n) {
    const int64_t size = block_size(n), *dims = n->inputs[0].layout.shape.dims;
    const int64_t height = dims[1] / size, width = dims[2] / size;
    return swap_blocks(n, &(wn_shape){6, {dims[0], height, size, width, size, dims[3]}}, height, width,
                       dims[3] * size * size);
}

/* The block along each spatial axis, and what is padded or cropped at its two ends. */
typedef struct blocking {
    int count;
    const int64_t *sizes, *margins;
} blocking;

static blocking read_blocking(wn_tflite_importer *n) {
    const int count = wn_view_rank(n->inputs[0]) == 3 ? 1 : 2;
    const blocking result = {count, wn_tflite_read_exactly(n, 1, count),
                             wn_tflite_read_exactly(n, 2, INT64_C(2) * count)};
    wn_tflite_has_rank(n, 0, count + 2);
    for (int i = 0; i < 2 * count; i++)
        if (result.sizes[i / 2] < 1 || result.margins[i] < 0)
            wn_tflite_invalid(n, "its blocks must be positive, and its margins not negative");
    return result;
}

static wn_view space_to_batch(wn_tflite_importer *n) {
    wn_graph *g = n->graph;
    const blocking blocks = read_blocking(n);
    int64_t before[WN_MAX_RANK] = {0}, after[WN_MAX_RANK] = {0};
    for (int64_t i = 0; i < blocks.count; i++) {
        before[1 + i] = blocks.margins[2 * i];
        after[1 + i] = blocks.margins[2 * i + 1];
    }
    wn_view x = wn_graph_pad_axes(g, n->inputs[0], before, after, wn_tflite_zero(n));

    /* Each block moves to the front, which puts the next spatial axis in the same place. */
    const int place = blocks.count;
    for (int i = blocks.count - 1; i >= 0 && !wn_tflite_failed(n); i--) {
        const int64_t split[] = {wn_view_dim(x, place) / blocks.sizes[i], blocks.sizes[i]};
        x = wn_graph_move_axis(g, wn_graph_regroup(g, x, place, place + 1, split, 2), place + 1, 0);
    }
    return wn_graph_flatten(g, x, 0, blocks.count + 1);
}

static wn_view batch_to_space(wn_tflite_importer *n) {
    wn_graph *g = n->graph;
    const blocking blocks = read_blocking(n);
    wn_view x = n->inputs[0];
    for (int i = 0; i < blocks.count && !wn_tflite_failed(n); i++) {
        const int64_t split[] = {blocks.sizes[i], wn_view_dim(x, 0) / blocks.sizes[i]};
        x = wn_graph_move_axis(g, wn_graph_regroup(g, x, 0, 1, split, 2), 0, 2 + 2 * i);
    }
    wn_shape shape = {blocks.count + 2, {wn_view_dim(x, 0)}};
    for (int i = 0; i < blocks.count; i++)
        shape.dims[1 + i] = wn_view_dim(x, 1 + 2 * i) * wn_view_dim(x, 2 + 2 * i);
    shape.dims[1 + blocks.count] = wn_view_dim(x, -1);
    x = wn_graph_reshape(g, x, &shape);
    for (int i = 0; i < blocks.count; i++) {
        const int64_t *crops = blocks.margins + INT64_C(2) * i, left = shape.dims[1 + i] - crops[0] - crops[1];
        x = left >= 0 ? wn_graph_slice(g, x, 1 + i, crops[0], left, 1)
                      : wn_tflite_invalid(n, "it crops more than there is");
    }
    return x;
}

WN_IMPORTER(images, AVERAGE_POOL_2D, average_pool, 1, WN_TFLITE_PLAIN | WN_TFLITE_BYTES);
WN_IMPORTER(images, BATCH_TO_SPACE_ND, batch_to_space, 3, WN_TFLITE_ANY);
WN_IMPORTER(images, DEPTH_TO_SPACE, depth_to_space, 1, WN_TFLITE_ANY);
WN_IMPORTER(images, L2_POOL_2D, l2_pool, 1, WN_TFLITE_PLAIN);
WN_IMPORTER(images, LOCAL_RESPONSE_NORMALIZATION, local_response_norm, 1, WN_TFLITE_PLAIN);
WN_IMPORTER(images, MAX_POOL_2D, max_pool, 1, WN_TFLITE_PLAIN | WN_TFLITE_BYTES);
WN_IMPORTER(images, RESIZE_BILINEAR, resize_bilinear, 2, WN_TFLITE_PLAIN | WN_TFLITE_BYTES);
WN_IMPORTER(images, RESIZE_NEAREST_NEIGHBOR, resize_nearest, 2, WN_TFLITE_ANY);
WN_IMPORTER(images, SPACE_TO_BATCH_ND, space_to_batch, 3, WN_TFLITE_ANY);
WN_IMPORTER(images, SPACE_TO_DEPTH, space_to_depth, 1, WN_TFLITE_ANY);
