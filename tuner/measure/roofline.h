/* A device's peak arithmetic and bandwidth, and which of them limits a problem. */
#ifndef WN_TUNER_MEASURE_ROOFLINE_H
#define WN_TUNER_MEASURE_ROOFLINE_H

#include "db/rooflines.h"
#include "dispatch/context.h"
#include "tuner/measure/json.h"

/* What measuring one takes at most, and it usually takes a quarter. */
#define WN_ROOFLINE_SECONDS 0.4

/* Measures one thread, or the context's whole team. What there is no time or memory for is NAN. */
void wn_measure_roofline(const wn_context *context, bool whole_team, wn_roofline *roofline);

json_t *wn_roofline_json(const wn_roofline *roofline);
wn_roofline wn_roofline_of(const json_t *json);

/* "l1", "l2", "l3" or "memory". */
const char *wn_level_name(int level);

typedef enum wn_bound_kind {
    WN_BOUND_UNKNOWN, /* a limit that was not measured may be the one */
    WN_BOUND_COMPUTE,
    WN_BOUND_MEMORY,
    WN_BOUND_OVERHEAD, /* the call is over too soon for either to matter */
} wn_bound_kind;

const char *wn_bound_name(wn_bound_kind kind);

typedef struct wn_bound {
    wn_bound_kind kind;
    int level;           /* the one that its bytes take longest to come from */
    double gflops, gbps; /* what it achieves, by the op's nominal counts */
    /* The least time that each limit allows, over the time taken. NAN where the limit was not measured. Above 1, the
     * kernel does less than the nominal work, or the device was slower when it was measured. */
    double compute_share, memory_share;
} wn_bound;

/* For a run of the problem that took so long. */
wn_bound wn_bound_of(const wn_roofline *roofline, const wn_problem *problem, bool streamed, double microseconds);

/* NULL if memory is refused. */
json_t *wn_bound_json(const wn_bound *bound, const wn_roofline *roofline);

#endif
