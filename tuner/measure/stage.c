#include "tuner/measure/stage.h"

#include <string.h>

enum {
    LINE_BYTES = 64,
    USUAL_OWN_CACHE = 256 << 10,
    LEAST_SWEPT_BYTES = 4 << 10,  /* fewer constants than this cost less to fetch than the clock can tell */
    LEAST_SHARED_BYTES = 8 << 10, /* a smaller tensor comes from a node that one thread ran */
};

wn_region wn_region_of(const wn_operand *operand, const void *data) {
    const wn_span span = wn_span_of(operand);
    const int64_t size = (int64_t)wn_dtype_size(operand->dtype);
    return (wn_region){(const char *)data + span.low * size, (size_t)((span.high - span.low) * size)};
}

/* Half as much again as the cache holds, since it is indexed by physical addresses. */
static size_t sweep_bytes(const wn_stage *stage) {
    return stage->own_cache + stage->own_cache / 2;
}

wn_status wn_stage_start(wn_stage *stage, const wn_context *context, const wn_problem *problem,
                         const void *const *inputs, void *const *outputs, wn_error *error) {
    const int64_t *caches = context->device.cache_bytes;
    const int64_t own_cache = caches[2] ? caches[1] : caches[1] ? caches[0] : 0;
    *stage = (wn_stage){context, .own_cache = own_cache ? (size_t)own_cache : USUAL_OWN_CACHE};
    for (int i = 0; i < problem->output_count; i++)
        stage->activations[stage->activation_count++] = wn_region_of(&problem->outputs[i], outputs[i]);
    size_t constant_bytes = 0;
    for (int i = problem->input_count; i-- > 0;) {
        const wn_operand *input = &problem->inputs[i];
        if (wn_is_present(input) && input->constant)
            constant_bytes += wn_dense_bytes(input);
        else if (wn_is_present(input))
            stage->activations[stage->activation_count++] = wn_region_of(input, inputs[i]);
    }
    if (constant_bytes < LEAST_SWEPT_BYTES)
        return WN_OK;
    stage->sweep = wn_allocate(&context->allocator, sweep_bytes(stage));
    if (!stage->sweep)
        return wn_out_of_memory(error);
    memset(stage->sweep, 1, sweep_bytes(stage)); /* or all of its pages would be one */
    return WN_OK;
}

void wn_stage_release(wn_stage *stage) {
    if (stage->sweep)
        wn_release(&stage->context->allocator, stage->sweep);
    *stage = (wn_stage){0};
}

static wn_region share_of(wn_region whole, const wn_member *member) {
    const int takers = whole.bytes < LEAST_SHARED_BYTES ? 1 : member->count;
    if (member->number >= takers)
        return (wn_region){0};
    const int64_t first = wn_split((int64_t)whole.bytes, takers, member->number);
    const int64_t end = wn_split((int64_t)whole.bytes, takers, member->number + 1);
    return (wn_region){(const char *)whole.data + first, (size_t)(end - first)};
}

static void read_lines(wn_region region) {
    const volatile unsigned char *bytes = region.data;
    for (size_t i = 0; i < region.bytes; i += LINE_BYTES)
        (void)bytes[i];
}

/* Only as much of its end as the core's cache would still hold. */
static void rewrite_lines(const wn_stage *stage, wn_region region) {
    volatile unsigned char *bytes = (unsigned char *)region.data;
    for (size_t i = region.bytes > stage->own_cache ? region.bytes - stage->own_cache : 0; i < region.bytes;
         i += LINE_BYTES) {
        const unsigned char value = bytes[i];
        bytes[i] = value;
    }
}

typedef struct scene {
    const wn_stage *stage;
    const wn_plan *plan;
    char *scratch; /* aligned */
    wn_whereabouts constants;
} scene;

static void set_own_part(void *argument, const wn_member *member) {
    const scene *self = argument;
    const wn_stage *stage = self->stage;
    const wn_plan *plan = self->plan;
    for (size_t i = 0; self->constants == WN_CONSTANTS_ANYWHERE && i < plan->regions.count; i++)
        read_lines(share_of(plan->regions.items[i], member));
    if (stage->sweep && self->constants != WN_CONSTANTS_EVICTED)
        read_lines((wn_region){stage->sweep, sweep_bytes(stage)});
    const size_t own_scratch = wn_align(plan->schedule.thread_scratch);
    rewrite_lines(stage, share_of((wn_region){self->scratch, plan->shared_scratch}, member));
    if (member->number < plan->schedule.threads)
        rewrite_lines(stage, (wn_region){self->scratch + plan->shared_scratch + own_scratch * (size_t)member->number,
                                         own_scratch});
    for (size_t i = 0; i < stage->activation_count; i++)
        rewrite_lines(stage, share_of(stage->activations[i], member));
}

void wn_stage_set(const wn_stage *stage, const wn_plan *plan, void *scratch, wn_whereabouts constants) {
    const wn_context *context = stage->context;
    scene self = {stage, plan, (char *)scratch + ((0 - (uintptr_t)scratch) & (WN_ALIGNMENT - 1)), constants};
    if (context->team && context->setting.threads > 1)
        context->team->run(context->setting.threads, set_own_part, &self);
    else
        set_own_part(&self, &(wn_member){0, 1});
}
