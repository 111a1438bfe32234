/* A GPU plan that runs by itself, on the host's memory, is one stretch between its transfers. */
#include "dispatch/plan.h"
#include "dispatch/stretch.h"

/* With `whole`, the gaps of a strided operand cross too. */
static wn_transfer transfer_of(wn_space space, int index, const wn_operand *operand, bool whole, bool download) {
    wn_transfer transfer = {{space, index}, *operand, download};
    if (whole) {
        const wn_span span = wn_span_of(operand);
        transfer.buffer.offset = (ptrdiff_t)(span.low * (int64_t)wn_dtype_size(operand->dtype));
        transfer.layout = wn_dense(operand->dtype, 1, &(int64_t){span.high - span.low});
    }
    for (int axis = 0; axis < transfer.layout.shape.rank; axis++)
        if (transfer.layout.strides[axis] == 0)
            transfer.layout.shape.dims[axis] = wn_min(transfer.layout.shape.dims[axis], 1);
    return transfer;
}

wn_status wn_plan_wrap(wn_plan *plan, const wn_problem *problem, const wn_audit *audit, wn_error *error) {
    if (!wn_plan_is_on_gpu(plan))
        return WN_OK;
    wn_transfer transfers[WN_MAX_INPUTS + 2 * WN_MAX_OUTPUTS + 1];
    size_t count = 0;
    int shares[WN_MAX_INPUTS];
    for (int i = 0; i < problem->input_count; i++) {
        shares[i] = audit && (audit->shared & WN_INPUT_BIT(i)) ? problem->op->inputs[i].output : -1;
        if (plan->needed & WN_INPUT_BIT(i))
            transfers[count++] = transfer_of(WN_SPACE_INPUT, i, &problem->inputs[i], audit, false);
    }
    for (int i = 0; i < problem->output_count; i++)
        for (int download = !audit; download <= 1 && (plan->needed & WN_OUTPUT_BIT(i)); download++)
            transfers[count++] = transfer_of(WN_SPACE_OUTPUT, i, &problem->outputs[i], audit, download);
    if (audit)
        transfers[count++] =
            (wn_transfer){{WN_SPACE_SCRATCH}, wn_dense(WN_U8, 1, &(int64_t){(int64_t)plan->shared_scratch})};
    wn_task *first = plan->schedule.items;
    const wn_stretch_request request = {first, plan->schedule.count, transfers, count, shares, audit && audit->shifted};
    wn_stretch_destroy(first->stretch);
    return wn_stretch_create(plan->context, &request, &first->stretch, error);
}
