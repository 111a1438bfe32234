#include "tuner/measure/tolls.h"

#include <math.h>

#include "dispatch/stretch.h"
#include "tuner/measure/allowance.h"
#include "tuner/measure/clock.h"
#include "tuner/measure/service.h"
#include "tuner/measure/statistics.h"

enum { BYTES = 4 << 20, RUNS = 15 };

/* The worker's side */

/* Of a stretch with no launch, and with at most this transfer. */
static wn_status time_stretch(const wn_context *context, const wn_transfer *transfer, void *data, double *median,
                              wn_error *error) {
    wn_stretch *stretch;
    WN_TRY(wn_stretch_create(context, &(wn_stretch_request){.transfers = transfer, transfer != NULL}, &stretch, error));
    double seconds[RUNS] = {0};
    wn_status status = WN_OK;
    for (int i = 0; status == WN_OK && i < RUNS; i++) {
        size_t culprit;
        const double start = wn_now();
        status = wn_stretch_run(stretch, &(wn_frame){.scratch = data}, &culprit, error);
        seconds[i] = wn_now() - start;
    }
    wn_stretch_destroy(stretch);
    *median = wn_median_in_place(seconds, RUNS);
    return status;
}

static wn_status measure(const wn_context *context, void *data, json_t *answer, wn_error *error) {
    double submit, seconds;
    WN_TRY(time_stretch(context, NULL, data, &submit, error));
    WN_TRY(wn_json_set(answer, "submit", json_real(submit), error));
    for (int download = 0; download <= 1; download++) {
        const wn_transfer transfer = {{WN_SPACE_SCRATCH}, wn_dense(WN_U8, 1, &(int64_t){BYTES}), download};
        WN_TRY(time_stretch(context, &transfer, data, &seconds, error));
        WN_TRY(wn_json_set(answer, download ? "download" : "upload", json_real(fmax(seconds - submit, 1e-6) / BYTES),
                           error));
    }
    return WN_OK;
}

static wn_status serve(const wn_server *server, void **state, const json_t *request, json_t *answer, wn_error *error) {
    (void)state, (void)request;
    const wn_context *context = server->context;
    const char *refusal = wn_gpu_refusal(context);
    if (refusal)
        return wn_json_set(answer, "refusal", wn_json_text(refusal), error);
    void *data = wn_allocate_zeroed(&context->allocator, BYTES, 1);
    const wn_status status = data ? measure(context, data, answer, error) : wn_out_of_memory(error);
    wn_release(&context->allocator, data);
    return status;
}

const wn_service wn_toll_service = {"tolls", serve};

/* The tuner's side */

wn_status wn_measure_tolls(wn_worker *worker, wn_tolls *tolls, wn_error *error) {
    json_t *answer;
    wn_finding finding;
    WN_TRY(wn_worker_call(worker, json_pack("{s:s}", "do", "tolls"),
                          worker->timeout > 0 ? worker->timeout : wn_driver_allowance(), &answer, &finding, error));
    if (!finding.passed)
        return wn_fail(error, WN_ERROR_DEVICE, "needs a GPU, and its driver did not start: %s: %s", finding.outcome,
                       finding.detail);
    const char *refusal = wn_text_at(answer, "refusal");
    *tolls =
        (wn_tolls){wn_figure_at(answer, "submit"), wn_figure_at(answer, "upload"), wn_figure_at(answer, "download")};
    const wn_status status = refusal ? wn_fail(error, WN_ERROR_UNSUPPORTED, "%s", refusal) : WN_OK;
    json_decref(answer);
    return status;
}
