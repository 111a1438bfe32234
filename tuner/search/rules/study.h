/* Making the rules for one model's ranges. Each stage stores rules that are better than those before it, so it may stop
 * at any time. All that it measures is stored as races, which a later study finds again instead of measuring. */
#ifndef WN_TUNER_SEARCH_RULES_STUDY_H
#define WN_TUNER_SEARCH_RULES_STUDY_H

#include "tuner/search/rules/tracks.h"

typedef enum wn_stage {
    WN_STAGE_COARSE, /* the ends and the middle */
    WN_STAGE_RUNGS,  /* all of the planned points */
    WN_STAGE_FINE,   /* crossovers, and shapes that are held out */
    WN_STAGE_COUNT,
} wn_stage;

/* Takes each track through a stage, costliest first, until the deadline. Stages are taken in order. */
wn_status wn_study(wn_tuning *tuning, wn_tracks *tracks, wn_stage stage, wn_error *error);

/* A track with one key needs only a winner. */
bool wn_track_needs_rules(const wn_track *track);

#endif
