/* Gathers, scatters, one_hot and range. */
#include "ops/axes.h"
#include "ops/lookup.h"
#include "variants/vulkan/elementwise.h"

extern const wn_shader wn_shader_lookup, wn_shader_sequences;

#define MAX_DEPTH 4

/* Dimensions along which updates could meet come last, in their order. Returns how many elements they hold. */
static int64_t put_meetings_last(wn_lookup *lookup) {
    int order[WN_MAX_RANK], count = 0;
    int64_t serial = 1;
    for (int meets = 0; meets <= 1; meets++) {
        for (int axis = 0; axis < lookup->list.shape.rank; axis++) {
            if ((lookup->table.strides[axis] == 0) != meets)
                continue;
            order[count++] = axis;
            serial *= meets ? wn_dim(&lookup->list, axis) : 1;
        }
    }
    lookup->list = wn_permuted(&lookup->list, order);
    lookup->table = wn_permuted(&lookup->table, order);
    lookup->indices = wn_permuted(&lookup->indices, order);
    return serial;
}

static bool see_as_words(wn_lookup *lookup) {
    if (!wn_see_as_words(&lookup->list) || !wn_see_as_words(&lookup->table))
        return false;
    lookup->indices.strides[lookup->indices.shape.rank] = 0;
    lookup->indices.shape = lookup->list.shape;
    for (int i = 0; i < lookup->depth; i++)
        lookup->strides[i] *= 2;
    return true;
}

/* With the indexed dimensions' steps, which the table's layout in the list's shape leaves out. */
static wn_slot table_slot(const wn_lookup *lookup, wn_plan_region whole, int axis) {
    wn_slot slot = wn_slot_of(whole, WN_NO_AXIS);
    if (slot.dtype != lookup->table.dtype)
        slot = (wn_slot){slot.buffer, lookup->table.dtype, {2 * slot.span.low, 2 * slot.span.high}};
    slot.quads = wn_slot_of((wn_plan_region){lookup->table}, axis).quads;
    for (int i = 0; i < lookup->depth; i++)
        slot.quads &= lookup->strides[i] % 4 == 0;
    return slot;
}

static wn_status look_up(const wn_problem *problem, const int *knobs, int width, wn_plan_builder *plan) {
    const bool scatters = problem->input_count > 2;
    wn_lookup lookup = wn_lookup_of(problem);
    if (lookup.depth > MAX_DEPTH || (wn_dtype_size(lookup.list.dtype) == 8 && !see_as_words(&lookup)))
        return wn_decline(plan, "needs a lower rank");
    const int64_t serial = scatters ? put_meetings_last(&lookup) : 1;
    struct lookup_arguments given = {.index_step = (int32_t)lookup.index_step, (int32_t)serial};
    const int rank =
        wn_set_walk(&given.walk, (const wn_operand *[]){&lookup.list, &lookup.table, &lookup.indices, NULL},
                    lookup.list.shape.rank);
    if (width > 1 && given.walk.steps[0][2] != 0)
        return wn_decline(plan, "needs neighbours that share their indices");
    given.columns = given.walk.sizes[0][0];
    const int64_t items = wn_widen_walk(&given.walk, rank, width, given.along) / serial;
    given.items = (int32_t)items;
    for (int i = 0; i < lookup.depth; i++) {
        given.sizes[i] = (int32_t)wn_min(lookup.sizes[i], INT32_MAX);
        given.strides[i] = (int32_t)lookup.strides[i];
    }
    const int axis = width == 4 ? -1 : WN_NO_AXIS;
    wn_launch launch = {&wn_shader_lookup, knobs[0], .may_fail = true,
                        .constants = {rank, [OWN_CONSTANT] = width, lookup.depth, lookup.wrap, scatters}};
    launch.slots[scatters] =
        wn_slot_of((wn_plan_region){lookup.list, scatters ? wn_input(plan, 2) : wn_output(plan, 0)}, axis);
    launch.slots[!scatters] =
        table_slot(&lookup, scatters ? wn_output_region(problem, plan) : wn_input_region(problem, plan, 0), axis);
    launch.slots[0].written = true;
    launch.slots[2] = wn_slot_of(wn_input_region(problem, plan, 1), WN_NO_AXIS);
    WN_ARGUMENTS(launch, given);
    const double moves = (double)serial;
    return wn_launch_items(plan, &launch, items,
                           (wn_toil){moves * 20 * rank, moves * (lookup.depth + 2 * width), .loops = moves});
}

static wn_status prepare_gather(const wn_problem *problem, const int *knobs, wn_plan_builder *plan) {
    return look_up(problem, knobs, knobs[1], plan);
}

static wn_status prepare_scatter(const wn_problem *problem, const int *knobs, wn_plan_builder *plan) {
    if (wn_scatter_reduction_of(problem) != WN_SCATTER_NONE)
        return wn_decline(plan, "needs reduction=none");
    WN_TRY(wn_launch_copy(plan, wn_input_region(problem, plan, 0), wn_output_region(problem, plan), true));
    return look_up(problem, knobs, 1, plan);
}

#define GATHER_VARIANT(name)                                                                                           \
    VULKAN_VARIANT(name, #name, .takes_strides = true, .knobs = WN_LIST(wn_elementwise_knobs), prepare_gather)
#define SCATTER_VARIANT(name)                                                                                          \
    VULKAN_VARIANT(name, #name, .takes_strides = true, .knobs = wn_elementwise_knobs, 1, prepare_scatter)

GATHER_VARIANT(gather);
GATHER_VARIANT(gather_elements);
GATHER_VARIANT(gather_nd);
SCATTER_VARIANT(scatter);
SCATTER_VARIANT(scatter_elements);
SCATTER_VARIANT(scatter_nd);

/* Sequences */

/* A float counts exactly up to here. */
#define LONGEST_RANGE (1 << 24)

static wn_status prepare_sequence(const wn_problem *problem, const int *knobs, wn_plan_builder *plan) {
    const int first = problem->op->typed_input;
    const int64_t items = wn_elements(problem->outputs);
    struct sequence_arguments given = {(int32_t)items};
    wn_launch launch = {&wn_shader_sequences, knobs[0],
                        .slots = {wn_written(wn_output_region(problem, plan), WN_NO_AXIS),
                                  wn_slot_of(wn_input_region(problem, plan, first), WN_NO_AXIS),
                                  wn_slot_of(wn_input_region(problem, plan, first + 1), WN_NO_AXIS)}};
    if (first > 0) {
        given.depth = (int32_t)wn_dim(problem->outputs, wn_axis_of(problem));
        const wn_operand after = wn_selected_dims(problem->inputs, ~0U << wn_axis_of(problem));
        given.inner = (int32_t)wn_elements(&after);
        launch.slots[3] = wn_slot_of(wn_input_region(problem, plan, 0), WN_NO_AXIS);
        launch.constants[OWN_CONSTANT] = (int32_t)wn_option(problem, "wrap");
    } else if (items > LONGEST_RANGE && wn_dtype_is_float(wn_problem_dtype(problem))) {
        return wn_decline(plan, "needs at most 2^24 floats");
    }
    WN_ARGUMENTS(launch, given);
    return wn_launch_items(plan, &launch, items, (wn_toil){30, 3});
}

#define SEQUENCE_VARIANT(name)                                                                                         \
    VULKAN_VARIANT(name, #name, .dtypes = WN_DTYPES_SHADED_OR_I32, .knobs = wn_elementwise_knobs, 1, prepare_sequence)

SEQUENCE_VARIANT(one_hot);
SEQUENCE_VARIANT(range);
