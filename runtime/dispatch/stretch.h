/* A stretch is a run of neighbouring launches. The GPU has a copy of the memory that they touch, so a run of it uploads
 * what they read, submits one recorded list of commands, waits once, and downloads what the host needs. */
#ifndef WN_DISPATCH_STRETCH_H
#define WN_DISPATCH_STRETCH_H

#include "dispatch/gpu.h"
#include "dispatch/schedule.h"

/* Elements that cross between the host and the GPU. Nothing in their gaps is touched on the host. */
typedef struct wn_transfer {
    wn_buffer buffer;
    wn_operand layout;
    bool download;
} wn_transfer;

typedef struct wn_stretch_request {
    const wn_task *tasks; /* each a launch; their params must outlive the stretch */
    size_t task_count;
    const wn_transfer *transfers;
    size_t transfer_count;
    /* For checks, which must meet what programs do: */
    const int *shares; /* for each input, the output that it lies in, or -1; may be NULL */
    bool shifted;      /* inputs and outputs are not aligned to quads */
} wn_stretch_request;

/* They are reached through the catalog, so that a program with no shader links none of this. */
struct wn_stretch_calls {
    wn_status (*create)(const wn_context *context, const wn_stretch_request *request, wn_stretch **stretch,
                        wn_error *error);
    void (*destroy)(wn_stretch *stretch);
    wn_status (*run)(wn_stretch *stretch, const wn_frame *frame, size_t *culprit, wn_error *error);
};

extern const wn_stretch_calls wn_stretches;

/* A stretch starts with its link. */
static inline const wn_stretch_calls *wn_calls_of(const wn_stretch *stretch) {
    return (*(const wn_gpu_link *const *)stretch)->stretches;
}

static inline wn_status wn_stretch_create(const wn_context *context, const wn_stretch_request *request,
                                          wn_stretch **stretch, wn_error *error) {
    return context->gpu->stretches->create(context, request, stretch, error);
}

static inline void wn_stretch_destroy(wn_stretch *stretch) {
    if (stretch)
        wn_calls_of(stretch)->destroy(stretch);
}

/* Threads take turns. On bad data the status is WN_ERROR_DATA, with no message, and *culprit counts the tasks before
 * the one that met it. The frame's observer hears what each task took on the GPU. */
static inline wn_status wn_stretch_run(wn_stretch *stretch, const wn_frame *frame, size_t *culprit, wn_error *error) {
    return wn_calls_of(stretch)->run(stretch, frame, culprit, error);
}

#endif
