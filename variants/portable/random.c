#include <math.h>

#include "ops/threefry.h"
#include "variants/portable/portable.h"

WN_DEFINE_THREEFRY(threefry, uint32_t)

/* The normal one is Box and Muller's. */
static double draw(uint64_t key, int64_t index, bool normal) {
    uint32_t bits[] = {(uint32_t)index, (uint32_t)(index >> 32)};
    threefry(key, bits);
    const double first = (bits[0] >> 8) * 0x1p-24, second = (bits[1] >> 8) * 0x1p-24;
    return normal ? sqrt(-2 * log(1 - first)) * cos(2 * WN_PI * second) : first;
}

static wn_status run(const wn_work *work, int64_t begin, int64_t end) {
    const wn_problem *problem = &((const wn_reference *)work->params)->problem;
    const wn_operand *output = &problem->outputs[0];
    const double scale = wn_load_float(output->dtype, work->buffers[WN_RANDOM_SCALE], 0);
    const double offset = wn_load_float(output->dtype, work->buffers[WN_RANDOM_OFFSET], 0);
    const uint64_t key = (uint64_t)wn_load_int(WN_I64, work->buffers[WN_RANDOM_KEY], 0);
    for (int64_t i = begin; i < end; i++)
        wn_store_float(output->dtype, work->buffers[WN_RANDOM_OUTPUT], wn_offset_of(output, i),
                       offset + scale * draw(key, i, problem->attributes[WN_RANDOM_NORMAL].ints[0]));
    return WN_OK;
}

static wn_status prepare(const wn_problem *problem, const int *knobs, wn_plan_builder *plan) {
    (void)knobs;
    return wn_add_reference(problem, plan, run, wn_elements(&problem->outputs[0]), 100, NULL);
}

REFERENCE_VARIANT(random, prepare);
