/* The GPU, as commands find it and tell of it. */
#ifndef WN_TUNER_CLI_GPU_H
#define WN_TUNER_CLI_GPU_H

#include "db/gpus.h"
#include "tuner/cli/session.h"

/* For a command that dispatches: fails if --gpu or --family asks for one that cannot be used. */
wn_status wn_session_require_gpu(const wn_session *session, wn_error *error);

/* The same for a command that tries choices, but a worker goes first. *gpu is NULL if there is none to try. */
wn_status wn_session_find_gpu(const wn_session *session, const wn_gpu_info **gpu, wn_tolls *tolls, wn_error *error);

/* For a command that only describes GPUs: a driver that crashes or hangs becomes the reason why there is none. */
void wn_session_vet_gpu(const wn_session *session);

json_t *wn_describe_gpu(const wn_gpu_info *gpu);

/* Its name, kind and driver, with no newline. */
void wn_print_gpu(const json_t *gpu);

#endif
