/* Fitting programs into a memory limit. */
#ifndef WN_GRAPH_FIT_H
#define WN_GRAPH_FIT_H

#include "dispatch/menu.h"
#include "graph/program.h"
#include "graph/segment.h"

/* Where more may be bound later, and choices have to change anyway, this part of a memory limit is left free. */
#define WN_SPARE_PART ((size_t)16)

/* Keeps the context's memory limit, for stages that have no plans yet. Gives one change for each, from the graph's
 * pool. */
wn_status wn_fit_segment(wn_graph *graph, const wn_program *program, const wn_segment *segment, wn_change **changes);

/* Describes one of wn_program_plan_count plans for a menu, as long as that plan lives. `problem` is the plan's. */
wn_member_plan wn_program_member(const wn_program *program, size_t index, const wn_problem *problem);

#endif
