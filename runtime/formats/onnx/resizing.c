#include "formats/onnx/resizing.h"

#include <math.h>

static float scale_of(const wn_onnx_resized_axis *axis) {
    return (float)((double)axis->up / (double)axis->down);
}

float wn_onnx_resize_position(const wn_onnx_resized_axis *axis, int64_t index) {
    const float i = (float)index, from = (float)axis->from, to = (float)axis->to, scale = scale_of(axis);
    const float low = axis->crop[0], high = axis->crop[1];
    switch (axis->transform) {
    case WN_ONNX_HALF_PIXEL_SYMMETRIC: return from / 2 * (1 - to / (scale * from)) + (i + 0.5F) / scale - 0.5F;
    case WN_ONNX_PYTORCH_HALF_PIXEL: return axis->to > 1 ? (i + 0.5F) / scale - 0.5F : 0;
    case WN_ONNX_ALIGN_CORNERS: return axis->to > 1 ? i * (from - 1) / (to - 1) : 0;
    case WN_ONNX_ASYMMETRIC: return i / scale;
    case WN_ONNX_TF_HALF_PIXEL: return (i + 0.5F) / scale;
    case WN_ONNX_CROP:
        return axis->to > 1 ? low * (from - 1) + i * (high - low) * (from - 1) / (to - 1)
                            : (low + high) / 2 * (from - 1);
    default: return (i + 0.5F) / scale - 0.5F;
    }
}

bool wn_onnx_resize_fractions(const wn_onnx_resized_axis *axis, wn_resize_axis *fractions) {
    const int64_t up = axis->up, down = axis->down;
    if (axis->transform == WN_ONNX_CROP || wn_max(wn_max(up, down), wn_max(axis->from, axis->to)) > WN_RESIZE_LIMIT / 4)
        return false;
    *fractions = (wn_resize_axis){axis->to, 2 * down, down - up, 2 * up};
    if (axis->transform == WN_ONNX_HALF_PIXEL_SYMMETRIC)
        fractions->offset += axis->from * up - axis->to * down;
    else if (axis->transform == WN_ONNX_TF_HALF_PIXEL)
        fractions->offset = down;
    else if (axis->transform == WN_ONNX_ASYMMETRIC || (axis->transform == WN_ONNX_PYTORCH_HALF_PIXEL && axis->to == 1))
        fractions->offset = 0;
    else if (axis->transform == WN_ONNX_ALIGN_CORNERS)
        *fractions = wn_stretched_axis(axis->from, axis->to, WN_ALIGN_CORNERS);
    return true;
}

/* The axes that the node's lists are about. */
typedef struct listed {
    int count;
    wn_onnx_resized_axis *axes[WN_MAX_RANK];
} listed;

static void read_sizes(wn_importer *n, const int64_t *sizes, const listed *list) {
    enum { STRETCH, NOT_LARGER, NOT_SMALLER };
    const int policy = wn_onnx_word(n, "keep_aspect_ratio_policy", WN_WORDS("stretch", "not_larger", "not_smaller"));
    wn_onnx_resized_axis common = {0};
    for (int i = 0; i < list->count; i++) {
        wn_onnx_resized_axis *axis = list->axes[i];
        axis->to = sizes[i];
        axis->up = axis->to == axis->from ? 1 : axis->to;
        axis->down = axis->to == axis->from ? 1 : wn_max(axis->from, 1);
        if (i == 0 || (policy == NOT_LARGER) == (scale_of(axis) < scale_of(&common)))
            common = *axis;
    }
    for (int i = 0; i < list->count && policy != STRETCH; i++) {
        wn_onnx_resized_axis *axis = list->axes[i];
        const double size = (double)axis->from * (double)common.up / (double)common.down;
        axis->up = common.up;
        axis->down = common.down;
        axis->to = sizes[i] < 0 ? -1 : (int64_t)fmin(fmax(floor(size + 0.5), -1), 0x1p62);
    }
}

/* An f32 is a whole number over a power of 2. */
static void set_scale(wn_onnx_resized_axis *axis, float scale) {
    const bool valid = scale >= 0x1p-36F && scale <= 0x1p31F;
    axis->to = !valid ? -1 : scale == 1 ? axis->from : (int64_t)fminf(scale * (float)axis->from, 0x1p62F);
    for (; valid && scale != floorf(scale); axis->down *= 2)
        scale *= 2;
    axis->up = valid ? (int64_t)scale : 1;
}

static void read_scales(wn_importer *n, const listed *list) {
    wn_onnx_ignore(n, "keep_aspect_ratio_policy"); /* applies only to sizes */
    const wn_onnx_attribute *attribute = wn_onnx_attribute_of(n, "scales", WN_ONNX_FLOATS);
    const wn_view input = wn_onnx_input(n, n->opset < 11 ? 1 : 2);
    const float *scales = input.storage ? wn_onnx_read(n, "scales", input, WN_F32) : NULL;
    if (attribute)
        scales = attribute->floats;
    if (!scales || (attribute ? (int64_t)attribute->count : wn_view_elements(input)) != list->count) {
        wn_onnx_invalid(n, "it needs scales or sizes for %d axes", list->count);
        return;
    }
    for (int i = 0; i < list->count; i++)
        set_scale(list->axes[i], scales[i]);
}

static void read_crops(wn_importer *n, const listed *list) {
    const wn_view input = wn_onnx_input(n, 1);
    if (!input.storage || wn_view_elements(input) != 2 * (int64_t)list->count) {
        wn_onnx_invalid(n, "it needs a roi with %d values", 2 * list->count);
        return;
    }
    const float *roi = wn_onnx_read(n, "roi", input, WN_F32);
    for (int i = 0; roi && i < list->count; i++) {
        list->axes[i]->crop[0] = roi[i];
        list->axes[i]->crop[1] = roi[list->count + i];
    }
}

/* Gives what all axes have in common. */
static wn_onnx_resized_axis read_method(wn_importer *n, wn_onnx_resize *resize) {
    static const wn_resize_rounding roundings[] = {WN_RESIZE_HALF_DOWN, WN_RESIZE_HALF_UP, WN_RESIZE_FLOOR,
                                                   WN_RESIZE_CEIL};
    wn_onnx_resized_axis axis = {.up = 1, .down = 1, .crop = {0, 1}, WN_ONNX_ASYMMETRIC, WN_RESIZE_FLOOR};
    resize->filter = (wn_onnx_filter)wn_onnx_word(n, "mode", WN_WORDS("nearest", "linear", "cubic"));
    resize->antialias = wn_onnx_int(n, "antialias", 0) != 0;
    resize->exclude_outside = wn_onnx_int(n, "exclude_outside", 0) != 0;
    resize->cubic_coefficient = wn_onnx_float(n, "cubic_coeff_a", -0.75F);
    resize->extrapolation = wn_onnx_float(n, "extrapolation_value", 0);
    if (n->opset < 11)
        return axis;
    axis.transform = (wn_onnx_transform)wn_onnx_word(n, "coordinate_transformation_mode",
                                                     WN_WORDS("half_pixel", "half_pixel_symmetric",
                                                              "pytorch_half_pixel", "align_corners", "asymmetric",
                                                              "tf_half_pixel_for_nn", "tf_crop_and_resize"));
    axis.rounding = roundings[wn_onnx_word(n, "nearest_mode",
                                           WN_WORDS("round_prefer_floor", "round_prefer_ceil", "floor", "ceil"))];
    return axis;
}

static void check_sizes(wn_importer *n, const wn_onnx_resize *resize) {
    wn_shape shape = n->inputs[0].layout.shape;
    for (int i = 0; i < shape.rank; i++) {
        const wn_onnx_resized_axis *axis = &resize->axes[i];
        shape.dims[i] = axis->to;
        if (axis->to < 0 || (axis->to != axis->from && wn_max(axis->to, axis->from) > WN_RESIZE_LIMIT))
            wn_onnx_invalid(n, "the scale or size of axis %d is out of range", i);
        else if (axis->from == 0 && axis->to > 0)
            wn_onnx_invalid(n, "its input is empty");
    }
    wn_graph_check_shape(n->graph, wn_view_dtype(n->inputs[0]), &shape);
}

wn_onnx_resize wn_onnx_read_resize(wn_importer *n) {
    const int rank = wn_view_rank(n->inputs[0]);
    wn_onnx_resize resize = {0};
    const wn_onnx_resized_axis common = read_method(n, &resize);
    for (int i = 0; i < rank; i++) {
        resize.axes[i] = common;
        resize.axes[i].from = resize.axes[i].to = wn_view_dim(n->inputs[0], i);
    }
    int places[WN_MAX_RANK];
    listed list = {wn_onnx_axes(n, wn_onnx_list(n, "axes", WN_NO_INPUT), rank, places)};
    for (int i = 0; i < list.count; i++)
        list.axes[i] = &resize.axes[places[i]];
    const wn_onnx_ints sizes = wn_onnx_list(n, "sizes", 3);
    if (sizes.count == list.count)
        read_sizes(n, sizes.values, &list);
    else
        read_scales(n, &list);
    if (common.transform == WN_ONNX_CROP)
        read_crops(n, &list);
    /* Before opset 11 the rounding was unstated, and runtimes round up when they shrink. */
    for (int i = 0; i < rank && n->opset < 11; i++)
        resize.axes[i].rounding = resize.axes[i].up < resize.axes[i].down ? WN_RESIZE_CEIL : WN_RESIZE_FLOOR;
    check_sizes(n, &resize);
    return resize;
}
