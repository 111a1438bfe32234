#include "ops/regions.h"

#include <string.h>

wn_slice wn_slice_of(int64_t size, int64_t start, int64_t end, int64_t step) {
    const int64_t low = step > 0 ? 0 : -1, high = size + low;
    start = wn_min(wn_max(start < 0 ? start + size : start, low), high);
    end = wn_min(wn_max(end < 0 ? end + size : end, low), high);
    step = wn_min(wn_max(step, -size - 1), size + 1);
    const int64_t count = step > 0 ? wn_ceil_div(end - start, step) : wn_ceil_div(start - end, -step);
    return (wn_slice){start, wn_max(count, 0), step};
}

wn_plan_region wn_scratch_region(wn_plan_builder *plan, wn_dtype dtype, const wn_shape *shape) {
    const wn_operand layout = wn_dense(dtype, shape->rank, shape->dims);
    return (wn_plan_region){layout, wn_scratch(plan, wn_dense_bytes(&layout))};
}

wn_plan_region wn_region_slice(wn_plan_region region, int axis, wn_slice slice) {
    int64_t *stride = &region.layout.strides[axis];
    region.layout.shape.dims[axis] = slice.count;
    if (wn_elements(&region.layout) > 0) {
        region.buffer.offset += (ptrdiff_t)(slice.start * *stride * (int64_t)wn_dtype_size(region.layout.dtype));
        *stride *= slice.count > 1 ? slice.step : 1;
    }
    return region;
}

wn_status wn_copy_region(wn_plan_builder *plan, wn_plan_region from, wn_plan_region to) {
    if (wn_elements(&to.layout) == 0)
        return WN_OK;
    wn_problem copy;
    WN_TRY(wn_start_child(plan, from.layout.dtype == to.layout.dtype ? "copy" : "cast", &copy));
    copy.inputs[0] = from.layout;
    copy.outputs[0] = to.layout;
    return wn_add_child(plan, &copy, &from.buffer, &to.buffer);
}

wn_status wn_fill_region(wn_plan_builder *plan, wn_buffer value, wn_plan_region to) {
    static const int64_t zero = 0;
    if (value.space == WN_SPACE_NONE)
        value = (wn_buffer){WN_SPACE_ADDRESS, .address = (char *)&zero};
    return wn_copy_region(plan, (wn_plan_region){{to.layout.dtype, .shape = to.layout.shape}, value}, to);
}

void wn_moves_only(const wn_problem *problem, wn_cost *cost) {
    *cost = (wn_cost){.bytes = 2 * (double)wn_dense_bytes(&problem->outputs[0])};
}

wn_status wn_check_scalar(const wn_problem *problem, int input, wn_error *error) {
    if (problem->inputs[input].shape.rank == 0)
        return WN_OK;
    return wn_fail(error, WN_ERROR_ARGUMENT, "%s has rank %d, but must have rank 0", problem->op->inputs[input].name,
                   problem->inputs[input].shape.rank);
}

wn_status wn_check_list(const wn_problem *problem, int attribute, int64_t least, int64_t most, wn_error *error) {
    const wn_attribute_value *list = &problem->attributes[attribute];
    const char *name = problem->op->attributes[attribute].name;
    if (list->count > problem->inputs[0].shape.rank)
        return wn_fail(error, WN_ERROR_ARGUMENT, "%s has %d values for %d dimensions", name, list->count,
                       problem->inputs[0].shape.rank);
    for (int i = 0; i < list->count; i++)
        if (list->ints[i] < least || list->ints[i] > most)
            return wn_fail(error, WN_ERROR_ARGUMENT, "%s has %lld, but takes values from %lld to %lld", name,
                           (long long)list->ints[i], (long long)least, (long long)most);
    return WN_OK;
}

void wn_random_list(wn_problem *problem, int attribute, int64_t least, int64_t most, wn_random *random) {
    wn_attribute_value *list = &problem->attributes[attribute];
    list->count = (int)wn_random_int(random, 0, problem->inputs[0].shape.rank);
    for (int i = 0; i < list->count; i++)
        list->ints[i] = wn_random_int(random, least, most);
}

void wn_moved_input(const wn_problem *problem, int input, wn_round round, wn_random *random, void *data) {
    const wn_operand *x = &problem->inputs[input];
    const size_t size = wn_dtype_size(x->dtype);
    const int bits = wn_dtype_bits(x->dtype);
    random->state += round;
    for (int64_t i = wn_elements(x); i-- > 0;) {
        const uint64_t value = wn_random_bits(random) >> (64 - bits);
        if (wn_dtype_is_float(x->dtype))
            memcpy((char *)data + (size_t)i * size, &value, size);
        else
            wn_store_int(x->dtype, data, i, (int64_t)value);
    }
}
