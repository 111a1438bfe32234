/* A transposed convolution as ordinary ones. Outputs that lie a stride apart meet the same taps, so each such phase is
 * a convolution with those taps reversed, which a child computes straight into the output. Nothing is multiplied that
 * the definition does not multiply. */
#include "ops/product.h"
#include "ops/window.h"
#include "variants/portable/portable.h"

/* Each is dispatched on its own, which takes longer for a convolution that has more choices. */
#define MOST_PHASES 16
#define MOST_DEPTHWISE_PHASES 1024

typedef struct child {
    wn_problem problem;
    wn_buffer inputs[WN_MAX_INPUTS], output;
} child;

/* Keeps `count` elements along an axis, from `first` on, `step` apart. */
static void narrow(wn_operand *operand, wn_buffer *buffer, int axis, int64_t first, int64_t count, int64_t step) {
    if (!wn_is_present(operand))
        return;
    buffer->offset += (ptrdiff_t)(first * operand->strides[axis] * (int64_t)wn_dtype_size(operand->dtype));
    operand->shape.dims[axis] = count;
    operand->strides[axis] *= step;
}

static int64_t common_divisor(int64_t a, int64_t b) {
    while (b) {
        const int64_t rest = a % b;
        a = b;
        b = rest;
    }
    return a;
}

/* Narrows the child to one phase along a spatial axis. False if no input reaches it. */
static bool choose_phase(const wn_problem *problem, int index, int64_t phase, child *c) {
    const int axis = 1 + index;
    const int64_t stride = problem->attributes[WN_STRIDE].ints[index], pad = problem->attributes[WN_PAD].ints[index];
    const int64_t dilation = problem->attributes[WN_DILATION].ints[index], divisor = common_divisor(stride, dilation);
    const int64_t count = wn_ceil_div(wn_dim(problem->outputs, axis) - phase, stride);
    narrow(c->problem.outputs, &c->output, axis, phase, count, stride);
    narrow(&c->problem.inputs[WN_RESIDUAL], &c->inputs[WN_RESIDUAL], axis, phase, count, stride);

    int64_t last = wn_dim(&problem->inputs[WN_WEIGHTS], axis) - 1;
    while (last >= 0 && (phase + pad - last * dilation) % stride != 0)
        last--;
    const int64_t taps = last / (stride / divisor) + 1, spacing = taps > 1 ? dilation / divisor : 1;
    const int64_t start = (phase + pad - last * dilation) / stride, end = start + count + (taps - 1) * spacing;
    const wn_range inside = {wn_max(start, 0), wn_min(end, wn_dim(&problem->inputs[WN_SOURCE], axis))};
    if (last < 0 || inside.end <= inside.first)
        return false;
    narrow(&c->problem.inputs[WN_WEIGHTS], &c->inputs[WN_WEIGHTS], axis, last, taps, -stride / divisor);
    narrow(&c->problem.inputs[WN_SOURCE], &c->inputs[WN_SOURCE], axis, inside.first, inside.end - inside.first, 1);
    c->problem.attributes[WN_DILATION].ints[index] = spacing;
    c->problem.attributes[WN_PAD].ints[index] = inside.first - start;
    c->problem.attributes[WN_PAD].ints[wn_spatial_rank(problem) + index] = end - inside.end;
    return true;
}

/* Outputs that no input reaches have only their epilogue: that of a convolution over no channels. */
static void leave_no_channels(child *c) {
    wn_operand *x = &c->problem.inputs[WN_SOURCE], *weights = &c->problem.inputs[WN_WEIGHTS];
    x->shape = c->problem.outputs[0].shape;
    for (int axis = 1; axis < x->shape.rank; axis++)
        weights->shape.dims[axis] = 1;
    x->shape.dims[x->shape.rank - 1] = weights->shape.dims[x->shape.rank - 1] = 0;
    wn_make_dense(x);
    wn_make_dense(weights);
    for (int i = 0; i <= WN_GROUPS; i++)
        c->problem.attributes[i] = c->problem.op->attributes[i].initial;
}

static wn_status make_depthwise(child *c, wn_plan_builder *plan) {
    const wn_problem grouped = c->problem;
    wn_buffer unused[WN_MAX_INPUTS];
    WN_TRY(wn_start_product(&grouped, "depthwise_conv2d", plan, &c->problem, unused));
    for (int i = 0; i < WN_WINDOW_ATTRIBUTE_COUNT; i++)
        c->problem.attributes[i] = grouped.attributes[i];
    const wn_operand sorted = wn_permuted(&grouped.inputs[WN_WEIGHTS], (const int[]){1, 2, 0, 3});
    c->problem.inputs[WN_WEIGHTS] = wn_selected_dims(&sorted, 7);
    return WN_OK;
}

static wn_status prepare(const wn_problem *problem, const int *knobs, wn_plan_builder *plan) {
    (void)knobs;
    const int spatial = wn_spatial_rank(problem);
    const bool depthwise =
        spatial == 2 && problem->attributes[WN_GROUPS].ints[0] > 1 && wn_dim(&problem->inputs[WN_WEIGHTS], -1) == 1;
    int64_t counts[3], phases = 1;
    for (int i = 0; i < spatial; i++)
        phases *= counts[i] = wn_min(problem->attributes[WN_STRIDE].ints[i], wn_dim(problem->outputs, 1 + i));
    if (phases > (depthwise ? MOST_DEPTHWISE_PHASES : MOST_PHASES))
        return wn_decline(plan, "needs smaller strides");
    child whole = {.output = wn_output(plan, 0)};
    WN_TRY(wn_start_product(problem, spatial == 2 ? "conv2d" : "conv3d", plan, &whole.problem, whole.inputs));
    whole.problem.attributes[WN_GROUPS] = problem->attributes[WN_GROUPS];
    for (int64_t phase = 0; phase < phases; phase++) {
        child c = whole;
        bool reached = true;
        int64_t rest = phase;
        for (int i = 0; i < spatial; rest /= counts[i++])
            reached &= choose_phase(problem, i, rest % counts[i], &c);
        if (!reached)
            leave_no_channels(&c);
        else if (depthwise)
            WN_TRY(make_depthwise(&c, plan));
        WN_TRY(wn_add_child(plan, &c.problem, c.inputs, &c.output));
    }
    return WN_OK;
}

PORTABLE_VARIANT(transpose_conv2d_phases, "transpose_conv2d", .dtypes = WN_DTYPES_UNWIDENED, .takes_strides = true,
                 .serial = true, .prepare = prepare);
PORTABLE_VARIANT(transpose_conv3d_phases, "transpose_conv3d", .dtypes = WN_DTYPES_UNWIDENED, .takes_strides = true,
                 .serial = true, .prepare = prepare);
