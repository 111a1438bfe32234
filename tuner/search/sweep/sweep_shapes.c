#include "tuner/search/sweep/sweep_shapes.h"

#include <math.h>
#include <string.h>

#include "ops/testing.h"

#define BYTES (WN_DTYPE_BIT(WN_I8) | WN_DTYPE_BIT(WN_U8))

/* Larger tensors teach nothing new, and take long to check. */
#define MOST_WEIGHTS 3e6
#define MOST_ACTIVATIONS 1.5e6

/* An op that only passes over its data takes about as long on one element as a product does for this many operations.
 */
#define OPERATIONS_PER_ELEMENT 250

#define PICK(draw, ...) pick(draw, (const int[]){__VA_ARGS__}, sizeof((const int[]){__VA_ARGS__}) / sizeof(int))

static int pick(wn_draw *draw, const int *values, size_t count) {
    return values[wn_random_int(&draw->random, 0, (int64_t)count - 1)];
}

static bool one_in(wn_draw *draw, int count) {
    return wn_one_in(&draw->random, count);
}

/* Every doubling is as likely as any other. */
static int between(wn_draw *draw, double low, double high) {
    return (int)lround(exp(wn_random_float(&draw->random, log(low), log(fmax(low, high)))));
}

static int clamped(double value, double low, double high) {
    return (int)lround(fmax(low, fmin(value, high)));
}

/* Designers take widths with at most three significant bits, most often one or two. */
static int width(wn_draw *draw, double low, double high) {
    const int wanted = between(draw, low, high), bits = PICK(draw, 1, 1, 2, 2, 2, 3);
    const int step = 1 << (int)wn_max(0, ilogb(wanted) + 1 - bits);
    return (wanted + step / 2) / step * step;
}

/* The width of the layer after one of this width: the same, an expansion, a projection, or a head. */
static int next_width(wn_draw *draw, int from, double high) {
    if (one_in(draw, 10))
        return between(draw, 1, fmin(high, 4.0 * from));
    const int twelfths = PICK(draw, 2, 3, 6, 12, 12, 12, 24, 36, 48, 72);
    return (int)wn_round_up(clamped(from * twelfths / 12.0, 4, high), 4);
}

static const char *type_of(const wn_draw *draw) {
    return wn_dtype_name(draw->dtype);
}

static const char *weight_type_of(const wn_draw *draw) {
    return wn_dtype_in(draw->dtype, BYTES) ? "i8" : type_of(draw);
}

typedef struct image {
    int height, width, channels;
} image;

/* Square, or as a camera's. */
static image image_of(wn_draw *draw, double pixels, int channels) {
    const double aspect = one_in(draw, 4) ? 4.0 / 3 : 1;
    const double height = sqrt(fmin(pixels, MOST_ACTIVATIONS / channels) / aspect);
    return (image){clamped(height, 4, 256), clamped(height * aspect, 4, 342), channels};
}

static image any_image(wn_draw *draw) {
    const int channels = width(draw, 8, 1024);
    return image_of(draw, draw->operations / OPERATIONS_PER_ELEMENT / channels, channels);
}

/* A model's own input is often channels-first, which reaches a kernel as strides. */
static void print_image(wn_draw *draw, image x, bool channels_first) {
    wn_print(&draw->text, " %s[1,%d,%d,%d]", type_of(draw), x.height, x.width, x.channels);
    if (channels_first)
        wn_print(&draw->text, ":strides=%d,%d,1,%d", x.height * x.width * x.channels, x.width, x.height * x.width);
}

/* What importers fuse into a product. `shape` is the output's without its channels, or NULL for no residual. */
static void print_epilogue(wn_draw *draw, const char *shape, int channels) {
    static const char *const acts[] = {"none", "none", "none",      "relu", "relu", "relu", "clamp act_args=0,6",
                                       "silu", "gelu", "hard_swish"};
    wn_text *text = &draw->text;
    if (draw->dtype == WN_I8) {
        wn_print(text, " i32[%d]:const none i8[]:const none i32[%d]:const i8[%d]:const i8[]:const rounding=double",
                 channels, channels, channels);
    } else if (draw->dtype == WN_U8) {
        wn_print(text, " i32[%d]:const none u8[]:const none f32[%d]:const none u8[]:const rounding=f32_even", channels,
                 channels);
    } else {
        wn_print(text, " %s[%d]:const", type_of(draw), channels);
        if (shape && one_in(draw, 4))
            wn_print(text, " %s[%s,%d]", type_of(draw), shape, channels);
        wn_print(text, " act=%s", acts[wn_random_int(&draw->random, 0, WN_COUNT(acts) - 1)]);
    }
}

typedef struct convolution {
    int channels, outputs, groups;
    int rows, taps; /* of the window; one row makes it one-dimensional */
    int stride, dilation;
    bool channels_first, depthwise;
} convolution;

/* The image is as large as the operations allow. */
static void print_convolution(wn_draw *draw, convolution c) {
    const int depth = c.channels / c.groups, line = c.rows < c.taps;
    const double each = 2.0 * c.outputs * fmax(c.rows * c.taps * depth, OPERATIONS_PER_ELEMENT / 4.0);
    const double most = MOST_ACTIVATIONS / fmax(c.outputs, c.channels * c.stride * c.stride);
    const double pixels = fmin(draw->operations / each, most);
    const image y = line ? (image){1, clamped(pixels, 4, 4096), c.outputs} : image_of(draw, pixels, c.outputs);
    const int down = line ? 1 : c.stride, across = c.taps / 2 * c.dilation, above = line ? 0 : across;
    print_image(draw, (image){y.height * down, y.width * c.stride, c.channels}, c.channels_first);
    if (c.depthwise)
        wn_print(&draw->text, " %s[%d,%d,%d]:const", weight_type_of(draw), c.rows, c.taps, c.outputs);
    else
        wn_print(&draw->text, " %s[%d,%d,%d,%d]:const", weight_type_of(draw), c.outputs, c.rows, c.taps, depth);
    char shape[32];
    wn_text text = wn_text_over(shape, sizeof shape);
    wn_print(&text, "1,%d,%d", y.height, y.width);
    print_epilogue(draw, c.depthwise ? NULL : shape, c.outputs);
    wn_print(&draw->text, " stride=%d,%d pad=%d,%d,%d,%d dilation=%d,%d", down, c.stride, above, across, above, across,
             line ? 1 : c.dilation, c.dilation);
    if (!c.depthwise)
        wn_print(&draw->text, " groups=%d", c.groups);
}

/* Networks whose weights leave the caches are the wide ones. */
static void draw_convolution(wn_draw *draw) {
    enum { POINTWISE, SPATIAL, STEM, TEMPORAL };
    const int kind = PICK(draw, POINTWISE, POINTWISE, POINTWISE, POINTWISE, POINTWISE, SPATIAL, SPATIAL, SPATIAL,
                          SPATIAL, STEM, TEMPORAL);
    convolution c = {.groups = 1, .rows = 1, .taps = 1, .stride = 1, .dilation = 1};
    if (kind == STEM) {
        c.channels = PICK(draw, 1, 3, 3, 3, 3, 4);
        c.outputs = width(draw, 8, 96);
        c.rows = c.taps = PICK(draw, 3, 3, 3, 5, 7);
        c.stride = PICK(draw, 1, 2, 2, 2);
        c.channels_first = wn_dtype_is_float(draw->dtype) && !one_in(draw, 3);
        print_convolution(draw, c);
        return;
    }
    if (kind != POINTWISE) {
        c.taps = kind == SPATIAL ? PICK(draw, 3, 3, 3, 3, 3, 3, 3, 5) : PICK(draw, 3, 3, 5, 7, 11);
        c.rows = kind == SPATIAL ? c.taps : 1;
        c.dilation = one_in(draw, 12) ? PICK(draw, 2, 3, 4) : 1;
    }
    c.stride = one_in(draw, kind == POINTWISE ? 12 : 4) ? 2 : 1;
    const double pairs = fmin(MOST_WEIGHTS, draw->operations / 32) / (c.rows * c.taps);
    c.channels = width(draw, draw->streamed ? 32 : 8, sqrt(pairs) * (kind == POINTWISE ? 1.5 : 1));
    c.outputs =
        kind == SPATIAL && !one_in(draw, 4) ? c.channels * c.stride : next_width(draw, c.channels, pairs / c.channels);
    if (kind != POINTWISE && c.channels % 16 == 0 && c.outputs % 16 == 0 && one_in(draw, 16))
        c.groups = PICK(draw, 2, 4, 8);
    print_convolution(draw, c);
}

static void draw_depthwise(wn_draw *draw) {
    convolution c = {.depthwise = true};
    c.channels = c.outputs = c.groups = width(draw, 8, 1280);
    c.taps = PICK(draw, 3, 3, 3, 3, 3, 5, 5, 7);
    c.rows = one_in(draw, 12) ? 1 : c.taps;
    c.stride = one_in(draw, 4) ? 2 : 1;
    c.dilation = c.stride == 1 && one_in(draw, 12) ? 2 : 1;
    print_convolution(draw, c);
}

/* The upsampling layers of decoders. */
static void draw_transposed(wn_draw *draw) {
    const int channels = width(draw, 8, 256), outputs = next_width(draw, channels, channels);
    const int taps = PICK(draw, 2, 3, 4), pad = (taps - 1) / 2;
    const double each = 2.0 * taps * taps * channels * outputs;
    print_image(draw, image_of(draw, fmin(draw->operations / each, MOST_ACTIVATIONS / 4 / outputs), channels), false);
    wn_print(&draw->text, " %s[%d,%d,%d,%d]:const", weight_type_of(draw), outputs, taps, taps, channels);
    print_epilogue(draw, NULL, outputs);
    wn_print(&draw->text, " stride=2,2 pad=%d,%d,%d,%d", pad, pad, pad, pad);
}

/* One token, as in decoding and in classifiers, or a sequence. */
static int tokens_for(wn_draw *draw, int depth, int columns) {
    const double most = fmin(draw->operations / 2 / depth / columns, MOST_ACTIVATIONS / fmax(depth, columns));
    return one_in(draw, 6) ? 1 : between(draw, fmin(fmax(2, most / 16), 256), fmin(most, 2048));
}

static void draw_linear(wn_draw *draw) {
    const double weights = fmin(MOST_WEIGHTS, draw->operations / 8);
    const int depth = width(draw, draw->streamed ? 128 : 16, 1.5 * sqrt(weights));
    const int columns = next_width(draw, depth, weights / depth), rows = tokens_for(draw, depth, columns);
    wn_print(&draw->text, " %s[%d,%d] %s[%d,%d]:const", type_of(draw), rows, depth, weight_type_of(draw), depth,
             columns);
    char shape[16];
    wn_text text = wn_text_over(shape, sizeof shape);
    wn_print(&text, "%d", rows);
    if (draw->dtype == WN_U8 && one_in(draw, 2)) /* dynamic quantisation keeps the sums */
        wn_print(&draw->text, " none none u8[]");
    else
        print_epilogue(draw, shape, columns);
}

static void draw_quantised_linear(wn_draw *draw) {
    const int depth = (int)wn_round_up(width(draw, 256, 2048), 128), columns = next_width(draw, depth, 2048);
    const int rows = one_in(draw, 3) ? 1 : tokens_for(draw, depth, columns), block = PICK(draw, 0, 32, 32, 128);
    wn_print(&draw->text, " %s[%d,%d] %s[%d,%d]:const none none f32[%d,%d]:const block=%d", type_of(draw), rows, depth,
             one_in(draw, 3) ? "i8" : "i4", columns, depth, columns, block ? depth / block : 1, block);
}

typedef struct heads {
    int count, size, tokens;
} heads;

static heads any_heads(wn_draw *draw) {
    heads h = {.count = PICK(draw, 1, 2, 3, 4, 6, 8, 12, 16)};
    h.size = PICK(draw, 16, 32, 40, 64, 64, 64, 80, 128);
    const double most = sqrt(fmin(draw->operations / 2 / h.size, MOST_ACTIVATIONS) / h.count);
    h.tokens = between(draw, fmax(4, most / 6), most);
    return h;
}

/* The two products of attention that is not fused. The heads are views of rows that hold them side by side. */
static void draw_head_products(wn_draw *draw) {
    const heads h = any_heads(draw);
    const char *type = type_of(draw);
    const int row = h.count * h.size * PICK(draw, 1, 1, 3), n = h.count, t = h.tokens, d = h.size;
    if (one_in(draw, 2))
        wn_print(&draw->text, " %s[%d,%d,%d]:strides=%d,%d,1 %s[%d,%d,%d]:strides=%d,1,%d", type, n, t, d, d, row, type,
                 n, d, t, d, row);
    else
        wn_print(&draw->text, " %s[%d,%d,%d] %s[%d,%d,%d]:strides=%d,%d,1 out_strides=%d,%d,1", type, n, t, t, type, n,
                 t, d, d, row, d, n * d);
}

/* An encoder's, a prompt's, or one step of decoding against a cache. */
static void draw_attention(wn_draw *draw) {
    const heads h = any_heads(draw);
    const char *type = type_of(draw);
    const bool decoding = one_in(draw, 3);
    const int keys = decoding ? between(draw, 32, 2048) : h.tokens;
    const int groups = h.count % 4 == 0 && one_in(draw, 2) ? h.count / 4 : h.count;
    wn_print(&draw->text, " %s[1,%d,%d,%d]", type, h.count, decoding ? 1 : h.tokens, h.size);
    for (int i = 0; i < 2; i++)
        wn_print(&draw->text, " %s[1,%d,%d,%d]", type, groups, keys, h.size);
    wn_print(&draw->text, " causal=%d", decoding || one_in(draw, 2));
}

static void draw_recurrent(wn_draw *draw) {
    const int gates = strcmp(draw->op->name, "lstm") == 0 ? 4 : 3, size = width(draw, 8, 512);
    const int batch = one_in(draw, 2) ? 1 : between(draw, 2, 64);
    const int steps = between(draw, 1, fmin(100, draw->operations / 2 / gates / size / size / batch));
    wn_print(&draw->text, " %s[%d,%d,%d] %s[%d,%d]:const %s[%d,%d]", type_of(draw), steps, batch, gates * size,
             type_of(draw), gates * size, size, type_of(draw), batch, size);
}

static void draw_pool(wn_draw *draw) {
    const int taps = PICK(draw, 2, 2, 3, 3, 5), stride = taps == 2 ? 2 : PICK(draw, 1, 2, 2), pad = (taps - 1) / 2;
    print_image(draw, any_image(draw), false);
    wn_print(&draw->text, " window=%d,%d stride=%d,%d pad=%d,%d,%d,%d", taps, taps, stride, stride, pad, pad, pad, pad);
}

static void draw_upsampling(wn_draw *draw) {
    draw->operations /= 4;
    const image x = any_image(draw);
    print_image(draw, x, false);
    wn_print(&draw->text, " size=%d,%d step=2,2 offset=-1,-1 denominator=4,4 mode=%s", 2 * x.height, 2 * x.width,
             one_in(draw, 2) ? "linear" : "nearest");
}

/* A few classes, or a whole row of features or scores. */
static void draw_rows(wn_draw *draw) {
    const int length = one_in(draw, 2) ? between(draw, 2, 1024) : width(draw, 16, 2048);
    const int rows = between(draw, 1, draw->operations / OPERATIONS_PER_ELEMENT / length);
    wn_print(&draw->text, " %s[%d,%d]", type_of(draw), rows, length);
}

/* Global pooling, or a statistic of each row. */
static void draw_reduction(wn_draw *draw) {
    draw_rows(draw);
    wn_print(&draw->text, " axes=%d", one_in(draw, 2));
}

/* A change of layout, or a part of a concatenation along the channels. */
static void draw_copy(wn_draw *draw) {
    image x = any_image(draw);
    x.channels = one_in(draw, 3) ? between(draw, 2, 16) : x.channels;
    const bool transposed = !one_in(draw, 3);
    print_image(draw, x, transposed);
    const int row = x.channels * PICK(draw, 2, 3, 4);
    if (!transposed)
        wn_print(&draw->text, " out_strides=%d,%d,%d,1", x.height * x.width * row, x.width * row, row);
}

/* Add to the end: a layer's place seeds its problems, and a sweep resumes only where they are the same. */
const wn_layer wn_layers[] = {
    {"conv2d", WN_DTYPES_FLOAT | BYTES, 30, 16, draw_convolution},
    {"matmul", WN_DTYPES_FLOAT | BYTES, 12, 12, draw_linear},
    {"matmul", WN_DTYPES_FLOAT, 6, 0, draw_head_products},
    {"depthwise_conv2d", WN_DTYPES_FLOAT | BYTES, 8, 0, draw_depthwise},
    {"transpose_conv2d", WN_DTYPES_FLOAT | BYTES, 1.5, 0, draw_transposed},
    {"attention", WN_DTYPES_FLOAT, 3, 0, draw_attention},
    {"quant_matmul", WN_DTYPES_FLOAT, 0, 2, draw_quantised_linear},
    {"dynamic_quant_matmul", WN_DTYPES_FLOAT, 0, 1, draw_quantised_linear},
    {"lstm", WN_DTYPES_FLOAT, 1.5, 0, draw_recurrent},
    {"gru", WN_DTYPES_FLOAT, 1.5, 0, draw_recurrent},
    {"max_pool2d", WN_DTYPES_FLOAT | BYTES, 1.5, 0, draw_pool},
    {"avg_pool2d", WN_DTYPES_FLOAT | BYTES, 1, 0, draw_pool},
    {"resize", WN_DTYPES_FLOAT, 1, 0, draw_upsampling},
    {"softmax", WN_DTYPES_FLOAT, 2, 0, draw_rows},
    {"layer_norm", WN_DTYPES_FLOAT, 1, 0, draw_rows},
    {"reduce_mean", WN_DTYPES_FLOAT, 1.5, 0, draw_reduction},
    {"reduce_sum", WN_DTYPES_FLOAT, 1.5, 0, draw_reduction},
    {"reduce_max", WN_DTYPES_FLOAT, 1.5, 0, draw_reduction},
    {"copy", WN_DTYPES_FLOAT | BYTES, 2, 0, draw_copy},
};
const size_t wn_layer_count = WN_COUNT(wn_layers);

/* Operands agree through dimensions of equal size, so all of one size grow together. The op says if that is valid. */
static bool grow(wn_draw *draw, wn_problem *problem) {
    const wn_operand *source = &problem->inputs[wn_random_int(&draw->random, 0, wn_min(1, problem->input_count - 1))];
    if (!wn_is_present(source) || source->shape.rank == 0)
        return false;
    const int64_t size = source->shape.dims[wn_random_int(&draw->random, 0, source->shape.rank - 1)];
    const int factor = PICK(draw, 2, 3, 4);
    for (wn_operand *input = problem->inputs; input < problem->inputs + problem->input_count; input++) {
        for (int i = 0; i < input->shape.rank; i++)
            input->shape.dims[i] *= input->shape.dims[i] == size ? factor : 1;
        wn_make_dense(input);
    }
    wn_error ignored;
    return size > 1 && wn_problem_finish(problem, &ignored) == WN_OK;
}

/* Its references may be far from linear in time, so an op that is not known gets a small share. */
static bool fits(const wn_draw *draw, const wn_problem *problem) {
    int64_t largest = wn_elements(&problem->outputs[0]);
    for (int i = 0; i < problem->input_count; i++)
        largest = wn_max(largest, wn_elements(&problem->inputs[i]));
    return wn_problem_cost(problem).operations <= draw->operations / 16 &&
           (double)largest <= draw->operations / OPERATIONS_PER_ELEMENT / 4;
}

bool wn_draw_grown(wn_draw *draw) {
    enum { TRIES = 24 };
    if (!draw->op->make_problem)
        return false;
    wn_problem problem;
    wn_problem_start(&problem, draw->op);
    draw->op->make_problem(&problem, draw->dtype, &draw->random);
    for (int i = 0; i < problem.input_count; i++)
        problem.inputs[i].constant = wn_is_present(&problem.inputs[i]) && !strcmp(draw->op->inputs[i].name, "weights");
    wn_error ignored;
    if (wn_problem_finish(&problem, &ignored) != WN_OK)
        return false;
    for (int i = 0; i < TRIES; i++) {
        wn_problem grown = problem;
        if (grow(draw, &grown) && fits(draw, &grown))
            problem = grown;
    }
    draw->text.length = wn_problem_text(&problem, draw->text.data, draw->text.capacity);
    return true;
}
