/* Importers of Resize and Upsample. Each axis is resized on its own: by repeating elements, or by gathering them. */
#include <math.h>

#include "formats/onnx/import.h"

enum { NEAREST, LINEAR };
enum { HALF_PIXEL, HALF_PIXEL_SYMMETRIC, PYTORCH_HALF_PIXEL, ALIGN_CORNERS, ASYMMETRIC, TF_HALF_PIXEL };
enum { PREFER_FLOOR, PREFER_CEIL, FLOOR, CEIL };

typedef struct method {
    int mode, transform, rounding;
} method;

typedef struct resized_axis {
    int axis;
    int64_t from, to;
    double scale;
} resized_axis;

static method read_method(wn_importer *n) {
    method m = {wn_onnx_word(n, "mode", WN_WORDS("nearest", "linear")), ASYMMETRIC, FLOOR};
    if (n->opset < 11)
        return m;
    m.transform = wn_onnx_word(n, "coordinate_transformation_mode",
                               WN_WORDS("half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners",
                                        "asymmetric", "tf_half_pixel_for_nn"));
    m.rounding = wn_onnx_word(n, "nearest_mode", WN_WORDS("round_prefer_floor", "round_prefer_ceil", "floor", "ceil"));
    if (wn_onnx_int(n, "antialias", 0))
        wn_onnx_unsupported(n, "antialias is not supported");
    /* These change only cubic resizing and cropping. */
    wn_onnx_ignore(n, "cubic_coeff_a");
    wn_onnx_ignore(n, "exclude_outside");
    wn_onnx_ignore(n, "extrapolation_value");
    return m;
}

/* Where an output element lies in the input. This is in f32, as in other runtimes, since a position that is nearly
 * whole must round as it does there. */
static float source_of(method m, const resized_axis *r, int64_t index) {
    const float i = (float)index, from = (float)r->from, to = (float)r->to, scale = (float)r->scale;
    switch (m.transform) {
    case HALF_PIXEL_SYMMETRIC: return from / 2 * (1 - to / (scale * from)) + (i + 0.5F) / scale - 0.5F;
    case PYTORCH_HALF_PIXEL: return r->to > 1 ? (i + 0.5F) / scale - 0.5F : 0;
    case ALIGN_CORNERS: return r->to > 1 ? i * (from - 1) / (to - 1) : 0;
    case ASYMMETRIC: return i / scale;
    case TF_HALF_PIXEL: return (i + 0.5F) / scale;
    default: return (i + 0.5F) / scale - 0.5F;
    }
}

static int64_t nearest_index(const wn_importer *n, method m, const resized_axis *r, double source) {
    /* Before opset 11 the rounding was unstated, and runtimes round up when they shrink. */
    const int rounding = n->opset < 11 && r->scale < 1 ? CEIL : m.rounding;
    if (rounding == PREFER_FLOOR || rounding == PREFER_CEIL)
        source += rounding == PREFER_FLOOR ? -0.5 : 0.5;
    return (int64_t)(rounding == PREFER_FLOOR || rounding == CEIL ? ceil(source) : floor(source));
}

static bool only_repeats(const resized_axis *r, const int64_t *indices) {
    bool repeats = r->to % r->from == 0;
    for (int64_t i = 0; i < r->to && repeats; i++)
        repeats = indices[i] == i / (r->to / r->from);
    return repeats;
}

static wn_view pick(wn_importer *n, wn_view x, const resized_axis *r, const int64_t *indices) {
    return wn_graph_gather(n->graph, x, wn_graph_ints(n->graph, indices, r->to), r->axis);
}

/* Where elements are only repeated, this leaves that to the caller, which does all such axes in one copy. */
static wn_view resize_axis(wn_importer *n, wn_view x, method m, const resized_axis *r, int64_t *repeats) {
    wn_graph *g = n->graph;
    if (r->from == r->to && r->scale == 1)
        return x;
    if (r->from == 0 || r->to == 0)
        return r->to == 0 ? wn_graph_slice(g, x, r->axis, 0, 0, 1) : wn_onnx_invalid(n, "its input is empty");
    int64_t *indices = wn_graph_allocate(g, (size_t)r->to, sizeof *indices);
    double *weights = wn_graph_allocate(g, (size_t)r->to, sizeof *weights);
    if (!indices || !weights)
        return WN_NO_VIEW;
    for (int64_t i = 0; i < r->to; i++) {
        const double source = fmin(fmax(source_of(m, r, i), 0), (double)(r->from - 1));
        indices[i] = m.mode == NEAREST ? wn_min(nearest_index(n, m, r, source), r->from - 1) : (int64_t)source;
        weights[i] = source - (double)indices[i];
    }
    if (m.mode == NEAREST && only_repeats(r, indices)) {
        *repeats = r->to / r->from;
        return x;
    }
    const wn_view low = pick(n, x, r, indices);
    if (m.mode == NEAREST)
        return low;
    if (!wn_dtype_is_float(wn_view_dtype(x)))
        return wn_onnx_unsupported(n, "mode=linear is supported only for floats");
    for (int64_t i = 0; i < r->to; i++)
        indices[i] = wn_min(indices[i] + 1, r->from - 1);
    wn_shape column = {wn_view_rank(x) - r->axis};
    for (int i = 0; i < column.rank; i++)
        column.dims[i] = i == 0 ? r->to : 1;
    const wn_view share = wn_graph_cast(g, wn_graph_literal(g, WN_F64, &column, weights), wn_view_dtype(x));
    const wn_view rise = wn_graph_binary(g, "sub", pick(n, x, r, indices), low);
    return wn_graph_binary(g, "add", wn_graph_binary(g, "mul", rise, share), low);
}

static void read_sizes(wn_importer *n, wn_onnx_ints sizes, resized_axis *axes, int count) {
    enum { STRETCH, NOT_LARGER, NOT_SMALLER };
    const int policy = wn_onnx_word(n, "keep_aspect_ratio_policy", WN_WORDS("stretch", "not_larger", "not_smaller"));
    double common = policy == NOT_LARGER ? INFINITY : 0;
    for (int i = 0; i < count; i++) {
        axes[i].to = sizes.values[i];
        axes[i].scale = axes[i].to == axes[i].from ? 1 : (double)axes[i].to / (double)wn_max(axes[i].from, 1);
        common = policy == NOT_LARGER ? fmin(common, axes[i].scale) : fmax(common, axes[i].scale);
    }
    for (int i = 0; i < count && policy != STRETCH; i++) {
        axes[i].scale = common;
        axes[i].to = (int64_t)fmin(fmax(floor(common * (double)axes[i].from + 0.5), -1), 0x1p62);
    }
}

static void read_scales(wn_importer *n, resized_axis *axes, int count) {
    wn_onnx_ignore(n, "keep_aspect_ratio_policy"); /* applies only to sizes */
    const wn_onnx_attribute *attribute = wn_onnx_attribute_of(n, "scales", WN_ONNX_FLOATS);
    const wn_view input = wn_onnx_input(n, n->opset < 11 ? 1 : 2);
    const float *scales = input.storage ? wn_onnx_read(n, "scales", input, WN_F32) : NULL;
    if (attribute)
        scales = attribute->floats;
    if (!scales || (attribute ? (int64_t)attribute->count : wn_view_elements(input)) != count) {
        wn_onnx_invalid(n, "it needs scales or sizes for %d axes", count);
        return;
    }
    for (int i = 0; i < count; i++) {
        axes[i].scale = scales[i];
        axes[i].to = scales[i] > 0 ? (int64_t)fminf(scales[i] * (float)axes[i].from, 0x1p62F) : -1;
    }
}

static wn_view resize(wn_importer *n) {
    wn_view x = n->inputs[0];
    const method m = read_method(n);
    int places[WN_MAX_RANK];
    const int count = wn_onnx_axes(n, wn_onnx_list(n, "axes", WN_NO_INPUT), wn_view_rank(x), places);
    resized_axis axes[WN_MAX_RANK] = {{0}};
    for (int i = 0; i < count; i++)
        axes[i] = (resized_axis){places[i], wn_view_dim(x, places[i])};
    const wn_onnx_ints sizes = wn_onnx_list(n, "sizes", 3);
    if (sizes.count == count)
        read_sizes(n, sizes, axes, count);
    else
        read_scales(n, axes, count);
    int64_t repeats[WN_MAX_RANK] = {1, 1, 1, 1, 1, 1, 1, 1};
    for (int i = count - 1; i >= 0 && !wn_onnx_failed(n); i--) {
        if (axes[i].to < 0 || axes[i].to > INT32_MAX)
            return wn_onnx_invalid(n, "the scale or size of axis %d is out of range", axes[i].axis);
        x = resize_axis(n, x, m, &axes[i], &repeats[axes[i].axis]);
    }
    return wn_graph_repeat(n->graph, x, repeats);
}

const wn_onnx_row wn_onnx_resizing[] = {{"Resize", resize, 1, 4}, {"Upsample", resize, 1, 2}, {0}};
