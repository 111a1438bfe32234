/* Measuring what it takes to reach a GPU. */
#ifndef WN_TUNER_MEASURE_TOLLS_H
#define WN_TUNER_MEASURE_TOLLS_H

#include "db/gpus.h"
#include "tuner/measure/worker.h"

/* Has the worker start its context's GPU, so that a driver which crashes or hangs as it loads takes nothing else with
 * it. That is WN_ERROR_DEVICE, and having no GPU to use is WN_ERROR_UNSUPPORTED. Their messages follow a variant's
 * name. */
wn_status wn_measure_tolls(wn_worker *worker, wn_tolls *tolls, wn_error *error);

#endif
