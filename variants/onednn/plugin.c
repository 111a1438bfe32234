/* oneDNN's f32 convolution and product as variants. They take no activation or residual, since oneDNN's treat NaN in
 * their own way; a fused problem reaches them through its parts. */
#include <winnow/plugin.h>

#include "variants/onednn/primitive.h"

enum { SOURCE, WEIGHTS, BIAS, RESIDUAL };
enum { FORMAT, BYTES };

/* Channels come last in Winnow's images and filters, and second in oneDNN's dimensions. */
static wn_dnnl_tensor tensor_of(const wn_operand *operand) {
    const int64_t *dims = operand->shape.dims;
    if (operand->shape.rank == 4)
        return (wn_dnnl_tensor){4, {dims[0], dims[3], dims[1], dims[2]}, dnnl_acdb};
    return (wn_dnnl_tensor){2, {dims[0], dims[1]}, dnnl_ab};
}

static size_t packed_bytes(const wn_pack_layout *layout) {
    return (size_t)layout->params[BYTES];
}

static int64_t one_unit(const wn_pack_layout *layout) {
    (void)layout;
    return 1;
}

/* A packing cannot fail, so one that does gives NaN, which nobody will take for a result. */
static void pack(const wn_pack_layout *layout, const void *source, void *target, int64_t begin, int64_t end) {
    const wn_dnnl_tensor weights = tensor_of(&layout->source);
    if (begin < end && !wn_dnnl_reorder(&weights, source, (dnnl_format_tag_t)layout->params[FORMAT], target))
        memset(target, 0xff, packed_bytes(layout));
}

static wn_status run(const wn_work *work, int64_t begin, int64_t end) {
    return begin == end || wn_dnnl_run(*(void *const *)work->params, work->buffers) ? WN_OK : WN_ERROR_DATA;
}

static wn_status add(const wn_problem *problem, wn_dnnl_work *work, wn_plan_builder *plan) {
    static const wn_packing packing = {"onednn.weights", packed_bytes, one_unit, pack};
    static const wn_resource primitive = {wn_dnnl_create, wn_dnnl_destroy};
    const wn_operand *weights = &problem->inputs[WEIGHTS], *bias = &problem->inputs[BIAS];
    const int64_t channels = wn_dim(problem->outputs, -1);
    if (!weights->constant || wn_is_present(&problem->inputs[RESIDUAL]) || !wn_word_is(problem, "act", "none") ||
        (wn_is_present(bias) && wn_elements(bias) != channels))
        return wn_decline(plan, "needs constant weights, a whole bias or none, and no residual or activation");
    work->tensors[WN_DNNL_SOURCE] = tensor_of(&problem->inputs[SOURCE]);
    work->tensors[WN_DNNL_WEIGHTS] = tensor_of(weights);
    work->tensors[WN_DNNL_RESULT] = tensor_of(problem->outputs);
    if (wn_is_present(bias))
        work->tensors[WN_DNNL_BIAS] = weights->shape.rank == 4 ? (wn_dnnl_tensor){1, {channels}, dnnl_a}
                                                               : (wn_dnnl_tensor){2, {1, channels}, dnnl_ab};
    wn_dnnl_needs needs;
    if (!wn_dnnl_ask(work, &needs))
        return wn_decline(plan, "is refused by oneDNN");
    const wn_pack_layout layout = {*weights, {[FORMAT] = needs.weight_format, [BYTES] = (int64_t)needs.weight_bytes}};
    void *object = wn_own(plan, &primitive, work);
    const double products = (double)wn_elements(problem->outputs) * (double)wn_elements(weights) / (double)channels;
    const wn_step step = {.run = run,
                          .units = 1,
                          WN_PARAMS(object),
                          .buffers = {wn_input(plan, SOURCE), wn_pack(plan, WEIGHTS, &packing, &layout),
                                      wn_input(plan, BIAS), wn_output(plan, 0),
                                      needs.scratch_bytes ? wn_scratch(plan, needs.scratch_bytes) : (wn_buffer){0}},
                          .cycles = 3000 + products / (plan->device->features & WN_FEATURE_AVX512 ? 30 : 15)};
    return wn_add_step(plan, &step);
}

static wn_status prepare_product(const wn_problem *problem, const int *knobs, wn_plan_builder *plan) {
    (void)knobs;
    if (problem->inputs[SOURCE].shape.rank != 2 || problem->inputs[WEIGHTS].shape.rank != 2)
        return wn_decline(plan, "needs plain matrices");
    return add(problem, &(wn_dnnl_work){0}, plan);
}

static wn_status prepare_convolution(const wn_problem *problem, const int *knobs, wn_plan_builder *plan) {
    (void)knobs;
    if (wn_problem_attribute(problem, "groups")->ints[0] != 1)
        return wn_decline(plan, "needs one group");
    wn_dnnl_work work = {0};
    for (int axis = 0; axis < 2; axis++) {
        work.strides[axis] = wn_problem_attribute(problem, "stride")->ints[axis];
        work.gaps[axis] = wn_problem_attribute(problem, "dilation")->ints[axis] - 1;
        work.before[axis] = wn_problem_attribute(problem, "pad")->ints[axis];
        work.after[axis] = wn_problem_attribute(problem, "pad")->ints[2 + axis];
    }
    return add(problem, &work, plan);
}

#define VARIANT(op_name, function)                                                                                     \
    { sizeof(wn_variant), "onednn." op_name, op_name, .dtypes = WN_DTYPES_F32, .serial = true, .prepare = (function) }

static const wn_variant product = VARIANT("matmul", prepare_product),
                        convolution = VARIANT("conv2d", prepare_convolution);
static const wn_variant *const variants[] = {&product, &convolution};
static const wn_catalog catalog = {sizeof catalog, .variants = WN_LIST(variants)};

WN_PLUGIN(catalog)
