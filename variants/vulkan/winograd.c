/* Winograd's F(2,3), F(4,3) and F(6,3): a transform, a matmul for each point as one child, and a transform back. */
#include "ops/winograd.h"

#include "variants/vulkan/window.h"

extern const wn_shader wn_shader_winograd;

enum { TAPS = 3, LEAST_CHANNELS = 16, LEAST_CHANNELS_OF_WIDE_TILES = 64 };

static const wn_knob knobs_of_winograd[] = {{"tile", WN_VALUES(2, 4, 6)}, {"workgroup", WN_VALUES(64, 128)}};

/* Packing: [point][channel][output]. Its parameter is the span. */

static size_t filter_bytes(const wn_pack_layout *layout) {
    const int64_t span = layout->params[0];
    return (size_t)(span * span * wn_dim(&layout->source, 0) * wn_dim(&layout->source, 3)) * sizeof(float);
}

static int64_t filter_units(const wn_pack_layout *layout) {
    return wn_dim(&layout->source, 3);
}

static void transform_filters(const wn_pack_layout *layout, const void *source, void *target, int64_t begin,
                              int64_t end) {
    const int span = (int)layout->params[0];
    const int64_t outputs = wn_dim(&layout->source, 0), channels = wn_dim(&layout->source, 3);
    double factors[WN_MAX_SPAN][TAPS] = {0};
    for (int i = 0; i < span * TAPS; i++)
        factors[i / TAPS][i % TAPS] = wn_tap_factor(span, TAPS, i / TAPS, i % TAPS);
    for (int64_t at = begin * outputs; at < end * outputs; at++) {
        const float *taps = (const float *)source + at % outputs * TAPS * TAPS * channels + at / outputs;
        for (int down = 0; down < span; down++) {
            double row[TAPS] = {0};
            for (int tap = 0; tap < TAPS * TAPS; tap++)
                row[tap % TAPS] += factors[down][tap / TAPS] * taps[tap * channels];
            for (int across = 0; across < span; across++)
                ((float *)target)[(down * span + across) * channels * outputs + at] =
                    (float)(factors[across][0] * row[0] + factors[across][1] * row[1] + factors[across][2] * row[2]);
        }
    }
}

static const wn_packing filters = {"vulkan.winograd", filter_bytes, filter_units, transform_filters};

/* Launches */

/* `points` is [point][tile][channel], and the scene's source with `restores`, or else its result. */
static wn_status transform(wn_plan_builder *plan, const wn_scene *scene, wn_plan_region points, bool restores,
                           const int *knobs) {
    const int tile = knobs[0], span = tile + TAPS - 1;
    wn_launch launch = {&wn_shader_winograd, knobs[1], .constants = {[OWN_CONSTANT] = tile, restores}};
    struct winograd_arguments given = {.ending = wn_ending_of(scene),
                                       .tiles_down = (int32_t)wn_ceil_div(scene->window.y.out, tile),
                                       (int32_t)wn_ceil_div(scene->window.x.out, tile),
                                       (int32_t)points.layout.strides[0]};
    wn_set_scene(scene, 1, &launch, &given.window);
    given.window.channels = (int32_t)wn_dim(&points.layout, 2);
    given.window.items = given.point_step;
    launch.slots[restores] = wn_slot_of(points, WN_NO_AXIS);
    launch.slots[0].written = true;
    for (int i = 0; i < WN_MAX_SLOTS; i++)
        launch.slots[i].quads = false;
    for (int pair = 0; pair < wn_pair_count(span); pair++) {
        given.points[pair] = (float)wn_pair_point(span, pair);
        given.all_pairs[pair] = (float)wn_pair_product(span, -1, pair);
        for (int power = 0; power < wn_pair_count(span); power++)
            given.other_pairs[pair][power] = (float)wn_pair_product(span, pair, power);
    }
    WN_ARGUMENTS(launch, given);
    wn_toil toil = wn_ending_toil(scene, restores ? tile * tile : span * span);
    toil.operations += 4.0 * span * span * span;
    toil.loads += span * span;
    return wn_launch_items(plan, &launch, points.layout.strides[0], toil);
}

static bool is_plain(const wn_window_axis *axis) {
    return axis->taps == TAPS && axis->stride == 1 && axis->dilation == 1;
}

static wn_status prepare(const wn_problem *problem, const int *knobs, wn_plan_builder *plan) {
    wn_scene scene = wn_scene_of(problem, plan);
    const wn_operand *weights = &problem->inputs[WN_WEIGHTS];
    const int64_t tile = knobs[0], span = tile + TAPS - 1, channels = wn_dim(weights, 3), outputs = wn_dim(weights, 0);
    if (!is_plain(&scene.window.y) || !is_plain(&scene.window.x) || problem->attributes[WN_GROUPS].ints[0] != 1 ||
        !weights->constant)
        return wn_decline(plan, "needs constant 3x3 weights, one group, and no stride or dilation");
    if (channels < (tile > 4 ? LEAST_CHANNELS_OF_WIDE_TILES : LEAST_CHANNELS))
        return wn_decline(plan, "needs more channels for its roundings to cancel");
    const int64_t tiles =
        wn_dim(problem->outputs, 0) * wn_ceil_div(scene.window.y.out, tile) * wn_ceil_div(scene.window.x.out, tile);
    const wn_plan_region before = wn_scratch_region(plan, WN_F32, &(wn_shape){3, {span * span, tiles, channels}});
    const wn_plan_region after = wn_scratch_region(plan, WN_F32, &(wn_shape){3, {span * span, tiles, outputs}});
    WN_TRY(transform(plan, &(wn_scene){scene.x, .y = scene.y, scene.window}, before, false, knobs));

    wn_problem child;
    WN_TRY(wn_start_child(plan, "matmul", &child));
    child.inputs[WN_SOURCE] = before.layout;
    child.inputs[WN_WEIGHTS] = wn_dense(WN_F32, 3, (const int64_t[]){span * span, channels, outputs});
    const wn_buffer packed = wn_pack(plan, WN_WEIGHTS, &filters, &(wn_pack_layout){*weights, {span}});
    WN_TRY(wn_add_child(plan, &child, (const wn_buffer[WN_MAX_INPUTS]){before.buffer, packed}, &after.buffer));
    scene.weights = (wn_plan_region){0};
    return transform(plan, &scene, after, true, knobs);
}

VULKAN_VARIANT(conv2d_winograd, "conv2d", .dtypes = WN_DTYPES_F32, .takes_strides = true,
               .knobs = WN_LIST(knobs_of_winograd), prepare);
