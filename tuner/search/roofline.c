#include "tuner/search/roofline.h"

#include "tuner/measure/clock.h"
#include "tuner/measure/roofline.h"

/* The worker may have to start first. */
#define LEAST_SECONDS (2 * WN_ROOFLINE_SECONDS)

/* After this long the worker counts as hung. */
#define PATIENCE_SECONDS 10.0

wn_status wn_ensure_roofline(wn_tuning *tuning, wn_error *error) {
    const wn_context *context = tuning->context;
    wn_roofline roofline = {context->setting.threads, context->setting.core_kind};
    bool found;
    WN_TRY(wn_db_find_roofline(tuning->db, &context->device, &roofline, &found, error));
    if ((found && !tuning->again) || tuning->worker.deadline - wn_now() < LEAST_SECONDS)
        return WN_OK;
    json_t *answer;
    wn_finding finding;
    const wn_status status = wn_worker_call(&tuning->worker, json_pack("{s:s}", "do", "roofline"), PATIENCE_SECONDS,
                                            &answer, &finding, error);
    if (status != WN_OK || !answer)
        return wn_worker_expired(&tuning->worker) ? WN_OK : status;
    roofline = wn_roofline_of(json_object_get(answer, "roofline"));
    json_decref(answer);
    /* A build with no OpenMP has one thread whatever the budget. */
    roofline.threads = context->setting.threads;
    return wn_db_add_roofline(tuning->db, &context->device, &roofline, error);
}
