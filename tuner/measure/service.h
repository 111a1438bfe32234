/* What the worker process does on request. A service is listed in worker_server.c. */
#ifndef WN_TUNER_MEASURE_SERVICE_H
#define WN_TUNER_MEASURE_SERVICE_H

#include "dispatch/context.h"
#include "tuner/measure/channel.h"

typedef struct wn_server {
    wn_context_options options; /* make a context like the tuner's, with no table */
    const wn_context *context;  /* one such, whose team is bound to its CPUs; so is any other's of as many threads */
    double timeout, period;     /* as in the tuner's wn_worker */
    wn_worker_page *page;
} wn_server;

/* Adds its results to `answer`, an object. *state starts as NULL, and is kept between requests. */
typedef wn_status wn_serve_function(const wn_server *server, void **state, const json_t *request, json_t *answer,
                                    wn_error *error);

typedef struct wn_service {
    const char *name; /* a request's "do" */
    wn_serve_function *serve;
    void (*release)(void *state); /* optional; called at the end for a state that is not NULL */
} wn_service;

/* Starts a step of the request. If the process dies or hangs in it, `index` is the finding's culprit. It may take
 * `seconds`; 0 means those of the call. */
void wn_server_step(const wn_server *server, size_t index, double seconds);

/* Vets, checks, times and counts the choices of one problem. */
extern const wn_service wn_problem_service;

/* Loads, compares and times the programs of one model: see trials.h. */
extern const wn_service wn_program_service;

/* Measures the "roofline" of the whole team. */
extern const wn_service wn_roofline_service;

/* Starts the GPU, and measures its "tolls": see tolls.h. */
extern const wn_service wn_toll_service;

#endif
