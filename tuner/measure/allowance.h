/* What a choice may take for a problem, in time and in memory, and the least time that it can honestly take. */
#ifndef WN_TUNER_MEASURE_ALLOWANCE_H
#define WN_TUNER_MEASURE_ALLOWANCE_H

#include "dispatch/plan.h"

/* Seconds that suffice for any check of any sound choice, with the references that it may have to compute first. */
double wn_time_allowance(const wn_problem *problem);

/* What comes on top of any allowance for a choice on a GPU, whose driver has to start and to compile its shaders. */
double wn_driver_allowance(void);

/* The quickest screening that a choice of a problem has passed. Starts as {0}. */
typedef struct wn_yardstick {
    double seconds;
    double cycles; /* that choice's estimate */
} wn_yardstick;

void wn_yardstick_note(wn_yardstick *yardstick, double seconds, double cycles);

/* Seconds to screen or to time a choice with this estimate. One that needs more could not have won. */
double wn_race_allowance(const wn_problem *problem, const wn_yardstick *yardstick, double cycles);

/* Bytes for the operands, their references, the packed constants that are kept, and any sensible scratch. */
double wn_memory_allowance(const wn_problem *problem, const wn_setting *setting);

/* No hardware runs this plan of the problem in fewer seconds. */
double wn_time_floor(const wn_problem *problem, const wn_plan *plan);

#endif
