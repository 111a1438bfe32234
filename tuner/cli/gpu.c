#include "tuner/cli/gpu.h"

#include <math.h>
#include <string.h>

#include "dispatch/gpu.h"
#include "tuner/cli/output.h"
#include "tuner/measure/tolls.h"

/* The option that insists on one, or NULL. $WINNOW_GPU only says which may be used. */
static const char *insistence(const wn_arguments *arguments) {
    if (arguments->family == WN_FAMILY_VULKAN)
        return "--family vulkan";
    if (arguments->gpu && strcmp(arguments->gpu, "none") != 0)
        return "--gpu";
    for (size_t i = 0; i < arguments->pins.count; i++)
        if (strncmp(arguments->pins.items[i], "vulkan.", strlen("vulkan.")) == 0)
            return "--pin";
    return NULL;
}

wn_status wn_session_require_gpu(const wn_session *session, wn_error *error) {
    const char *option = insistence(&session->arguments), *refusal = option ? wn_gpu_refusal(session->context) : NULL;
    return refusal ? wn_fail(error, WN_ERROR_UNSUPPORTED, "%s: a shader %s", option, refusal) : WN_OK;
}

/* A worker meets the driver first. If it fails there, this process never loads it. */
static wn_status try_driver(const wn_session *session, wn_tolls *tolls, wn_error *cause) {
    const wn_context *context = session->context;
    if (!context->gpu->driver || strcmp(context->gpu->wish, "none") == 0)
        return wn_fail(cause, WN_ERROR_UNSUPPORTED, "%s", wn_context_gpu(context)->absence);
    wn_worker worker = {context, INFINITY, session->arguments.timeout};
    const wn_status status = wn_measure_tolls(&worker, tolls, cause);
    wn_worker_stop(&worker);
    if (status == WN_ERROR_DEVICE)
        wn_gpu_link_refuse(context->gpu, cause->message);
    return status;
}

void wn_session_vet_gpu(const wn_session *session) {
    try_driver(session, &(wn_tolls){0}, &(wn_error){0});
}

wn_status wn_session_find_gpu(const wn_session *session, const wn_gpu_info **gpu, wn_tolls *tolls, wn_error *error) {
    const wn_arguments *arguments = &session->arguments;
    const char *option = insistence(arguments), *wish = session->context->gpu->wish;
    *gpu = NULL;
    if (arguments->family != WN_FAMILY_ANY && arguments->family != WN_FAMILY_VULKAN)
        return WN_OK;
    wn_error cause;
    const wn_status status = try_driver(session, tolls, &cause);
    if (status == WN_OK)
        *gpu = wn_context_gpu(session->context)->picked;
    else if (option)
        return wn_fail(error, status, "%s: a shader %s", option, cause.message);
    else if (status == WN_ERROR_DEVICE || (*wish && strcmp(wish, "none") != 0))
        wn_say(stderr, "winnow: only the CPU is used, because a shader %s\n", cause.message);
    return wn_session_require_gpu(session, error);
}

static json_t *describe_matrix(wn_matrix_shape shape) {
    return shape.rows ? json_pack("[i, i, i]", shape.rows, shape.columns, shape.depth) : json_null();
}

json_t *wn_describe_gpu(const wn_gpu_info *gpu) {
    char id[9];
    snprintf(id, sizeof id, "%08x", (unsigned)gpu->id);
    return json_pack("{s:s, s:o, s:o, s:s, s:o, s:b, s:b, s:i, s:o, s:o}", "id", id, "name", wn_json_text(gpu->name),
                     "driver", wn_json_text(gpu->driver), "kind", wn_gpu_kind_name(gpu->kind), "unusable",
                     wn_json_text(gpu->unusable), "unified", gpu->unified, "timestamps", gpu->timestamps, "subgroup",
                     gpu->subgroup, "f16_matrix", describe_matrix(gpu->half_matrix), "i8_matrix",
                     describe_matrix(gpu->byte_matrix));
}

void wn_print_gpu(const json_t *gpu) {
    const char *kind = wn_text_at(gpu, "kind");
    wn_say(stdout, "%s, %s; %s", wn_text_at(gpu, "name"),
           strcmp(kind, "software") == 0 ? "a SOFTWARE driver that runs on the CPU" : kind, wn_text_at(gpu, "driver"));
}
