/* The reference of rescale. */
#include "ops/rescale.h"

#include "variants/portable/portable.h"

static wn_status run(const wn_work *work, int64_t begin, int64_t end) {
    const wn_problem *problem = work->params;
    const wn_operand *x = &problem->inputs[WN_RESCALE_X], *output = problem->outputs;
    const wn_rescale rescale = wn_rescale_of(problem);
    void *const *data = &work->buffers[WN_RESCALE_FIRST];
    if (!wn_shifts_are_valid(&rescale, data))
        return WN_ERROR_DATA;
    const void *zero_point = work->buffers[WN_RESCALE_X_ZERO_POINT];
    const int64_t zero = zero_point ? wn_load_int(x->dtype, zero_point, 0) : 0;
    for (int64_t i = begin; i < end; i++) {
        const int64_t value = wn_load_int(x->dtype, work->buffers[WN_RESCALE_X], wn_offset_of(x, i)) - zero;
        wn_store_int(output->dtype, work->buffers[problem->input_count], wn_offset_of(output, i),
                     wn_rescaled(&rescale, data, i % wn_dim(x, -1), value));
    }
    return WN_OK;
}

static wn_status prepare(const wn_problem *problem, const int *knobs, wn_plan_builder *plan) {
    (void)knobs;
    return wn_add_reference(problem, plan, run, wn_elements(problem->outputs), 20, NULL);
}

REFERENCE_VARIANT(rescale, prepare);
