/* Putting the caches into the state in which a node of a model finds them. Its constants were last read a whole run
 * ago, so they have left the cores' own caches, and so has its code. Its inputs were just written by the team, each
 * member writing an equal share; and its outputs and scratch lie where the team wrote something else not long ago. */
#ifndef WN_TUNER_MEASURE_STAGE_H
#define WN_TUNER_MEASURE_STAGE_H

#include "dispatch/plan.h"

/* Starts as {0}. */
typedef struct wn_stage {
    const wn_context *context;
    wn_region activations[WN_MAX_OUTPUTS + WN_MAX_INPUTS]; /* in the order of their writing */
    size_t activation_count;
    size_t own_cache;     /* the bytes of a core's largest cache that is not the last level */
    unsigned char *sweep; /* reading it fills that cache; NULL where the constants are too few to matter */
} wn_stage;

/* The inputs that are not constant must be writable. Their values stay as they are. */
wn_status wn_stage_start(wn_stage *stage, const wn_context *context, const wn_problem *problem,
                         const void *const *inputs, void *const *outputs, wn_error *error);
void wn_stage_release(wn_stage *stage);

/* Where the plan's constants are before the stage is set. */
typedef enum wn_whereabouts {
    WN_CONSTANTS_JUST_READ,
    WN_CONSTANTS_ANYWHERE,
    WN_CONSTANTS_EVICTED, /* and there they stay */
} wn_whereabouts;

/* Costs about as much as reading a few times the core's own cache, whatever the problem's size, plus one pass over
 * constants that may be anywhere. It leaves the team awake. */
void wn_stage_set(const wn_stage *stage, const wn_plan *plan, void *scratch, wn_whereabouts constants);

/* All the memory from an operand's lowest element to its highest. `data` is the element at index 0. */
wn_region wn_region_of(const wn_operand *operand, const void *data);

#endif
