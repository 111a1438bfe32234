/* A context's GPU. Its driver is loaded when something first asks for it. */
#ifndef WN_DISPATCH_GPU_H
#define WN_DISPATCH_GPU_H

#include "core/platform.h"
#include "dispatch/context.h"
#include "ops/gpu.h"

typedef struct wn_gpu_link {
    const wn_gpu_driver *driver; /* NULL in a build with none */
    const wn_stretch_calls *stretches;
    const wn_allocator *allocator;
    const char *wish; /* the options' `gpu`, or the environment's; empty for the best that is not software */
    size_t *held;     /* bytes of its memory; atomic */
    wn_lock lock;
    bool asked;
    /* These never change once it has been asked for. */
    wn_gpu *gpu;
    const wn_gpu_info *infos, *picked;
    size_t count;
    char absence[320]; /* why none is picked */
} wn_gpu_link;

/* What is asked for, given the options' `gpu` and family. */
const char *wn_gpu_wish(const char *gpu, wn_family family);

wn_status wn_gpu_link_start(wn_context *context, const wn_context_options *options, wn_error *error);
void wn_gpu_link_release(wn_gpu_link *link);

/* Its `picked` is NULL where there is no GPU to use. */
const wn_gpu_link *wn_context_gpu(const wn_context *context);

/* Keeps a driver that is known to be broken from being loaded. For a link that nothing has asked yet. */
void wn_gpu_link_refuse(wn_gpu_link *link, const char *absence);

/* Why GPU variants cannot run in this context, in words that follow a variant's name; NULL if they can. */
const char *wn_gpu_refusal(const wn_context *context);

/* The context's setting for work on the CPU. */
static inline wn_setting wn_cpu_setting(const wn_context *context, bool streamed) {
    wn_setting setting = context->setting;
    setting.streamed = streamed;
    setting.gpu = 0;
    setting.resident = false;
    return setting;
}

/* Among some rows, the nearest for the context's GPU. The driver is loaded only if one of them is for any GPU. */
bool wn_find_gpu_row(const wn_context *context, wn_row_range rows, bool streamed, bool resident, wn_table_row *row);

/* The driver's two functions, which also keep count. */
wn_status wn_gpu_allocate(const wn_gpu_link *link, int64_t bytes, bool staged, wn_gpu_memory **memory, wn_error *error);
void wn_gpu_release(const wn_gpu_link *link, wn_gpu_memory *memory);

/* Constants on a GPU, in a few large blocks. Starts as {0}. */
typedef struct wn_gpu_heap {
    const wn_gpu_link *link;
    struct {
        wn_gpu_memory **items;
        size_t count, capacity;
    } blocks;
    int64_t used, size; /* of the last block */
} wn_gpu_heap;

/* Aligned to WN_ALIGNMENT. */
wn_status wn_gpu_heap_take(wn_gpu_heap *heap, const wn_gpu_link *link, size_t bytes, wn_gpu_place *place,
                           wn_error *error);
void wn_gpu_heap_release(wn_gpu_heap *heap);

#endif
