/* Appends tokens to a cache, converting them on the way. A unit is one head of one entry of the batch. */
#include "ops/attention.h"
#include "variants/simd/staging.h"

static void move_tokens(const wn_work *work, int input, int64_t unit, wn_range tokens, int64_t target) {
    const wn_problem *p = work->params;
    const int64_t heads = wn_dim(p->outputs, 1), size = wn_dim(p->outputs, 3);
    for (int64_t token = tokens.first; token < tokens.end; token++, target++) {
        const wn_row from = wn_buffer_row(p, work->buffers, input, unit / heads, unit % heads, token);
        const wn_row to = wn_buffer_row(p, work->buffers, WN_CACHE_RESULT, unit / heads, unit % heads, target);
        if (from.dtype == to.dtype && from.step == 1 && to.step == 1)
            memcpy(to.data, from.data, (size_t)size * wn_dtype_size(to.dtype));
        else
            wn_unstage_row(wn_staged_row(from, work->scratch, size), to, size);
    }
}

static wn_status run(const wn_work *work, int64_t begin, int64_t end) {
    const wn_problem *p = work->params;
    const int64_t bound = wn_dim(p->outputs, 2), added = wn_dim(&p->inputs[WN_CACHE_TOKENS], 2);
    for (int64_t unit = begin; unit < end; unit++) {
        int64_t length;
        if (!wn_cache_length(&p->inputs[WN_CACHE_LENGTHS], work->buffers[WN_CACHE_LENGTHS],
                             unit / wn_dim(p->outputs, 1), bound - added, &length))
            return WN_ERROR_DATA;
        move_tokens(work, WN_CACHE_TOKENS, unit, (wn_range){0, added}, length);
        if (work->buffers[WN_CACHE_OLD] != work->buffers[WN_CACHE_RESULT]) {
            move_tokens(work, WN_CACHE_OLD, unit, (wn_range){0, length}, 0);
            move_tokens(work, WN_CACHE_OLD, unit, (wn_range){length + added, bound}, length + added);
        }
    }
    return WN_OK;
}

static wn_status prepare(const wn_problem *problem, const int *knobs, wn_plan_builder *plan) {
    (void)knobs;
    const wn_operand *tokens = &problem->inputs[WN_CACHE_TOKENS];
    if (tokens->dtype == WN_F64)
        return wn_decline(plan, "would round f64 tokens twice");
    const int64_t size = wn_dim(tokens, 3);
    wn_step step = {.run = run,
                    .units = wn_dim(tokens, 0) * wn_dim(tokens, 1),
                    WN_PARAMS(*problem),
                    .thread_scratch = (size_t)size * sizeof(float),
                    .cycles = (double)wn_row_count(tokens) *
                              (wn_staging_cycles(tokens, size) + wn_staging_cycles(problem->outputs, size))};
    wn_pass_operands(problem, plan, &step);
    return wn_add_step(plan, &step);
}

SIMD_TYPED_VARIANT(kv_cache_update, "kv_cache_update", WN_DTYPES_STAGED, .prepare = prepare);
