/* The calls whose own cost bench/deploy measures. Each makes `count` of them. */
#include <stdio.h>
#include <stdlib.h>
#include <winnow/cache.h>

#include "db/table_writer.h"
#include "dispatch/plan.h"

/* A plan of one task, by wn_plan_run or by a bare call of its kernel. */
wn_status wn_bridge_run(const wn_plan *plan, const void *const *inputs, void *const *outputs, void *scratch, bool bare,
                        int64_t count);

/* Takes a plan from a cache that holds 100, and gives it back. */
wn_status wn_bridge_hit(const wn_context *context, bool convolution, int64_t count, wn_cache **cache);

/* Writes a table of this many winners. */
bool wn_bridge_write_table(const char *path, int64_t winners);

static wn_work seen;

static wn_status look(const wn_work *work, int64_t begin, int64_t end) {
    (void)begin, (void)end;
    seen = *work;
    return WN_OK;
}

wn_status wn_bridge_run(const wn_plan *plan, const void *const *inputs, void *const *outputs, void *scratch, bool bare,
                        int64_t count) {
    if (plan->schedule.count != 1)
        return WN_ERROR_ARGUMENT;
    const wn_task *task = plan->schedule.items;
    wn_task spy = *task;
    wn_plan spied = *plan;
    spy.run = look;
    spied.schedule.items = &spy;
    spied.shortcut = NULL;
    WN_TRY(wn_plan_run(&spied, inputs, outputs, scratch, NULL));
    const wn_work work = seen;
    for (int64_t i = 0; bare && i < count; i++)
        WN_TRY(task->run(&work, 0, task->units));
    for (int64_t i = 0; !bare && i < count; i++)
        WN_TRY(wn_plan_run(plan, inputs, outputs, scratch, NULL));
    return WN_OK;
}

wn_status wn_bridge_hit(const wn_context *context, bool convolution, int64_t count, wn_cache **cache) {
    static const float weights[8 * 3 * 3 * 8];
    static const int64_t pads[] = {1, 1, 1, 1};
    const wn_attribute_spec attributes[] = {{sizeof *attributes, "pad", .ints = pads, .count = WN_COUNT(pads)},
                                            {sizeof *attributes, "act", "relu"}};
    wn_operand_spec terms[] = {{sizeof *terms, WN_F32, {2, {1, 16}}}, {sizeof *terms, WN_F32, {2, {1, 16}}}};
    wn_operand_spec factors[] = {{sizeof *factors, WN_F32, {4, {1, 8, 8, 8}}},
                                 {sizeof *factors, WN_F32, {4, {8, 3, 3, 8}}, .flags = WN_OPERAND_CONSTANT}};
    const wn_problem_spec spec = convolution
                                     ? (wn_problem_spec){sizeof spec, "conv2d", WN_LIST(factors), WN_LIST(attributes)}
                                     : (wn_problem_spec){sizeof spec, "add", WN_LIST(terms)};
    if (!*cache)
        WN_TRY(wn_cache_create(context, NULL, cache, NULL));
    for (int64_t i = 0, size = 1; i < count; i++, size = size == 100 ? 1 : size + 1) {
        const wn_cached_plan *cached;
        terms[0].shape.dims[0] = factors[0].shape.dims[1] = size;
        WN_TRY(wn_cache_acquire(*cache, &spec, (const void *[]){NULL, weights}, &cached, NULL));
        wn_cache_release(*cache, cached);
    }
    return WN_OK;
}

bool wn_bridge_write_table(const char *path, int64_t winners) {
    enum { KEY_SIZE = 128 };
    wn_device_rows device = {.rows = calloc((size_t)winners, sizeof(wn_table_row) + KEY_SIZE), (size_t)winners};
    wn_device_detect(&device.device);
    for (int64_t i = 0; device.rows && i < winners; i++) {
        char *key = (char *)(device.rows + winners) + i * KEY_SIZE;
        snprintf(key, KEY_SIZE, "conv2d f32[1,%d,%d,64] f32[64,3,3,64]:const f32[64]:const pad=1,1,1,1 act=relu",
                 (int)(i / 300 + 1), (int)(i % 300 + 1));
        device.rows[i] = (wn_table_row){key, "simd.avx2.conv2d_indirect:vectors=2,block=96,depth=0", {1}};
    }
    void *bytes = NULL;
    size_t size;
    FILE *file =
        device.rows && wn_table_write(NULL, &device, 1, &bytes, &size, NULL) == WN_OK ? fopen(path, "wb") : NULL;
    const bool written = file && fwrite(bytes, 1, size, file) == size;
    wn_release(NULL, bytes);
    free(device.rows);
    return file && fclose(file) == 0 && written;
}
