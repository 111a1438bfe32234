/* Splits each token into heads, and scales them. A unit is one token. */
#include <math.h>

#include "ops/linear_attention.h"
#include "variants/simd/fold.h"
#include "variants/simd/widened.h"

WN_INLINE vf32 square(vf32 x, vf32 unused) {
    (void)unused;
    return x * x;
}

static wn_status run(const wn_work *work, int64_t begin, int64_t end) {
    const wn_problem *p = work->params;
    const int64_t tokens = wn_dim(p->inputs, 1);
    for (int64_t unit = begin; unit < end; unit++) {
        const float *from = wn_nth_row(p->inputs, work->buffers[0], unit).data;
        for (int part = 0; part < 3; part++) {
            const int64_t size = wn_dim(&p->outputs[part], 3);
            const vf32 scale = vf32_splat(part == 0 ? 1 / sqrtf((float)size) : 1);
            for (int64_t head = 0; head < wn_dim(&p->outputs[part], 2); head++, from += size) {
                float *to = wn_buffer_row(p, work->buffers, 1 + part, unit / tokens, unit % tokens, head).data;
                vf32 factor = scale;
                if (part < 2 && p->attributes[WN_PREP_L2NORM].ints[0])
                    factor /= vf32_sqrt(vf32_fold_terms(vf32_add, 0, square, scale, from, size) +
                                        p->attributes[WN_PREP_EPSILON].floats[0]);
                for (int64_t i = 0; i < size; i += LANES)
                    vf32_store_some(to + i, vf32_load_some(from + i, size - i) * factor, size - i);
            }
        }
    }
    return WN_OK;
}

static wn_status prepare(const wn_problem *problem, const int *knobs, wn_plan_builder *plan) {
    (void)knobs;
    if (wn_spaced_operands(problem))
        return wn_need_dense(plan, wn_spaced_operands(problem));
    wn_step step = {.run = run, .units = wn_row_count(problem->inputs), WN_PARAMS(*problem)};
    for (const wn_operand *part = problem->outputs; part < problem->outputs + 3; part++)
        step.cycles += (double)wn_row_count(part) * (50 + 2.5 * wn_vector_count(wn_dim(part, 3)));
    wn_pass_operands(problem, plan, &step);
    return wn_add_step(plan, &step);
}

SIMD_VARIANT(qkv_prep, "qkv_prep", .prepare = prepare);
WIDENED_VARIANT(qkv_prep);
